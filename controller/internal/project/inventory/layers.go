package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
)

// SourceLabel is the label of the layer with inventory_file and inventory_dir.
const SourceLabel = "inventory source"

// Layer is one set of variables, frozen and shared.
type Layer struct {
	// Label says what kind of place set them, such as "group_vars for web".
	Label string
	Vars  *value.Dict
	// Parts, if set, are the files that the layer joins, weakest first. In Vars a later one replaces an earlier one's dicts.
	Parts []*value.Dict
}

// Files gives the layer's parts, or else the whole of it.
func (l Layer) Files() []*value.Dict {
	if l.Parts == nil {
		return []*value.Dict{l.Vars}
	}
	return l.Parts
}

// fewFiles is how many files of one host or group are cheaper to keep apart than to join.
const fewFiles = 8

// Layers returns the variables that the inventory gives a host, weakest first:
// those in the sources, and in group_vars and host_vars beside the sources and
// in playbookDirs. Each of those files is read when it is first needed.
func (inv *Inventory) Layers(h *Host, playbookDirs ...string) ([]Layer, error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	s := inv.newStack(playbookDirs)
	if known := inv.options.Known; known != nil {
		if enrolled, ok := known.Host(h.Name); ok && enrolled.Port != 0 {
			s.push("known hosts", value.Freeze(value.DictOf("drover_port", enrolled.Port)))
		}
	}
	all, groups := []*group{inv.all}, inv.groupsOf(h)
	for _, step := range inv.options.Config.Precedence {
		scope, place, _ := strings.Cut(step, "_")
		if scope == "all" {
			s.pushGroups(place, all)
		} else {
			s.pushGroups(place, groups)
		}
	}
	s.push(SourceLabel, h.origin)
	s.pushHost(h)
	return s.layers, s.err
}

// HostLayers is the part of Layers that is set on the host itself.
func (inv *Inventory) HostLayers(h *Host, playbookDirs ...string) ([]Layer, error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	s := inv.newStack(playbookDirs)
	s.pushHost(h)
	return s.layers, s.err
}

// GroupLayers returns the variables that are set on a group itself.
func (inv *Inventory) GroupLayers(name string, playbookDirs ...string) ([]Layer, error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	s := inv.newStack(playbookDirs)
	if g := inv.groupByName[name]; g != nil {
		for _, place := range []string{"inventory", "plugins_inventory", "plugins_play"} {
			s.pushGroups(place, []*group{g})
		}
	}
	return s.layers, s.err
}

// Flatten combines layers into one frozen mapping.
func (inv *Inventory) Flatten(layers []Layer) *value.Dict {
	vars := value.NewDict(0)
	for _, layer := range layers {
		for _, part := range layer.Files() {
			if inv.options.Config.MergeHashes() {
				inv.options.Loader.Secrets().AddPasswords(part)
			}
			source.LayOver(vars, part, inv.options.Config.MergeHashes())
		}
	}
	return value.Freeze(vars)
}

type stack struct {
	inv                         *Inventory
	inventoryDirs, playbookDirs []string
	ownPlugins                  bool
	layers                      []Layer
	err                         error
}

func (inv *Inventory) newStack(playbookDirs []string) *stack {
	own := inv.varsPlugins != nil && inv.varsPlugins.HasOwn()
	return &stack{inv: inv, inventoryDirs: inv.varsDirs, playbookDirs: playbookDirs, ownPlugins: own}
}

func (s *stack) push(label string, vars *value.Dict) {
	if vars.Len() > 0 {
		s.layers = append(s.layers, Layer{Label: label, Vars: vars})
	}
}

// pushGroups takes the place as the setting `precedence` names it.
func (s *stack) pushGroups(place string, groups []*group) {
	switch place {
	case "inventory":
		for _, g := range groups {
			s.push("inventory group "+g.name, g.vars)
		}
	case "plugins_inventory":
		s.pushDirs(s.inventoryDirs, nil, groups)
	case "plugins_play":
		s.pushDirs(s.playbookDirs, nil, groups)
	}
}

func (s *stack) pushHost(h *Host) {
	s.push("inventory host", h.vars)
	s.pushDirs(slices.Concat(s.inventoryDirs, s.playbookDirs), h, nil)
}

// pushDirs adds what each folder gives a host, or else some groups.
func (s *stack) pushDirs(dirs []string, host *Host, groups []*group) {
	before, builtin, after := splitEnabled(s.inv.options.Config.VarsPluginsEnabled)
	for _, dir := range dirs {
		s.pushPlugins(VarsQuery{Own: s.ownPlugins, Enabled: before, Dir: dir}, host, groups)
		if builtin && host != nil {
			s.pushFiles(dir, "host_vars", host.Name)
		} else if builtin {
			s.pushFiles(dir, "group_vars", groupNames(groups)...)
		}
		s.pushPlugins(VarsQuery{Enabled: after, Dir: dir}, host, groups)
	}
}

func (s *stack) pushFiles(dir, kind string, names ...string) {
	folder := s.inv.folder(dir, kind)
	for _, name := range names {
		layers, err := folder.layers(s.inv, name)
		if s.layers = append(s.layers, layers...); s.err == nil {
			s.err = err
		}
	}
}

// varsFolder is a group_vars or host_vars folder. It is listed once, so that
// the many hosts with no file cost no system call.
type varsFolder struct {
	path, kind string
	err        error
	names      map[string]bool
	read       map[string][]Layer
}

func (inv *Inventory) folder(dir, kind string) *varsFolder {
	path := dir + "/" + kind
	if f := inv.folders[path]; f != nil {
		return f
	}
	f := &varsFolder{path: path, kind: kind, names: map[string]bool{}, read: map[string][]Layer{}}
	entries, err := os.ReadDir(path)
	if errors.Is(err, syscall.ENOTDIR) {
		inv.warn(fmt.Errorf("%s is not a folder, so it is ignored", path))
	} else if !errors.Is(err, fs.ErrNotExist) {
		f.err = err
	}
	for _, entry := range entries {
		f.names[entry.Name()] = true
		f.names[strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name()))] = true
	}
	inv.folders[path] = f
	return f
}

func (f *varsFolder) layers(inv *Inventory, name string) ([]Layer, error) {
	layers, done := f.read[name]
	if done || !f.names[name] {
		return layers, f.err
	}
	paths, err := inv.options.Loader.VarsFiles(f.path, name)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		vars, err := inv.options.Loader.VarsFile(path)
		if err != nil {
			return nil, err
		}
		if vars.Len() > 0 {
			layers = append(layers, Layer{Label: f.kind + " for " + name, Vars: vars})
		}
	}
	if len(layers) > fewFiles {
		layers = []Layer{joined(layers)}
	}
	f.read[name] = layers
	return layers, nil
}

// joined makes one layer of many files, so that what a host costs does not grow with their number.
func joined(files []Layer) Layer {
	all := Layer{Label: files[0].Label}
	for _, file := range files {
		all.Parts = append(all.Parts, file.Vars)
	}
	all.Vars = source.CombineAll(all.Parts, false)
	return all
}
