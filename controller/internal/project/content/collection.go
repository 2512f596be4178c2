package content

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
)

const collectionsFolder = "ansible_collections"

// Collection is an installed collection, or ansible-core as ansible.builtin.
type Collection struct {
	Name, Dir string
	runtime   func() (*value.Dict, error)
}

// MissingCollectionError says that a name leads into a collection that is not installed.
type MissingCollectionError struct{ Collection string }

func (e *MissingCollectionError) Error() string {
	return fmt.Sprintf("the collection %s is not installed", e.Collection)
}

// SplitName parts namespace.collection.rest. It fails for a short name or a path.
func SplitName(name string) (collection, rest string, ok bool) {
	namespace, after, _ := strings.Cut(name, ".")
	second, rest, _ := strings.Cut(after, ".")
	if namespace == "" || second == "" || rest == "" || strings.ContainsAny(name, "/ ") {
		return "", name, false
	}
	return name[:len(namespace)+1+len(second)], rest, true
}

// CollectionRoots returns the user's folders that hold ansible_collections, in
// order of precedence. Those of Core come after them.
func (f *Finder) CollectionRoots() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	roots := slices.Concat(f.roots, f.config.CollectionsPath)
	for i, root := range roots {
		if filepath.Base(root) == collectionsFolder {
			roots[i] = filepath.Dir(root)
		}
	}
	return roots
}

// Collection finds a collection by its name, namespace.collection.
func (f *Finder) Collection(name string) (*Collection, error) {
	f.mu.Lock()
	known := f.collections[name]
	f.mu.Unlock()
	if known != nil {
		return known, nil
	}
	found, runtimeFile, err := f.locate(name)
	if err != nil {
		return nil, err
	}
	c := &Collection{Name: name, Dir: found}
	c.runtime = sync.OnceValues(func() (*value.Dict, error) { return readRuntime(filepath.Join(found, runtimeFile)) })
	f.mu.Lock()
	defer f.mu.Unlock()
	f.collections[name] = c
	return c, nil
}

func (f *Finder) locate(name string) (dir, runtimeFile string, err error) {
	if name == Builtin {
		core, err := f.Core()
		if err != nil {
			return "", "", err
		}
		return core.Dir, "config/ansible_builtin_runtime.yml", nil
	}
	under := func(roots []string) string {
		for _, root := range roots {
			if dir := filepath.Join(root, collectionsFolder, strings.Replace(name, ".", "/", 1)); f.view.IsDir(dir) {
				return dir
			}
		}
		return ""
	}
	if dir = under(f.CollectionRoots()); dir == "" {
		dir = under(f.coreRoots())
	}
	if dir == "" {
		return "", "", &MissingCollectionError{name}
	}
	return dir, "meta/runtime.yml", nil
}

// coreRoots has the folder of the collections that are part of ansible-core, and those of its Python's packages.
func (f *Finder) coreRoots() []string {
	core, err := f.Core()
	if err != nil {
		return nil
	}
	roots := []string{filepath.Join(core.Dir, "_internal")}
	if f.config.CollectionsScanSysPath {
		roots = append(roots, core.Sites...)
	}
	return roots
}

// CollectionOf names the installed collection that holds path, if any.
func (f *Finder) CollectionOf(path string) string {
	at := strings.LastIndex(path, "/"+collectionsFolder+"/")
	if at < 0 {
		return ""
	}
	parts := strings.SplitN(path[at+1:], "/", 4)
	if len(parts) < 3 {
		return ""
	}
	c, err := f.Collection(parts[1] + "." + parts[2])
	if err != nil || !strings.HasPrefix(path+"/", c.Dir+"/") {
		return ""
	}
	return c.Name
}

func readRuntime(path string) (*value.Dict, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value.NewDict(0), nil
	} else if err != nil {
		return nil, err
	}
	parsed, err := yaml.ParseData(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	runtime, _ := parsed.(*value.Dict)
	return runtime, nil
}

func (c *Collection) pluginDir(kind Kind) string {
	if c.Name == Builtin && kind == Module {
		return filepath.Join(c.Dir, string(kind))
	}
	return filepath.Join(c.Dir, "plugins", string(kind))
}

// route returns the collection's entry in plugin_routing for a name, or nil.
func (c *Collection) route(kind Kind, name string) (*value.Dict, error) {
	runtime, err := c.runtime()
	return runtime.Dict("plugin_routing").Dict(string(kind)).Dict(name), err
}

// ActionGroup returns the full names of the members of a group of
// module_defaults, with those of the groups that it extends. warn hears of metadata that is malformed.
func (f *Finder) ActionGroup(name string, warn func(text string)) ([]string, error) {
	if _, _, full := SplitName(name); !full {
		name = Builtin + "." + name
	}
	var members []string
	groups := []string{name}
	for i := 0; i < len(groups); i++ {
		collection, group, _ := SplitName(groups[i])
		entries, err := f.groupEntries(collection, group)
		if err != nil && i == 0 {
			return nil, err
		}
		if faults := metadataFaults(entries); len(faults) > 0 {
			warn("the action group " + groups[i] + " is malformed in meta/runtime.yml: " + strings.Join(faults, "; "))
		}
		for _, entry := range entries {
			metadata, isMetadata := entry.(*value.Dict)
			if !isMetadata {
				members = append(members, qualify(collection, value.Str(entry)))
				continue
			}
			extended := metadata.Dict("metadata").Value("extend_group")
			others, isList := value.Sequence(extended)
			if !isList && extended != nil {
				others = []value.Value{extended}
			}
			for _, other := range others {
				if full := qualify(collection, value.Str(other)); !slices.Contains(groups, full) {
					groups = append(groups, full)
				}
			}
		}
	}
	return members, nil
}

// metadataFaults says how a group's mappings differ from a single `metadata: {extend_group: NAMES}`.
func metadataFaults(entries []value.Value) (faults []string) {
	mappings := 0
	for _, entry := range entries {
		mapping, isMapping := entry.(*value.Dict)
		if !isMapping {
			continue
		}
		mappings++
		for key, v := range mapping.All() {
			if key != "metadata" {
				faults = append(faults, "an entry has the key "+value.Repr(key)+", where only metadata is known")
			} else if _, isMapping := v.(*value.Dict); !isMapping {
				faults = append(faults, "metadata must be a mapping, not "+value.Repr(v))
			}
		}
		for key, v := range mapping.Dict("metadata").All() {
			_, isList := value.Sequence(v)
			_, isName := v.(string)
			if key != "extend_group" {
				faults = append(faults, "metadata has the key "+value.Repr(key)+", where only extend_group is known")
			} else if !isList && !isName {
				faults = append(faults, "extend_group must be a name or a list, not "+value.Repr(v))
			}
		}
	}
	if mappings > 1 {
		faults = append(faults, "it has more than one metadata entry")
	}
	return faults
}

func (f *Finder) groupEntries(collection, group string) ([]value.Value, error) {
	c, err := f.Collection(collection)
	if err != nil {
		return nil, err
	}
	runtime, err := c.runtime()
	if err != nil {
		return nil, err
	}
	entries, ok := value.Sequence(runtime.Dict("action_groups").Value(group))
	if !ok {
		return nil, fmt.Errorf("%s has no action group %q", collection, group)
	}
	return entries, nil
}

func qualify(collection, name string) string {
	if _, _, full := SplitName(name); full {
		return name
	}
	return collection + "." + name
}
