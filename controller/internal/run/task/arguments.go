package task

import (
	"errors"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
)

// arguments renders the task's arguments over its module_defaults. If they are variables, or
// for a Python plugin, authored names those that hold only what the user wrote.
func (e *execution) arguments(task *playbook.Task) (args *value.Dict, authored []string, err error) {
	args, err = e.baseArguments(task)
	if err != nil {
		return nil, nil, err
	}
	traits := task.Action.Traits()
	for key, v := range task.Args.All() {
		keyPos, valuePos := task.Args.Where(key)
		switch {
		case traits.SetsVariables:
			var own bool
			key, v, own, err = e.variable(value.Authored(value.Str(key), keyPos), v)
			authored = slices.DeleteFunc(authored, func(earlier string) bool { return key == earlier })
			if own {
				authored = append(authored, value.Str(key))
			}
		case traits.Expression == "" || key != traits.Expression:
			own := e.scope.Authored(func() { v, err = e.renderer.Resolve(v) })
			if own && task.Action.Kind == playbook.Bridged {
				authored = append(authored, value.Str(key))
			}
		}
		switch _, omitted := v.(value.Omit); {
		case err != nil:
			return nil, nil, diag.At(valuePos, err)
		case !value.Hashable(key):
			return nil, nil, diag.Errorf(keyPos, "this name gives a %s, not text", value.TypeName(key))
		case omitted:
			args.Delete(key)
		default:
			args.SetAt(key, v, keyPos, valuePos)
		}
	}
	if task.Action.Kind == playbook.Engine {
		err = errors.Join(task.Action.UnknownParameters(args)...) // A module's own decoder does this.
	}
	return value.Freeze(args), authored, err
}

// variable renders an argument whose name may be a template too.
func (e *execution) variable(rawName, raw value.Value) (name, v value.Value, authored bool, err error) {
	name, err = e.renderer.Resolve(rawName)
	if err != nil {
		return nil, nil, false, err
	}
	authored = e.scope.Authored(func() { v, err = e.renderer.Resolve(raw) })
	_, omitted := v.(value.Omit)
	return name, v, authored && !omitted, err
}

// baseArguments renders the module_defaults, and the arguments that one template gives all at once.
func (e *execution) baseArguments(task *playbook.Task) (*value.Dict, error) {
	k := vars.Keywords{Renderer: e.renderer}
	args := value.NewDict(task.Args.Len())
	for _, setting := range task.Defaults {
		args.Update(k.Dict(setting))
	}
	for _, setting := range task.DynamicArgs {
		var rendered value.Value
		authored := e.scope.Authored(func() { rendered = k.Value(setting) })
		given, isDict := rendered.(*value.Dict)
		if !isDict && rendered != nil {
			return nil, diag.Errorf(setting.Pos, "Finalization of task args failed: a template that stands for all of them must resolve to a 'dict', not to a %s", value.TypeName(rendered)).
				WithHint("write the arguments as `name: value` lines")
		}
		if name := task.Action.Traits().Expression; name != "" && given.Has(name) && !authored {
			return nil, diag.Errorf(setting.Pos, "'%s' takes an expression, which can't come from a host's data", name).
				WithHint("write '%s' in the task itself", name)
		}
		args.Update(given)
	}
	return args, k.Err
}
