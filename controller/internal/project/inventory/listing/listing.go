// Package listing shows an inventory in the forms of ansible-inventory.
package listing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/inventory"
)

// Lister shows one inventory. It renders no template and decrypts no !vault value.
type Lister struct {
	Inventory   *inventory.Inventory
	PlaybookDir string
	// Export shows variables where they are set, not on each host that gets them.
	Export bool
	// Extra is laid over each host's variables, unless they are exported.
	Extra []*value.Dict
}

// Host returns the variables of the one host that pattern selects.
func (l Lister) Host(pattern string) (*value.Dict, error) {
	hosts, err := l.Inventory.MatchUnlimited(pattern)
	if err != nil {
		return nil, err
	}
	if len(hosts) != 1 {
		return nil, fmt.Errorf("--host needs one host, and %s matches %d; --graph lists them", pattern, len(hosts))
	}
	return l.hostVars(hosts[0])
}

func (l Lister) hostVars(h *inventory.Host) (*value.Dict, error) {
	layersOf := l.Inventory.Layers
	if l.Export {
		layersOf = l.Inventory.HostLayers
	}
	layers, err := layersOf(h, l.PlaybookDir)
	if !l.Export {
		for _, vars := range l.Extra {
			layers = append(slices.Clip(layers), inventory.Layer{Vars: vars})
		}
	}
	return l.Inventory.Flatten(slices.DeleteFunc(layers, func(layer inventory.Layer) bool { return layer.Label == inventory.SourceLabel })), err
}

func (l Lister) groupVars(g inventory.Group) (*value.Dict, error) {
	layers, err := l.Inventory.GroupLayers(g.Name, l.PlaybookDir)
	if g.Priority != 1 {
		layers = append(layers, inventory.Layer{Vars: value.DictOf("ansible_group_priority", g.Priority)})
	}
	return l.Inventory.Flatten(layers), err
}

// walk is one pass over the groups. It keeps the first error.
type walk struct {
	Lister
	allowed    map[*inventory.Host]bool
	hostsSeen  map[*inventory.Host]bool
	groupsSeen map[string]bool
	err        error
}

func (l Lister) newWalk() (*walk, []*inventory.Host) {
	w := &walk{Lister: l, allowed: map[*inventory.Host]bool{}, hostsSeen: map[*inventory.Host]bool{}, groupsSeen: map[string]bool{}}
	var hosts []*inventory.Host
	hosts, w.err = l.Inventory.Match("all")
	for _, h := range hosts {
		w.allowed[h] = true
	}
	return w, hosts
}

func (w *walk) keep(vars *value.Dict, err error) *value.Dict {
	if w.err == nil {
		w.err = err
	}
	return vars
}

// group gives a group with only the hosts to show, and its variables if they are to be shown.
func (w *walk) group(name string) (g inventory.Group, vars *value.Dict) {
	g, _ = w.Inventory.Group(name)
	g.Hosts = slices.DeleteFunc(slices.Clone(g.Hosts), func(h *inventory.Host) bool { return name == "all" || !w.allowed[h] })
	if w.Export {
		vars = w.keep(w.groupVars(g))
	}
	return g, vars
}

// withoutEmpty makes a mapping of the pairs whose values hold something.
func withoutEmpty(pairs ...value.Value) *value.Dict {
	dict := value.NewDict(len(pairs) / 2)
	for pair := range slices.Chunk(pairs, 2) {
		if value.Truth(pair[1]) {
			dict.Set(pair[0], pair[1])
		}
	}
	return dict
}

// List gives what an inventory script prints.
func (l Lister) List() (*value.Dict, error) {
	w, hosts := l.newWalk()
	hostvars := value.NewDict(len(hosts))
	for _, h := range hosts {
		if vars := w.keep(w.hostVars(h)); vars.Len() > 0 {
			hostvars.Set(h.Name, vars)
		}
	}
	list := value.DictOf("_meta", value.DictOf("hostvars", hostvars, "profile", "inventory_legacy"))
	for name := range l.Inventory.Groups().All() {
		g, vars := w.group(value.Str(name))
		entry := withoutEmpty("hosts", value.ListOf(inventory.Names(g.Hosts)), "children", value.ListOf(g.Children), "vars", vars)
		if entry.Len() > 0 {
			list.Set(name, entry)
		}
	}
	return list, w.err
}

// Tree gives a YAML inventory. What is in several groups is described where it first appears.
func (l Lister) Tree() (*value.Dict, error) {
	w, _ := l.newWalk()
	tree := value.DictOf("all", w.subtree("all"))
	return tree, w.err
}

func (w *walk) subtree(name string) *value.Dict {
	g, vars := w.group(name)
	children := value.NewDict(len(g.Children))
	for _, child := range g.Children {
		if w.groupsSeen[child] {
			children.Set(child, value.NewDict(0))
			continue
		}
		w.groupsSeen[child] = true
		if below := w.subtree(child); below.Len() > 0 {
			children.Set(child, below)
		}
	}
	return withoutEmpty("children", children, "hosts", w.hosts(g), "vars", vars)
}

// hosts gives a group's hosts, with the variables of those that have not been shown yet.
func (w *walk) hosts(g inventory.Group) *value.Dict {
	hosts := value.NewDict(len(g.Hosts))
	for _, h := range g.Hosts {
		if hosts.Set(h.Name, value.NewDict(0)); !w.hostsSeen[h] {
			w.hostsSeen[h] = true
			hosts.Set(h.Name, w.keep(w.hostVars(h)))
		}
	}
	return hosts
}

// Graph draws a group and all that is below it. Each line passes through escape.
func (l Lister) Graph(name string, withVars bool, escape func(string) string) (string, error) {
	if _, ok := l.Inventory.Group(name); !ok {
		return "", fmt.Errorf("there is no group %s; --graph alone lists them", name)
	}
	w, _ := l.newWalk()
	g := graph{walk: w, withVars: withVars, escape: escape}
	g.draw(name, 0)
	return g.text.String(), w.err
}

type graph struct {
	*walk
	withVars bool
	escape   func(string) string
	text     strings.Builder
}

func (d *graph) line(depth int, text string) {
	const limit = 256 << 20 // A group is drawn once for each way that leads to it.
	if d.text.Len() > limit {
		d.keep(nil, fmt.Errorf("the graph is larger than the limit of %d MiB; use --list", limit>>20))
		return
	}
	if depth > 0 {
		d.text.WriteString(strings.Repeat("  |", depth) + "--")
	}
	d.text.WriteString(d.escape(text) + "\n")
}

func (d *graph) draw(name string, depth int) {
	if d.err != nil {
		return
	}
	g, _ := d.group(name)
	d.line(depth, "@"+name+":")
	for _, child := range g.Children {
		d.draw(child, depth+1)
	}
	for _, h := range g.Hosts {
		if d.line(depth+1, h.Name); d.withVars {
			d.variables(depth+2, d.keep(d.hostVars(h)))
		}
	}
	if d.withVars {
		d.variables(depth+1, d.keep(d.groupVars(g)))
	}
}

func (d *graph) variables(depth int, vars *value.Dict) {
	names := vars.Keys()
	slices.SortFunc(names, func(a, b value.Value) int { return strings.Compare(value.Str(a), value.Str(b)) })
	for _, name := range names {
		v, _ := vars.Lookup(name)
		d.line(depth, fmt.Sprintf("{%s = %s}", value.Str(name), value.Str(forText(v))))
	}
}
