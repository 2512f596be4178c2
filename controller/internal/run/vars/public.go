package vars

import (
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
)

// exported is what a play's public roles give to all its tasks.
type exported struct {
	playbook.RoleLayers
	// joined gives the same in few layers. It is nil if hashes are merged, which takes every layer.
	joined func() (defaults, vars []Layer)
}

// export adds the layers of roles to earlier ones. It leaves the last copy of each, since many roles may depend on one.
func (s *Store) export(earlier playbook.RoleLayers, roles ...*playbook.Role) *exported {
	all := playbook.RoleLayers{Defaults: slices.Clone(earlier.Defaults), Vars: slices.Clone(earlier.Vars)}
	for _, role := range roles {
		exports := role.Exports()
		all.Defaults = append(all.Defaults, exports.Defaults...)
		all.Vars = append(all.Vars, exports.Vars...)
	}
	all.Defaults = lastCopies(all.Defaults)
	all.Vars = lastCopies(all.Vars)
	e := &exported{RoleLayers: all}
	if !s.Config.MergeHashes() {
		e.joined = sync.OnceValues(func() (defaults, vars []Layer) { return join(apart(all.Defaults)), join(apart(all.Vars)) })
	}
	return e
}

// layers joins them only for a scope that is likely to be one of many.
func (e *exported) layers(many bool) (defaults, vars []Layer) {
	if many && e.joined != nil {
		return e.joined()
	}
	return apart(e.Defaults), apart(e.Vars)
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
	joined := value.NewDict(len(parts))
	for _, part := range parts {
		joined.Update(part.Vars)
	}
	return []Layer{{Vars: value.Freeze(joined), parts: parts}}
}

func lastCopies(layers []playbook.Layer) []playbook.Layer {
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
