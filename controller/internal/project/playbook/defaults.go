package playbook

import (
	"errors"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/internal/diag"
)

// moduleDefaults is one entry of module_defaults.
type moduleDefaults struct {
	key     string   // The module's full name, or the group as written.
	members []string // Of a group.
	args    Setting
}

func (r *reading) moduleDefaults(f field) []moduleDefaults {
	var all []moduleDefaults
	for _, item := range itemsOf(f.Setting) {
		for entry := range fieldsOf(r.mapping(field{f.name, f.at, item})) {
			if _, isTemplate := entry.Value.(*value.Template); !isTemplate {
				r.mapping(entry)
			}
			if defaults, err := r.defaultsFor(entry); err != nil {
				r.fail(err)
			} else {
				all = append(all, defaults)
			}
		}
	}
	return all
}

func (r *reading) defaultsFor(entry field) (moduleDefaults, error) {
	group, isGroup := strings.CutPrefix(entry.name, "group/")
	if !isGroup {
		action, err := r.resolve(entry.name, entry.at, nil)
		return moduleDefaults{key: action.identity(), args: entry.Setting}, err
	}
	members, err := r.Content().ActionGroup(group)
	if err != nil && !errors.Is(err, content.ErrNoCore) { // Without it no member could run.
		return moduleDefaults{}, diag.Errorf(entry.at, "module_defaults can't use the group %s: %w", group, err)
	}
	return moduleDefaults{key: entry.name, members: members, args: entry.Setting}, nil
}

// identity is equal for all the names of one action.
func (a *Action) identity() string {
	if a.Spec != nil {
		return a.Spec.FullName()
	}
	return a.FQCN
}

// defaultsOf picks the module_defaults of an action: those of its groups, then
// its own. An inner entry replaces the outer one of the same name as a whole.
func (k *Keywords) defaultsOf(a *Action) []Setting {
	var groups, own []Setting
	for i, d := range k.defaults {
		replaced := slices.ContainsFunc(k.defaults[i+1:], func(inner moduleDefaults) bool { return inner.key == d.key })
		switch {
		case replaced || !d.args.IsSet():
		case d.key == a.identity():
			own = append(own, d.args)
		case slices.Contains(d.members, a.FQCN):
			groups = append(groups, d.args)
		}
	}
	return append(groups, own...)
}
