// Package inventory holds the hosts, their groups and their variables, and
// picks hosts by pattern.
package inventory

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

// MaxHosts is the most hosts that an inventory may hold.
const MaxHosts = 1_000_000

const priorityVar = "ansible_group_priority"

// Host is one host. A name keeps its *Host for the whole run, Refresh included.
type Host struct {
	Name string
	// Implicit marks the localhost that no inventory lists.
	Implicit bool

	serial int      // Counts from 1 as hosts are made. The implicit one has 0.
	groups []*group // Those that list it.
	vars   *value.Dict
	origin *value.Dict // inventory_file and inventory_dir.
}

type group struct {
	name              string
	hosts             []*Host
	parents, children []*group
	vars              *value.Dict
	priority          int
	walk              int // The last of Inventory.walks to reach it.
}

// Inventory is safe for concurrent use. What its methods return is shared, and
// must not be changed.
type Inventory struct {
	options Options

	mu sync.Mutex
	contents
	previous map[string]*Host // From before a Refresh.
	implicit *Host
	limit    []string
	excluded map[string]bool
	added    []func() error // The run's own changes, which outlive a Refresh.
	version  int
	walks    int
	serials  int
	view     *view // What follows from the contents; nil after a change.
	warned   map[string]bool

	varsPlugins VarsPlugins
}

// contents is all that comes from the sources.
type contents struct {
	sources, varsDirs []string
	hosts             []*Host
	grouped           []*Host // Those that have left ungrouped.
	groups            []*group
	variable          groupsVariable
	hostByName        map[string]*Host
	groupByName       map[string]*group
	all, ungrouped    *group
	localhost         *Host // The first that is listed under one of its names.
	folders           map[string]*varsFolder
	pluginLayers      map[string][]Layer
}

func isLocalhost(name string) bool {
	return name == "localhost" || name == "127.0.0.1" || name == "::1"
}

// Host returns the host of that name, or nil. There is always a localhost.
func (inv *Inventory) Host(name string) *Host {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.host(name)
}

func (inv *Inventory) host(name string) *Host {
	switch h := inv.hostByName[name]; {
	case h != nil || !isLocalhost(name):
		return h
	case inv.localhost != nil:
		return inv.localhost
	case inv.implicit == nil:
		python := value.Authored("{{ ansible_playbook_python }}", diag.Pos{})
		vars := value.DictOf("ansible_connection", "local", "ansible_python_interpreter", python)
		inv.implicit = &Host{Name: name, Implicit: true, vars: value.Freeze(vars)}
	}
	return inv.implicit
}

// Hosts returns every listed host, in the order of first mention, whatever the limit.
func (inv *Inventory) Hosts() []*Host {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return slices.Clip(inv.hosts)
}

// Sources returns the sources as absolute paths or host lists.
func (inv *Inventory) Sources() []string {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.sources
}

// Version changes whenever hosts, groups or their variables do.
func (inv *Inventory) Version() int {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.version
}

// AddHost adds a host, or gives one more groups and variables, as add_host does.
func (inv *Inventory) AddHost(name string, groups []string, vars *value.Dict) (changed bool, err error) {
	vars = value.Freeze(vars.Clone())
	return inv.change(func() error {
		h := inv.hostByName[name]
		if h == nil {
			var err error
			if h, err = inv.addHost(name, nil); err != nil {
				return err
			}
			inv.join(inv.all, h)
		}
		before := h.vars
		if h.vars = inv.combine(before, vars); value.Repr(h.vars) != value.Repr(before) {
			inv.touch()
		}
		for _, name := range groups {
			inv.join(inv.addGroup(name), h)
		}
		return nil
	})
}

// AddGroup adds a group below parents and puts hosts in it, as group_by does.
func (inv *Inventory) AddGroup(name string, parents []string, hosts ...*Host) (changed bool, err error) {
	return inv.change(func() error {
		g := inv.addGroup(name)
		for _, parent := range parents {
			if err := inv.addChild(inv.addGroup(parent), g); err != nil {
				return err
			}
		}
		for _, h := range hosts {
			if h.Implicit || inv.hostByName[h.Name] == h {
				inv.join(g, h)
			}
		}
		return nil
	})
}

