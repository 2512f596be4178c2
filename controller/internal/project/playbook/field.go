package playbook

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// field is one entry of a mapping that the user wrote.
type field struct {
	name string
	at   diag.Pos // Of the key.
	Setting
}

func fieldsOf(d *value.Dict) iter.Seq[field] {
	return func(yield func(field) bool) {
		for key, v := range d.All() {
			at, pos := d.Where(key)
			if !yield(field{value.Str(key), at, Setting{Value: v, Pos: pos}}) {
				return
			}
		}
	}
}

func fieldOf(d *value.Dict, name string) field {
	at, pos := d.Where(name)
	return field{name, at, Setting{Value: d.Value(name), Pos: pos}}
}

// itemsOf reads a list, or one item that stands for a list.
func itemsOf(s Setting) []Setting {
	list, isList := s.Value.(*value.List)
	if !isList {
		if s.Value == nil {
			return nil
		}
		return []Setting{s}
	}
	items := make([]Setting, list.Len())
	for i, item := range list.Items() {
		items[i] = Setting{Value: item, Pos: cmp.Or(list.Where(i), s.Pos)}
	}
	return items
}

func isText(v value.Value) bool { return value.TypeName(v) == "str" }

func isCollection(v value.Value) bool {
	switch v.(type) {
	case *value.List, *value.Dict:
		return true
	}
	return false
}

// describe names the kind of a value in YAML's terms.
func describe(v value.Value) string {
	switch v.(type) {
	case nil:
		return "an empty value"
	case *value.List:
		return "a list"
	case *value.Dict:
		return "a mapping"
	case *value.Template:
		return "a template"
	case value.Deferred:
		return "an encrypted value"
	case string:
		return fmt.Sprintf("the text %.60q", v)
	}
	return fmt.Sprintf("the %s %s", value.TypeName(v), value.Str(v))
}

func (r *reading) wrongType(f field, wanted string) {
	r.failf(f.Pos, "%s must be %s, not %s", f.name, wanted, describe(f.Value))
}

// list reads a keyword that holds a list, or nothing.
func (r *reading) list(f field) []Setting {
	if _, isList := f.Value.(*value.List); !isList && f.IsSet() {
		r.hintf(f.Pos, "start each item with `- `", "%s must be a list, not %s", f.name, describe(f.Value))
		return nil
	}
	return itemsOf(f.Setting)
}

// mapping reads a keyword that holds a mapping, or nothing.
func (r *reading) mapping(f field) *value.Dict {
	d, isDict := f.Value.(*value.Dict)
	if !isDict && f.IsSet() {
		r.wrongType(f, "a mapping")
	}
	return d
}

func (r *reading) scalar(f field) Setting {
	if isCollection(f.Value) {
		r.wrongType(f, "text")
		return Setting{}
	}
	return f.Setting
}

func (r *reading) variables(f field) *value.Dict {
	vars := r.mapping(f)
	for v := range fieldsOf(vars) {
		r.checkVariableName(v.name, v.at)
	}
	return vars
}

func (r *reading) checkVariableName(name string, pos diag.Pos) {
	if err := CheckVariableName(name, pos); err != nil {
		r.fail(err)
	}
}

// CheckVariableName refuses a name that no expression could read.
func CheckVariableName(key value.Value, pos diag.Pos) error {
	name, isText := key.(string)
	valid := name != "" && !slices.Contains([]string{"True", "False", "None", "true", "false", "none", "not"}, name)
	for i, c := range name {
		valid = valid && (c == '_' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || i > 0 && c >= '0' && c <= '9')
	}
	if valid {
		return nil
	}
	kind := ""
	if !isText {
		kind = fmt.Sprintf(" of type '%s'", value.TypeName(key))
	}
	return diag.Errorf(pos, "Invalid variable name '%s'%s", value.Str(key), kind).
		WithHint("a name has only letters, digits and underscores, starts with no digit, and is no word such as true or none")
}

// unknownKeyword reports a key that what, such as "a play", doesn't take.
func (r *reading) unknownKeyword(f field, what string, known ...[]string) {
	r.fail(unknownKeyword(f, what, slices.Concat(known...)))
}

func unknownKeyword(f field, what string, known []string) *diag.Error {
	err := diag.Errorf(f.at, "%q is not a keyword of %s", f.name, what)
	switch f.name {
	case "sudo", "su", "sudo_user", "su_user":
		err.Hint = "use become and become_user"
	case "always_run":
		err.Hint = "use check_mode: false"
	case "static":
		err.Hint = "use import_tasks or include_tasks"
	default:
		err.Hint = diag.DidYouMean(f.name, known)
	}
	return err
}
