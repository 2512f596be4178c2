package playbook

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/internal/diag"
)

// moduleDefaults is one entry of module_defaults.
type moduleDefaults struct {
	key     string   // The module's full name, or "group/" and the group's.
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
				all = append(all, defaults...)
			}
		}
	}
	return all
}

func (r *reading) defaultsFor(entry field) ([]moduleDefaults, error) {
	if group, isGroup := strings.CutPrefix(entry.name, "group/"); isGroup {
		return r.groupDefaults(group, entry)
	}
	action, err := r.resolve(entry.name, entry.at, nil)
	all := []moduleDefaults{{key: action.identity(), args: entry.Setting}}
	// A user's own plugin shares its defaults with the built-in one that it hides.
	if name, isOwn := strings.CutPrefix(action.FQCN, content.Legacy+"."); isOwn {
		if builtin, err := r.resolve(content.Builtin+"."+name, entry.at, nil); err == nil {
			all = append(all, moduleDefaults{key: builtin.identity(), args: entry.Setting})
		}
	}
	return all, err
}

func (r *reading) groupDefaults(group string, entry field) ([]moduleDefaults, error) {
	members, err := r.groupMembers(group, entry.at)
	if err != nil && !errors.Is(err, content.ErrNoCore) { // Without it no member could run.
		return nil, diag.Errorf(entry.at, "module_defaults can't use the group %s: %w", group, err)
	}
	if _, _, full := content.SplitName(group); !full {
		group = content.Builtin + "." + group
	}
	return []moduleDefaults{{key: "group/" + group, members: members, args: entry.Setting}}, nil
}

// groupMembers returns the identities of a group's actions, after redirects. It resolves each group once.
func (l *Loader) groupMembers(group string, at diag.Pos) ([]string, error) {
	if known, ok := l.groups.Load(group); ok {
		return known.([]string), nil
	}
	members, err := l.Content().ActionGroup(group, func(text string) {
		if l.opts.Config.ValidateActionGroups {
			l.warnf(at, "%s", text)
		}
	})
	if err != nil {
		return nil, err
	}
	for i, name := range members {
		action := &Action{Written: name, FQCN: name}
		if l.find(action, nil) == nil { // A group may name modules that are not installed.
			members[i] = action.identity()
		}
	}
	l.groups.Store(group, members)
	return members, nil
}

// identity is equal for all the names of one action.
func (a *Action) identity() string {
	if a.Spec != nil {
		return a.Traits().FullName()
	}
	return cmp.Or(a.defaultsName, a.FQCN)
}

// HasDefaults reports whether any module_defaults are in force, for whatever action.
func (k *Keywords) HasDefaults() bool { return len(k.defaults) > 0 }

// DefaultsOf picks the module_defaults of an action: those of its groups, then
// its own. An inner entry replaces the outer one of the same name as a whole.
func (k *Keywords) DefaultsOf(a *Action) []Setting {
	var groups, own []Setting
	for i, d := range k.defaults {
		replaced := slices.ContainsFunc(k.defaults[i+1:], func(inner moduleDefaults) bool { return inner.key == d.key })
		switch {
		case replaced || !d.args.IsSet():
		case d.key == a.identity():
			own = append(own, d.args)
		case slices.Contains(d.members, a.identity()):
			groups = append(groups, d.args)
		}
	}
	return append(groups, own...)
}
