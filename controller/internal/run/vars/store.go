// Package vars decides what each variable is, for a host at a point in a play.
// Every source is a frozen layer that hosts share; a Scope is a stack of them.
package vars

import (
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

// FactCache keeps facts between runs.
type FactCache interface {
	// Get returns nil if the host has no facts that are still fresh.
	Get(host string) (*value.Dict, error)
	Set(host string, facts *value.Dict) error
	Delete(host string) error
}

// Store holds the variables of a whole run. Set its fields before first use;
// after that it is safe for concurrent use.
type Store struct {
	Config    *config.Config
	Env       *jinja.Env
	Files     *source.Loader
	Inventory *inventory.Inventory
	Cache     FactCache // Or nil.
	// Extra is the --extra-vars, in the order given.
	Extra []Layer
	// Run is the magic variables that hold for the whole run, such as ansible_check_mode.
	Run  *value.Dict
	Warn func(pos diag.Pos, text string)

	hosts     sync.Map // Name to *Host.
	parts     sync.Map // The Vars of a joined layer of the inventory to its parts.
	addresses addressBook
}

// Host returns the variables of the host of that name. It need not be in the
// inventory, as the target of delegate_to often isn't.
func (s *Store) Host(name string) *Host {
	host, ok := s.hosts.Load(name)
	if !ok {
		if listed := s.Inventory.Host(name); listed != nil {
			name = listed.Name // localhost has several.
		}
		host, _ = s.hosts.LoadOrStore(name, &Host{Name: name, store: s})
	}
	return host.(*Host)
}

// Host is what a run has learned about one host.
type Host struct {
	Name  string
	store *Store
	// origin is the host that this one is a fork of, or nil.
	origin *Host

	mu      sync.Mutex
	learned *learned // Replaced, never changed, so that scopes can keep it.
	added   bool
	listed  listed
	view    view
}

type learned struct {
	facts    *value.Dict // As modules return them, most with ansible_ in front.
	named    *value.Dict // Holds only ansible_facts, whose keys have no such prefix.
	included pile
	set      pile // By set_fact and register.
}

// listed is what the inventory says of a host, for one playbook folder.
type listed struct {
	generation int
	dir        string
	layers     []Layer
	identity   *value.Dict
	err        error
}

func (h *Host) current() *learned {
	if h.learned == nil {
		var cached *value.Dict
		if cache := h.store.Cache; cache != nil {
			var err error
			if cached, err = cache.Get(h.Name); err != nil {
				h.store.Warn(diag.Pos{}, "the cached facts of "+h.Name+" are not used: "+err.Error())
			}
		}
		h.learned = &learned{}
		h.learned.setFacts(cached)
	}
	return h.learned
}

func (l *learned) setFacts(facts *value.Dict) {
	l.facts, l.named = value.Freeze(facts), value.Freeze(value.DictOf("ansible_facts", WithoutPrefix(facts)))
}

func (l *learned) addFacts(more *value.Dict) {
	// Where two facts have one short name the later in order counts, so only new ones can simply be added.
	facts, extended := l.facts.Extended(more)
	if extended && facts.Len() == l.facts.Len()+more.Len() {
		if short, ok := l.named.Dict("ansible_facts").Extended(WithoutPrefix(more)); ok {
			l.facts = facts
			l.named = value.Freeze(value.DictOf("ansible_facts", short))
			return
		}
	}
	l.setFacts(source.Combine(l.facts, more, false))
}

// WithoutPrefix returns facts under the names that they have in ansible_facts.
func WithoutPrefix(facts *value.Dict) *value.Dict {
	short := value.NewDict(facts.Len())
	for key, v := range facts.All() {
		if name := value.Str(key); name != "ansible_local" {
			key = strings.TrimPrefix(name, "ansible_")
		}
		short.Set(key, v)
	}
	return short
}

func (h *Host) change(edit func(*learned)) *learned {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := *h.current()
	edit(&next)
	h.learned = &next
	return &next
}

// Fork returns a copy that the run knows nothing of, for trying out Set and Include.
func (h *Host) Fork() *Host {
	h.mu.Lock()
	defer h.mu.Unlock()
	return &Host{Name: h.Name, store: h.store, origin: h, learned: h.current(), added: h.added, listed: h.listed}
}

// Set records variables from set_fact or register. authored names those that hold only what the user wrote.
func (h *Host) Set(vars *value.Dict, authored ...string) {
	h.checkNames(vars)
	top := Layer{Label: "set_fact or register", Vars: vars, Data: true}
	if len(authored) > 0 {
		top.authored = make(map[string]bool, len(authored))
	}
	for _, name := range authored {
		top.authored[name] = true
	}
	h.change(func(l *learned) { l.set = l.set.with(top) })
}

// Include records variables from include_vars.
func (h *Host) Include(vars *value.Dict) {
	h.checkNames(vars)
	h.change(func(l *learned) {
		if h.store.Config.MergeHashes() {
			vars = l.included.mergedUnder(vars)
		}
		l.included = l.included.with(Layer{Label: "include_vars", Vars: vars})
	})
}

// AddFacts records facts, in the fact cache too.
func (h *Host) AddFacts(facts *value.Dict) error {
	now := h.change(func(l *learned) { l.addFacts(facts) })
	if h.store.Cache == nil {
		return nil
	}
	return h.store.Cache.Set(h.Name, now.facts)
}

// ClearFacts forgets the host's facts, in the fact cache too.
func (h *Host) ClearFacts() error {
	h.change(func(l *learned) { l.setFacts(nil) })
	if h.store.Cache == nil {
		return nil
	}
	return h.store.Cache.Delete(h.Name)
}

// GatheredFact is the fact that says that a play has gathered a host's facts.
const GatheredFact = "_ansible_facts_gathered"

// Gathered reports whether the host's facts are known, from this run or the cache.
func (h *Host) Gathered() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.current().facts.Has(GatheredFact)
}

