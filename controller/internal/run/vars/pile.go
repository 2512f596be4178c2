package vars

import (
	"maps"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
)

// smallLayer is how many variables are cheaper to copy than to keep apart.
const smallLayer = 32

// pile is variables that a host sets one task after another, lowest layer first. It is never changed.
// Each layer is over twice the size of the next, so there are few, and a task copies only the small ones.
type pile []Layer

// with returns the pile with top laid over it. If whole, it keeps to one layer. If deep, dicts are merged.
func (p pile) with(top Layer, whole, deep bool) pile {
	if top.Vars.Len() == 0 {
		return p
	}
	value.Freeze(top.Vars)
	for len(p) > 0 {
		under := p[len(p)-1]
		if !whole && under.Vars.Len() > max(smallLayer, 2*top.Vars.Len()) {
			break
		}
		top.authored = joinAuthored(under, top)
		top.Vars = source.Combine(under.Vars, top.Vars, deep)
		p = p[:len(p)-1]
	}
	return append(slices.Clip(p), top)
}

func joinAuthored(under, top Layer) map[string]bool {
	if len(under.authored) == 0 {
		return top.authored
	}
	authored := maps.Clone(under.authored)
	for name := range top.Vars.All() {
		delete(authored, value.Str(name))
	}
	maps.Copy(authored, top.authored)
	return authored
}
