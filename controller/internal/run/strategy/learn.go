package strategy

import (
	"maps"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
)

// lesson is what all the items of a task have learned for one host, so that its variables are copied once.
type lesson struct {
	facts, set value.Dict
	authored   map[string]bool
	// included has one Dict for each item if hashes are merged, and otherwise one for all.
	included []*value.Dict
}

// learn gives each of takers what a task has learned, but for what delegate_facts gives to other hosts.
func (b *batch) learn(takers []*host, all []task.Learned) {
	if len(all) == 0 {
		return
	}
	byDelegate := map[*vars.Host]*lesson{}
	for _, learned := range all {
		delegate := learned.Delegate
		if len(takers) == 1 && delegate == takers[0].Host {
			delegate = nil
		}
		if byDelegate[delegate] == nil {
			byDelegate[delegate] = &lesson{authored: map[string]bool{}}
		}
		byDelegate[delegate].add(learned, b.Config.MergeHashes())
	}
	if own := byDelegate[nil]; own != nil {
		for _, taker := range takers {
			b.teach(taker.Host, own)
		}
		delete(byDelegate, nil)
	}
	for delegate, l := range byDelegate {
		b.teach(delegate, l)
	}
}

func (l *lesson) add(learned task.Learned, merging bool) {
	l.facts.Update(learned.Facts)
	l.set.Update(learned.Set)
	for name := range learned.Set.All() {
		delete(l.authored, value.Str(name))
	}
	for _, name := range learned.Authored {
		l.authored[name] = true
	}
	if learned.Included.Len() == 0 {
		return
	}
	if merging || l.included == nil {
		l.included = append(l.included, value.NewDict(learned.Included.Len()))
	}
	l.included[len(l.included)-1].Update(learned.Included)
}

func (b *batch) teach(h *vars.Host, l *lesson) {
	h.Set(&l.set, slices.Collect(maps.Keys(l.authored))...)
	for _, included := range l.included {
		h.Include(included)
	}
	if l.facts.Len() == 0 {
		return
	}
	if err := h.AddFacts(&l.facts); err != nil {
		b.Events.Warn(diag.Pos{}, "the facts of "+h.Name+" could not be cached: "+err.Error())
	}
}