// MarkAdded says that add_host has put rendered values among the host's inventory variables.
func (h *Host) MarkAdded() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.added, h.listed = true, listed{}
}

func (h *Host) snapshot(dir string) (listed, *learned) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if generation := h.store.Inventory.Version(); h.listed.identity == nil || h.listed.generation != generation || h.listed.dir != dir {
		h.listed = h.list(dir)
		h.listed.generation = generation
	}
	return h.listed, h.current()
}

func (h *Host) list(dir string) listed {
	short, _, _ := strings.Cut(h.Name, ".")
	if isAddress(h.Name) {
		short = h.Name
	}
	l := listed{dir: dir, identity: value.DictOf("inventory_hostname", h.Name, "inventory_hostname_short", short)}
	inv := h.store.Inventory
	host := inv.Host(h.Name)
	if host == nil {
		host = &inventory.Host{Name: h.Name}
	}
	l.identity.Set("group_names", value.ListOf(inv.GroupNames(host)))
	value.Freeze(l.identity)
	layers, err := inv.Layers(host, dir)
	for _, layer := range layers {
		h.checkNames(layer.Vars)
		l.layers = append(l.layers, Layer{Label: layer.Label, Vars: layer.Vars, Data: h.added, parts: h.store.partsOf(layer)})
	}
	l.err = err
	return l
}

// partsOf gives the files that a layer of the inventory joins, or nil. All its hosts share them.
func (s *Store) partsOf(joined inventory.Layer) []Layer {
	if joined.Parts == nil {
		return nil
	}
	if parts, ok := s.parts.Load(joined.Vars); ok {
		return parts.([]Layer)
	}
	parts := make([]Layer, len(joined.Parts))
	for i, vars := range joined.Parts {
		parts[i] = Layer{Label: joined.Label, Vars: vars}
	}
	s.parts.Store(joined.Vars, parts)
	return parts
}

// merged is high, laid over low if both are dicts.
func merged(low, high value.Value) value.Value {
	under, lowIsDict := low.(*value.Dict)
	over, highIsDict := high.(*value.Dict)
	if lowIsDict && highIsDict {
		return source.Combine(under, over, true)
	}
	return high
}