func (inv *Inventory) change(apply func() error) (changed bool, err error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	before := inv.version
	if err = apply(); err == nil {
		inv.added = append(inv.added, apply)
	}
	return inv.version != before, err
}

func (inv *Inventory) touch() {
	inv.version++
	inv.view = nil
}

func (inv *Inventory) combine(low, high *value.Dict) *value.Dict {
	inv.options.Loader.Secrets().AddPasswords(high)
	return source.Combine(low, value.Freeze(high), inv.options.Config.MergeHashes())
}

func (inv *Inventory) addHost(name string, origin *value.Dict) (*Host, error) {
	switch h := inv.hostByName[name]; {
	case h != nil:
		return h, nil
	case name == "":
		return nil, fmt.Errorf("a host's name can't be empty")
	case len(inv.hosts) >= MaxHosts:
		return nil, errTooManyHosts
	}
	h := inv.previous[name]
	if h == nil {
		inv.serials++
		h = &Host{Name: name, serial: inv.serials}
	}
	h.groups, h.vars, h.origin = nil, nil, origin
	inv.hosts, inv.hostByName[name] = append(inv.hosts, h), h
	if inv.localhost == nil && isLocalhost(name) {
		inv.localhost = h
	}
	inv.noteMembers(inv.all)
	inv.touch()
	return h, nil
}

func (inv *Inventory) addGroup(name string) *group {
	name = inv.groupName(name)
	g := inv.groupByName[name]
	if g == nil {
		g = &group{name: name, priority: 1}
		inv.groups, inv.groupByName[name] = append(inv.groups, g), g
		inv.noteMembers(g)
		inv.touch()
	}
	return g
}

// groupName applies force_valid_group_names.
func (inv *Inventory) groupName(name string) string {
	policy := inv.options.Config.ForceValidGroupNames
	if policy == "ignore" {
		return name
	}
	letters := []rune(name)
	for i, r := range letters {
		if !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			letters[i] = '_'
		}
	}
	switch valid := string(letters); {
	case valid == name || policy == "silently":
		return valid
	case policy == "always":
		inv.warnOfNames("so %s is now %s; set force_valid_group_names = silently to hide this", name, valid)
		return valid
	}
	inv.warnOfNames("so write groups['%s'] in templates; set force_valid_group_names = ignore to hide this", name)
	return name
}

// warnOfNames gives one example.
func (inv *Inventory) warnOfNames(format string, args ...any) {
	const start = "a group's name has invalid characters, "
	if !inv.warned[start] {
		inv.warned[start] = true
		inv.warn(fmt.Errorf(start+format, args...))
	}
}

func (inv *Inventory) join(g *group, h *Host) {
	if !slices.Contains(h.groups, g) {
		if g != inv.all && g != inv.ungrouped && inv.isUngrouped(h) {
			inv.grouped = append(inv.grouped, h)
		}
		inv.noteMembers(g)
		g.hosts, h.groups = append(g.hosts, h), append(h.groups, g)
		inv.touch()
	}
}

func (inv *Inventory) addChild(parent, child *group) error {
	if slices.Contains(child.parents, parent) {
		return nil
	}
	if child == inv.all || child == parent || len(child.children) > 0 && slices.Contains(withAncestors(parent), child) {
		return fmt.Errorf("the group %s can't be a child of %s: it would contain itself", child.name, parent.name)
	}
	parent.children, child.parents = append(parent.children, child), append(child.parents, parent)
	inv.noteMembers(parent)
	inv.touch()
	return nil
}

func (inv *Inventory) setGroupVars(g *group, vars *value.Dict) error {
	if priority, ok := vars.Get(priorityVar); ok {
		n, err := strconv.Atoi(strings.TrimSpace(value.Str(priority)))
		if err != nil {
			_, pos := vars.Where(priorityVar)
			return diag.Errorf(pos, "%s must be a whole number, not %s", priorityVar, value.Repr(priority))
		}
		g.priority, vars = n, vars.Clone()
		vars.Delete(priorityVar)
	}
	g.vars = inv.combine(g.vars, vars)
	inv.touch()
	return nil
}

// warn says each thing once.
func (inv *Inventory) warn(err error) {
	if text := err.Error(); !inv.warned[text] && inv.options.Warn != nil {
		inv.warned[text] = true
		inv.options.Warn(err)
	}
}
