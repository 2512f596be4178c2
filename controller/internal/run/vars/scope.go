package vars

import (
	"net/netip"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
)

// Layer is one set of variables, and what set them.
type Layer struct {
	Label string
	Vars  *value.Dict
	// Data marks values that may have come from a host.
	Data bool

	// authored names the variables of a Data layer that hold only what the user wrote.
	authored map[string]bool
	// parts, if set, are the layers that this one joins.
	parts []Layer
	// piled says that the layer is part of a pile, all of which counts as one.
	piled bool
}

func (l *Layer) holdsData(name string) bool { return l.Data && !l.authored[name] }

// Scope is a stack of layers, lowest first. It belongs to one goroutine.
type Scope struct {
	// OnRead, if set, hears the name of each variable that is asked for, another host's too.
	OnRead func(name string)

	store  *Store
	dir    string
	layers []Layer
	task   *playbook.Task // Or nil.
	// reading is nil in a scope that goroutines share.
	reading      *reading
	findDelegate func() *Delegate
	groups       *value.Dict
	metBraces    bool
}

const (
	magicLabel = "Drover (a magic variable)"
	taskLabel  = "the task"
)

func (s *Scope) add(label string, vars *value.Dict, data bool) {
	if vars.Len() > 0 {
		s.layers = append(s.layers, Layer{Label: label, Vars: vars, Data: data})
	}
}

func (s *Scope) addAll(layers []playbook.Layer) {
	for _, layer := range layers {
		s.add(layer.Label, layer.Vars, false)
	}
}

// Push puts vars above all others, and returns a function that takes off
// them and all that was pushed later. The caller may go on changing vars.
func (s *Scope) Push(vars *value.Dict, data bool) (pop func()) {
	height := len(s.layers)
	s.layers = append(s.layers, Layer{Label: taskLabel, Vars: vars, Data: data})
	return func() { s.layers = s.layers[:height] }
}

// Var returns the raw value of a variable.
func (s *Scope) Var(name string) (value.Value, bool) {
	s.noteRead(name)
	if v, ok := s.Explicit(name); ok {
		return v, true
	}
	switch name {
	case "groups":
		s.noteData()
		return s.groupsVar(), true
	case "hostvars":
		s.noteData()
		return hostvars{store: s.store, dir: s.dir}, true
	}
	return s.implied(name)
}

// groupsVar stays the same throughout a task, as in Ansible, though its loop may add hosts.
func (s *Scope) groupsVar() *value.Dict {
	if s.task == nil || s.reading == nil {
		return s.store.Inventory.Groups()
	}
	if s.groups == nil {
		s.groups = s.store.Inventory.Groups()
	}
	return s.groups
}

// Explicit is Var for what a layer sets.
func (s *Scope) Explicit(name string) (value.Value, bool) {
	for i := len(s.layers) - 1; i >= 0; i-- {
		layer := &s.layers[i]
		if v, ok := layer.Vars.Get(name); ok {
			if list, lazy := v.(*HostList); lazy {
				v = list.get()
			}
			if layer.holdsData(name) || value.HoldsUnsafe(v) {
				s.noteData()
			}
			if _, isDict := v.(*value.Dict); isDict && layer.Label != taskLabel && s.store.Config.MergeHashes() {
				return s.mergedVar(name), true
			}
			return v, true
		}
	}
	return nil, false
}

func (s *Scope) mergedVar(name string) (result value.Value) {
	for _, layer := range slices.Backward(s.Setters(name)) {
		v := layer.Vars.Value(name)
		if layer.holdsData(name) || value.HoldsUnsafe(v) {
			s.noteData()
		}
		result = merged(result, v)
	}
	return result
}

// Names lists the variables, lowest layer first.
func (s *Scope) Names() []string {
	var names []string
	seen := map[string]bool{}
	for _, layer := range s.layers {
		for key := range layer.Vars.All() {
			if name := value.Str(key); !seen[name] {
				seen[name] = true
				names = append(names, name)
			}
		}
	}
	return append(names, "groups", "hostvars")
}

// Origin says where a variable was set.
func (s *Scope) Origin(name string) (diag.Pos, bool) {
	setters := s.Setters(name)
	if len(setters) == 0 {
		return diag.Pos{}, false
	}
	pos, _ := setters[0].Vars.Where(name)
	return pos, pos.File != ""
}

// Setters returns the layers that set a variable, the one that wins first.
func (s *Scope) Setters(name string) []Layer {
	return appendSetters(nil, s.layers, name)
}

func appendSetters(setters, layers []Layer, name string) []Layer {
	for _, layer := range slices.Backward(layers) {
		switch {
		case !layer.Vars.Has(name):
		case layer.parts != nil:
			first := len(setters)
			setters = appendSetters(setters, layer.parts, name)
			for i := first; i < len(setters); i++ {
				setters[i].Data = layer.Data
			}
		case layer.piled && len(setters) > 0 && setters[len(setters)-1].Label == layer.Label:
			// The host has set it again since.
		default:
			setters = append(setters, layer)
		}
	}
	return setters
}

// Literal returns a variable only if the user wrote it out as plain text.
func (s *Scope) Literal(name string) (string, bool) {
	for _, layer := range slices.Backward(s.layers) {
		if v, ok := layer.Vars.Get(name); ok {
			text, isText := v.(string)
			return text, isText && !layer.Data
		}
	}
	return "", false
}

func isAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}
