package actions

import (
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/plugins/spec"
)

// with returns the task with one argument set.
func (t *Task) with(name string, v value.Value) *Task {
	args := t.Args.Clone()
	args.Set(name, v)
	return t.withArgs(args)
}

// without returns the task with some arguments left out.
func (t *Task) without(names ...string) *Task {
	args := t.Args.Clone()
	for _, name := range names {
		args.Delete(name)
	}
	return t.withArgs(args)
}

func (t *Task) withArgs(args *value.Dict) *Task {
	other := *t
	other.Args = value.Freeze(args)
	return &other
}

// asArgument is v as a module would receive it, so that plugins/spec can coerce it by the same rules.
func asArgument(v value.Value) any {
	switch v.(type) {
	case nil, bool, int, float64, string:
		return v
	}
	encoded, err := value.ToJSON(v)
	if err != nil {
		return value.Str(v)
	}
	decoded, _ := spec.ParseJSON(encoded) // It has just been written.
	return decoded
}

// flag reads a yes-or-no argument.
func (t *Task) flag(name string, fallback bool) (bool, error) {
	v := t.Args.Value(name)
	if v == nil {
		return fallback, nil
	}
	yes, err := spec.Bool(asArgument(v))
	if err != nil {
		return false, t.Errorf(name, "%s must be true or false, not %s", name, value.Repr(v))
	}
	return yes, nil
}

// looseFlag is flag for the arguments where Ansible takes anything unknown as no.
func (t *Task) looseFlag(name string, fallback bool) bool {
	yes, err := t.flag(name, fallback)
	if err != nil {
		t.Host.Warn(err.Error() + "; it is taken as false")
	}
	return yes
}

// number reads a numeric argument, dropping any fraction.
func (t *Task) number(name string, fallback int) (int, error) {
	v := t.Args.Value(name)
	if v == nil {
		return fallback, nil
	}
	n, err := spec.Float(asArgument(v))
	if err != nil {
		return 0, t.Errorf(name, "%s must be a number, not %s", name, value.Repr(v))
	}
	return int(n), nil
}

// text reads an argument as a string, which is empty if it is missing.
func (t *Task) text(name string) string {
	if v := t.Args.Value(name); v != nil {
		return value.Str(v)
	}
	return ""
}

// words reads an argument that is a list, or text with commas.
func (t *Task) words(name string) []string {
	v := t.Args.Value(name)
	if v == nil {
		return nil
	}
	var words []string
	items, _ := spec.List(asArgument(v)) // A dict has none.
	for _, item := range items {
		if word := strings.TrimSpace(spec.Text(item)); word != "" {
			words = append(words, word)
		}
	}
	return words
}
