package actions

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

func debug(_ context.Context, t *Task) (Result, error) {
	verbosity, err := t.number("verbosity", 0)
	if err != nil {
		return Result{}, err
	}
	_, pos := t.Args.Where("var")
	expression, err := t.Scope.Expression(t.Vars, t.Args.Value("var"), pos)
	if expression == (value.Omit{}) {
		expression = nil
	}
	switch {
	case expression != nil && t.Args.Has("msg"):
		return Result{}, t.Errorf("var", "msg and var are mutually exclusive; give debug only one")
	case verbosity > t.Config.Verbosity:
		return Result{Values: value.DictOf("skipped", true, "skipped_reason", "Verbosity threshold not met.", "failed", false)}, nil
	case err != nil:
		return Result{}, err
	}
	if expression == nil {
		return Result{Values: value.DictOf("msg", t.or("msg", "Hello world!")), Show: true}, nil
	}
	text, isText := expression.(string)
	if !isText {
		return Result{}, t.Errorf("var", "var takes an expression, not a %s", value.TypeName(expression)).
			WithHint("write the variable's name without {{ }}, or use msg")
	}
	shown, err := t.Vars.Eval(text, pos)
	hidden := err != nil && value.IsRaw(t.Args.Value("var")) && t.Vars.HoldsSecret(text)
	if hidden {
		err = jinja.HiddenCause(err, pos)
	}
	var warning string
	if jinja.IsUndefined(err) {
		warning = fmt.Sprintf("%s is undefined, in whole or in part", text)
		shown = &value.Undefined{Err: err}
		if !hidden {
			shown = t.Vars.Lazily(t.Scope, value.Authored("{{ "+text+" }}", pos))
		}
		shown, err = withMarkers(shown, new(int))
	}
	if err != nil {
		return Result{}, err
	}
	if shown == (value.Omit{}) {
		warning = "the value of var is omit, but could not be omitted"
		shown = "<<Omit>>"
	}
	values := value.DictOf("failed", false, text, shown)
	if warning != "" && text != "warnings" {
		values.Set("warnings", value.NewList(warning))
	}
	return Result{Values: values, Show: true}, nil
}

// withMarkers puts a note in place of each undefined value, so that the rest can be seen.
func withMarkers(v value.Value, count *int) (_ value.Value, err error) {
	if items, ok := value.Sequence(v); ok {
		marked := make([]value.Value, len(items))
		for i, item := range items {
			if marked[i], err = withMarkers(item, count); err != nil {
				return nil, err
			}
		}
		return value.NewList(marked...), nil
	}
	switch v := v.(type) {
	case *value.Undefined:
		if v.Broken {
			return nil, v.Err
		}
		*count++
		cause := v.Err
		if placed, ok := errors.AsType[*diag.Error](cause); ok {
			cause = placed.Err
		}
		reason, _, _ := strings.Cut(cause.Error(), ", in `") // The key already shows the expression.
		return fmt.Sprintf("<< error %d - %s >>", *count, reason), nil
	case value.Mapping:
		marked := value.NewDict(v.Len())
		for key, item := range value.Items(v) {
			if item, err = withMarkers(item, count); err != nil {
				return nil, err
			}
			marked.Set(key, item)
		}
		return marked, nil
	}
	return v, nil
}

// or is an argument or, if the task doesn't give it, fallback.
func (t *Task) or(name string, fallback value.Value) value.Value {
	if v, ok := t.Args.Get(name); ok {
		return v
	}
	return fallback
}

func fail(_ context.Context, t *Task) (*value.Dict, error) {
	return value.DictOf("failed", true, "msg", t.or("msg", "Failed as requested from task")), nil
}

func assert(_ context.Context, t *Task) (Result, error) {
	quiet, err := t.flag("quiet", false)
	if err != nil {
		return Result{}, err
	}
	that, ok := t.Args.Get("that")
	if !ok {
		return Result{}, t.Errorf("that", "assert needs conditions under 'that'")
	}
	_, pos := t.Args.Where("that")
	unmet, holds, err := t.Scope.FirstUnmet(t.Vars, that, pos)
	if err != nil {
		return Result{}, err
	}
	if holds {
		return Result{Values: value.DictOf("msg", t.or("success_msg", "All assertions passed")), Show: !quiet}, nil
	}
	message := t.or("fail_msg", t.or("msg", "Assertion failed"))
	values := value.DictOf("failed", true, "evaluated_to", false, "assertion", unmet.Value, "msg", message)
	return Result{Values: values, Show: !quiet, Pos: unmet.Pos}, nil
}
