package task

import (
	"errors"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
)

// arguments renders the task's arguments over its module_defaults.
func (a *attempt) arguments() (*value.Dict, error) {
	task, k := a.task, vars.Keywords{Renderer: a.renderer}
	args := value.NewDict(task.Args.Len())
	for _, setting := range task.Defaults {
		args.Update(k.Dict(setting))
	}
	for _, setting := range task.DynamicArgs {
		if err := a.addDynamic(args, setting, &k); err != nil {
			return nil, err
		}
	}
	if k.Err != nil {
		return nil, k.Err
	}
	keptRaw, keepsOne := actions.RawArgument(task.Action.Name)
	for key, v := range task.Args.All() {
		keyPos, valuePos := task.Args.Where(key)
		var err error
		if task.Action.Is("set_fact") {
			key, v, err = a.fact(value.Authored(value.Str(key), keyPos), v)
		} else if !keepsOne || key != keptRaw {
			v, err = a.renderer.Resolve(v)
		}
		switch _, omitted := v.(value.Omit); {
		case err != nil:
			return nil, diag.At(valuePos, err)
		case !value.Hashable(key):
			return nil, diag.Errorf(keyPos, "this name gives a %s, not text", value.TypeName(key))
		case omitted:
			args.Delete(key)
		default:
			args.SetAt(key, v, keyPos, valuePos)
		}
	}
	if task.Action.Kind == playbook.Engine {
		return args, errors.Join(task.Action.UnknownParameters(args)...) // A module's own decoder does this.
	}
	return args, nil
}

// fact renders an argument of set_fact, whose name may be a template too.
func (a *attempt) fact(rawName, raw value.Value) (name, v value.Value, err error) {
	if name, err = a.renderer.Resolve(rawName); err != nil {
		return nil, nil, err
	}
	authored := a.scope.Authored(func() { v, err = a.renderer.Resolve(raw) })
	if a.authored = slices.DeleteFunc(a.authored, func(earlier string) bool { return name == earlier }); authored && v != (value.Omit{}) {
		a.authored = append(a.authored, value.Str(name))
	}
	return name, v, err
}

// addDynamic adds arguments that one template gives all at once.
func (a *attempt) addDynamic(args *value.Dict, setting playbook.Setting, k *vars.Keywords) error {
	var given *value.Dict
	authored := a.scope.Authored(func() { given = k.Dict(setting) })
	if name, ok := actions.RawArgument(a.task.Action.Name); ok && given.Has(name) && !authored {
		return diag.Errorf(setting.Pos, "'%s' takes an expression, which can't come from a host's data", name).
			WithHint("write '%s' in the task itself", name)
	}
	args.Update(given)
	return nil
}
