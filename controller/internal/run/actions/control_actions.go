package actions

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
)

func controlActions() map[string]Func {
	return map[string]Func{
		"add_host":               addHost,
		"assert":                 assert,
		"debug":                  debug,
		"fail":                   fail,
		"group_by":               groupBy,
		"include_vars":           includeVars,
		"pause":                  pause,
		"reboot":                 reboot,
		"set_fact":               setFact,
		"setup":                  setup,
		"set_stats":              setStats,
		"validate_argument_spec": validateArgumentSpec,
		"wait_for_connection":    waitForConnection,
	}
}

// RawArgument names the argument of an action that holds expressions, and so is not rendered for it.
func RawArgument(action string) (name string, ok bool) {
	switch action {
	case "assert":
		return "that", true
	case "debug":
		return "var", true
	}
	return "", false
}

// OncePerBatch reports whether an action runs for the first host alone.
func OncePerBatch(action string) bool { return action == "add_host" || action == "pause" }

// RunsInBackground reports whether an action can take async. One that the controller does, or feeds with files, can't.
func RunsInBackground(action *playbook.Action) bool {
	if action.Kind != playbook.Native {
		return action.Kind != playbook.Engine
	}
	_, movesFiles := fileActions()[action.Name]
	return !movesFiles && action.Name != "reboot"
}

// InHostOrder reports whether the outcome of an action depends on the order in which hosts run it.
func InHostOrder(action string) bool { return action == "group_by" || action == "set_stats" }

func debug(_ context.Context, t *Task) (*value.Dict, error) {
	verbosity, err := t.number("verbosity", 0)
	expression := t.Args.Value("var")
	switch {
	case err != nil:
		return nil, err
	case expression != nil && t.Args.Has("msg"):
		return nil, t.Errorf("var", "debug takes msg or var, not both")
	case verbosity > t.Config.Verbosity:
		return value.DictOf("skipped", true, "skipped_reason", "Verbosity threshold not met.", "failed", false), nil
	}
	t.Show = true
	if expression == nil {
		return value.DictOf("msg", t.or("msg", "Hello world!")), nil
	}
	_, pos := t.Args.Where("var")
	rendered, err := t.Scope.Expression(t.Vars, expression, pos)
	if err != nil {
		return nil, err
	}
	text := value.Str(rendered)
	if _, isText := rendered.(string); !isText {
		return value.DictOf(text, rendered), nil
	}
	shown, err := t.Vars.Eval(text, pos)
	if jinja.IsUndefined(err) {
		shown, err = withMarkers(t.Vars.Lazily(t.Scope, value.Authored("{{ "+text+" }}", pos)), new(int))
	}
	if err != nil {
		return nil, err
	}
	return value.DictOf("failed", false, text, shown), nil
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

func assert(_ context.Context, t *Task) (*value.Dict, error) {
	quiet, err := t.flag("quiet", false)
	if err != nil {
		return nil, err
	}
	that, ok := t.Args.Get("that")
	if !ok {
		return nil, t.Errorf("that", "assert needs conditions under 'that'")
	}
	_, pos := t.Args.Where("that")
	unmet, holds, err := t.Scope.FirstUnmet(t.Vars, that, pos)
	if err != nil {
		return nil, err
	}
	t.Show = !quiet
	if holds {
		return value.DictOf("msg", t.or("success_msg", "All assertions passed")), nil
	}
	t.Pos = unmet.Pos
	return value.DictOf("failed", true, "evaluated_to", false, "assertion", unmet.Value,
		"msg", t.or("fail_msg", t.or("msg", "Assertion failed"))), nil
}
