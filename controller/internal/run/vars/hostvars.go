package vars

import (
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// hostvars maps each host to its variables outside any play. It copies nothing:
// a value is rendered, with its own host's variables, when it is read.
type hostvars struct {
	store *Store
	dir   string
}

func (h hostvars) Bind(r value.Resolver) value.Value { return &boundHostvars{h, r} }

type boundHostvars struct {
	all      hostvars
	resolver value.Resolver
}

func (b *boundHostvars) names() *value.List {
	names, _ := b.all.store.Inventory.Groups().Value("all").(*value.List)
	return names
}

func (b *boundHostvars) Len() int { return b.names().Len() }

func (b *boundHostvars) Keys() []value.Value { return slices.Clone(b.names().Items()) }

func (b *boundHostvars) Lookup(key value.Value) (value.Value, bool) {
	name, _ := key.(string)
	if b.all.store.Inventory.Host(name) == nil {
		return nil, false
	}
	scope, err := b.all.store.Host(name).ownScope(b.all.dir)
	if err != nil {
		return &value.Undefined{Err: err, Broken: true}, true
	}
	return &oneHost{scope, b.resolver}, true
}

type oneHost struct {
	scope    *Scope
	resolver value.Resolver
}

func (o *oneHost) Len() int { return len(o.Keys()) }

func (o *oneHost) Keys() []value.Value {
	names := slices.DeleteFunc(o.scope.Names(), func(name string) bool { return name == "hostvars" })
	return value.ListOf(names).Items()
}

func (o *oneHost) Lookup(key value.Value) (value.Value, bool) {
	name, _ := key.(string)
	readerOf(o.resolver).noteRead(name)
	v, ok := o.scope.Var(name)
	if !ok || name == "hostvars" {
		return nil, false
	}
	return o.resolver.Lazily(o.scope, v), true
}

// view is a host's scope outside any play, and what it was made from.
type view struct {
	identity *value.Dict
	learned  *learned
	scope    *Scope
}

// ownScope is shared by all who read the host through hostvars, which may be every other host.
func (h *Host) ownScope(dir string) (*Scope, error) {
	listed, learned := h.snapshot(dir)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.view.identity != listed.identity || h.view.learned != learned {
		h.view = view{listed.identity, learned, h.store.stack(stacking{dir: dir, listed: listed, learned: learned})}
	}
	return h.view.scope, listed.err
}

// InventoryVars is all that the inventory, and the group_vars and host_vars in dir, set for a host. Nothing is rendered.
func (s *Store) InventoryVars(name, dir string) *value.Dict {
	listed, _ := s.Host(name).snapshot(dir)
	scope := &Scope{store: s, layers: listed.layers}
	vars := value.NewDict(0)
	for _, name := range scope.Names() {
		if v, isSet := scope.Explicit(name); isSet {
			vars.Set(name, v)
		}
	}
	return vars
}
