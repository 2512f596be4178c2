package vars

import (
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
)

// exported is what a play's own public roles give to all its tasks.
type exported struct {
	defaults, vars []Layer
	// joined gives the same in few layers.
	joined func() (defaults, vars []Layer)
}

func export(roles []*playbook.Role) *exported {
	e := &exported{}
	for _, role := range roles {
		exports := role.Exports()
		e.defaults = append(e.defaults, apart(exports.Defaults)...)
		e.vars = append(e.vars, apart(exports.Vars)...)
	}
	e.defaults = lastCopies(e.defaults)
	e.vars = lastCopies(e.vars)
	e.joined = sync.OnceValues(func() (defaults, vars []Layer) { return join(e.defaults), join(e.vars) })
	return e
}

// layers joins them only for a scope that is likely to be one of many.
func (e *exported) layers(many bool) (defaults, vars []Layer) {
	if many {
		return e.joined()
	}
	return e.defaults, e.vars
}

// published is what the public roles that have been included give. It is never changed.
type published struct{ defaults, vars []Layer }

// Publish gives the variables of an included public role to the later tasks of all hosts.
func (p *Play) Publish(role *playbook.Role) {
	exports := role.Exports()
	p.publishing.Lock()
	defer p.publishing.Unlock()
	earlier := p.included.Load()
	p.included.Store(&published{
		defaults: joinOnTop(earlier.defaults, apart(exports.Defaults)),
		vars:     joinOnTop(earlier.vars, apart(exports.Vars)),
	})
}

// Unpublish forgets the included roles, as each batch starts without them.
func (p *Play) Unpublish() { p.included.Store(&published{}) }

// joinOnTop adds parts to joined layers. Each has over twice the parts of the next, so
// there are few, and a part is seldom joined again.
func joinOnTop(layers, parts []Layer) []Layer {
	if len(parts) == 0 {
		return layers
	}
	for len(layers) > 0 && len(layers[len(layers)-1].parts) <= 2*len(parts) {
		parts = slices.Concat(layers[len(layers)-1].parts, parts)
		layers = layers[:len(layers)-1]
	}
	return append(slices.Clip(layers), joined(lastCopies(parts)))
}

func apart(layers []playbook.Layer) (parts []Layer) {
	for _, layer := range layers {
		if layer.Vars.Len() > 0 {
			parts = append(parts, Layer{Label: layer.Label, Vars: layer.Vars})
		}
	}
	return parts
}

// join turns the layers of many roles into one, so that a task's cost does not grow with their number.
func join(parts []Layer) []Layer {
	const few = 8
	if len(parts) <= few {
		return parts
	}
	return []Layer{joined(parts)}
}

func joined(parts []Layer) Layer {
	all := value.NewDict(len(parts))
	for _, part := range parts {
		all.Update(part.Vars)
	}
	return Layer{Vars: value.Freeze(all), parts: parts}
}

// lastCopies leaves the last copy of each layer, since many roles may depend on one.
func lastCopies(layers []Layer) []Layer {
	copies := make(map[*value.Dict]int, len(layers))
	for _, layer := range layers {
		copies[layer.Vars]++
	}
	kept := layers[:0]
	for _, layer := range layers {
		copies[layer.Vars]--
		if copies[layer.Vars] == 0 {
			kept = append(kept, layer)
		}
	}
	return kept
}
