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

// with returns the pile with top laid over it.
func (p pile) with(top Layer) pile {
	if top.Vars.Len() == 0 {
		return p
	}
	value.Freeze(top.Vars)
	top.piled = true
	for len(p) > 0 {
		under := p[len(p)-1]
		if under.Vars.Len() > max(smallLayer, 2*top.Vars.Len()) {
			break
		}
		top.authored = joinAuthored(under, top)
		top.Vars = source.Combine(under.Vars, top.Vars, false)
		p = p[:len(p)-1]
	}
	return append(slices.Clip(p), top)
}

// mergedUnder returns vars with each of its dicts merged over the pile's own of that name.
func (p pile) mergedUnder(vars *value.Dict) *value.Dict {
	vars = vars.Clone()
	for _, name := range vars.Keys() {
		for _, layer := range slices.Backward(p) {
			if low, ok := layer.Vars.Lookup(name); ok {
				high, _ := vars.Lookup(name)
				vars.Set(name, merged(low, high))
				break
			}
		}
	}
	return vars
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
