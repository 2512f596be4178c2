package playbook

import (
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// Role is one use of a role: in a roles keyword, as a dependency, or by an import or include.
type Role struct {
	Pos        diag.Pos // Where it is asked for.
	Name       string
	FQCN       string // Name, after its collection if it has one.
	Collection string
	Path       string

	Defaults, Vars []Layer     // From the files under defaults/ and vars/.
	Params         *value.Dict // Keys beside the role's name that are not keywords.
	EntryVars      *value.Dict // The vars beside the role's name, or of its import or include.

	Dependencies []*Role
	// Parents is the roles that depend on or include this one, outermost first.
	Parents []*Role

	AllowDuplicates bool
	// Public roles give their Exports to the whole play: from its start if they
	// are Static, else on each host once they are included.
	Public, Static bool
	// Key is equal for uses of which a host runs only the first in a play,
	// unless AllowDuplicates is set.
	Key string

	once   sync.Once
	layers RoleLayers
}

// RoleLayers is the variables that a role gives, by rank, lowest first in each.
type RoleLayers struct {
	// Defaults rank below the inventory, Vars above vars_files, and Params above set_fact.
	Defaults, Vars, Params []Layer
}

// Layers is what the role's own tasks see, from its parents and dependencies too.
// Each list ranks just above the same list of all the play's public roles.
func (r *Role) Layers() RoleLayers {
	r.once.Do(func() {
		l := &r.layers
		l.Defaults = r.dependencyLayers(defaultsOf)
		for _, parent := range r.Parents {
			l.Defaults = append(l.Defaults, parent.Defaults...)
			l.Vars = append(addLayer(l.Vars, "vars given to role "+parent.FQCN, parent.EntryVars), parent.Vars...)
			l.Params = addLayer(l.Params, "parameters of role "+parent.FQCN, parent.Params)
		}
		l.Defaults = slices.Concat(l.Defaults, r.Defaults)
		l.Vars = addLayer(slices.Concat(l.Vars, r.dependencyLayers(varsOf), r.Vars), "vars given to role "+r.FQCN, r.EntryVars)
		l.Params = addLayer(l.Params, "parameters of role "+r.FQCN, r.Params)
	})
	return r.layers
}

// Exports is what a public role gives to the rest of its play.
func (r *Role) Exports() RoleLayers {
	return RoleLayers{
		Defaults: append(r.dependencyLayers(defaultsOf), r.Defaults...),
		Vars:     append(r.dependencyLayers(varsOf), r.Vars...),
	}
}

// AllDependencies is the role's dependencies and theirs, in order of execution.
func (r *Role) AllDependencies() []*Role {
	var all []*Role
	for _, dep := range r.Dependencies {
		all = append(append(all, dep.AllDependencies()...), dep)
	}
	return all
}

func (r *Role) dependencyLayers(of func(*Role) []Layer) []Layer {
	var layers []Layer
	for _, dep := range r.AllDependencies() {
		layers = append(layers, of(dep)...)
	}
	return layers
}

func defaultsOf(r *Role) []Layer { return r.Defaults }

func varsOf(r *Role) []Layer { return r.Vars }

// addLayer leaves the array under layers alone, since siblings share it.
func addLayer(layers []Layer, label string, vars *value.Dict) []Layer {
	if vars.Len() == 0 {
		return layers
	}
	return append(slices.Clip(layers), Layer{label, vars})
}
