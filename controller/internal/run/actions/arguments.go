package actions

import (
	"strconv"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// flag reads a yes-or-no argument.
func (t *Task) flag(name string, fallback bool) (bool, error) {
	v := t.Args.Value(name)
	if v == nil {
		return fallback, nil
	}
	yes, ok := value.Boolean(v)
	if !ok {
		return false, t.Errorf(name, "%s must be true or false, not %s", name, value.Repr(v))
	}
	return yes, nil
}

// number reads a numeric argument, dropping any fraction.
func (t *Task) number(name string, fallback int) (int, error) {
	v := t.Args.Value(name)
	if v == nil {
		return fallback, nil
	}
	n, err := strconv.ParseFloat(value.Str(v), 64)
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
	var words []string
	items, isList := value.Sequence(t.Args.Value(name))
	if !isList {
		items = value.ListOf(strings.Split(t.text(name), ",")).Items()
	}
	for _, item := range items {
		if word := strings.TrimSpace(value.Str(item)); word != "" {
			words = append(words, word)
		}
	}
	return words
}
