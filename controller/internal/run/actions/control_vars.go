package actions

import (
	"context"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

func setFact(_ context.Context, t *Task) (Result, error) {
	cacheable, err := t.flag("cacheable", false)
	if err != nil {
		return Result{}, err
	}
	if t.Args.Has("cacheable") {
		t = t.without("cacheable")
	}
	if t.Args.Len() == 0 {
		return Result{}, t.Errorf("", "set_fact needs at least one name and value")
	}
	facts, err := t.variables(t.Args)
	if err != nil {
		return Result{}, err
	}
	learned := Learned{Set: facts}
	if cacheable {
		learned.Facts = facts
	}
	return Result{Values: value.DictOf("ansible_facts", facts), Learned: learned}, nil
}

// variables renders and checks the keys of a dict that names variables.
func (t *Task) variables(given *value.Dict) (*value.Dict, error) {
	named := value.NewDict(given.Len())
	for key, v := range given.All() {
		keyPos, valuePos := given.Where(key)
		if err := playbook.CheckVariableName(key, keyPos); err != nil {
			return nil, diag.At(t.Pos, err)
		}
		named.SetAt(key, v, keyPos, valuePos)
	}
	return value.Freeze(named), nil
}

// Stats is what set_stats has gathered.
type Stats struct {
	mu     sync.Mutex
	byHost value.Dict
	// texts has the memory of each stat that is text, so that it grows where it lies.
	texts map[[2]value.Value]*strings.Builder
}

// JSON is the stats by host, with "_run" for those of the whole run, or nil if there are none.
func (s *Stats) JSON() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byHost.Len() == 0 {
		return nil, nil
	}
	return value.ToJSON(&s.byHost)
}

func setStats(_ context.Context, t *Task) (*value.Dict, error) {
	given := t.Args.Dict("data")
	if given == nil {
		return nil, t.Errorf("data", "set_stats needs a dict under 'data'")
	}
	data, err := t.variables(given)
	if err != nil {
		return nil, err
	}
	perHost := t.looseFlag("per_host", false)
	aggregate := t.looseFlag("aggregate", true)
	owner := "_run"
	if perHost {
		owner = t.Hostname
	}
	t.Stats.mu.Lock()
	defer t.Stats.mu.Unlock()
	stats := t.Stats.byHost.Dict(owner)
	if stats == nil {
		stats = value.NewDict(data.Len())
		t.Stats.byHost.Set(owner, stats)
	}
	for name, v := range data.All() {
		if old, ok := stats.Lookup(name); ok && aggregate {
			v = t.Stats.aggregated([2]value.Value{owner, name}, old, v)
		}
		stats.Set(name, v)
	}
	return value.DictOf("ansible_stats", value.DictOf("data", data, "per_host", perHost, "aggregate", aggregate)), nil
}

// aggregated adds more to old, in place once that is the stats' own copy. A value of another type leaves old as it is.
func (s *Stats) aggregated(key [2]value.Value, old, more value.Value) value.Value {
	if value.TypeName(old) != value.TypeName(more) {
		return old
	}
	switch old := old.(type) {
	case *value.Dict:
		if old.Frozen() {
			old = old.Clone()
		}
		source.LayOver(old, more.(*value.Dict), true)
		return old
	case *value.List:
		if items, ok := more.(*value.List); ok && old.Len()+items.Len() <= jinja.MaxItems {
			if old.Frozen() {
				old = old.Clone()
			}
			old.Append(items.Items()...)
			return old
		}
	case string:
		if text, ok := more.(string); ok && len(old)+len(text) <= jinja.MaxText {
			return s.continued(key, old, text)
		}
	}
	if sum, err := jinja.Add(old, more); err == nil {
		return sum
	}
	return more
}

func (s *Stats) continued(key [2]value.Value, old, more string) string {
	if s.texts == nil {
		s.texts = map[[2]value.Value]*strings.Builder{}
	}
	text := s.texts[key]
	if text == nil || text.String() != old {
		text = new(strings.Builder)
		text.WriteString(old)
		s.texts[key] = text
	}
	text.WriteString(more)
	return text.String()
}
