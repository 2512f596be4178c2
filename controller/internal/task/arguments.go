package task

import (
	"github.com/drover-project/drover/controller/internal/actions"
	"github.com/drover-project/drover/controller/internal/playbook"
	"github.com/drover-project/drover/controller/internal/value"
	"github.com/drover-project/drover/controller/internal/vars"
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
		if !keepsOne || key != keptRaw {
			v, err = a.renderer.Resolve(v)
		}
		if err == nil && task.Action.Is("set_fact") {
			key, err = a.renderer.Resolve(value.Authored(value.Str(key), keyPos))
		}
		switch _, omitted := v.(value.Omit); {
		case err != nil:
			return nil, value.At(valuePos, err)
		case !value.Hashable(key):
			return nil, value.Errorf(keyPos, "this name gives a %s, not text", value.TypeName(key))
		case omitted:
			args.Delete(key)
		default:
			args.SetAt(key, v, keyPos, valuePos)
		}
	}
	return args, nil
}

// addDynamic adds arguments that one template gives all at once.
func (a *attempt) addDynamic(args *value.Dict, setting playbook.Setting, k *vars.Keywords) error {
	var given *value.Dict
	authored := a.scope.Authored(func() { given = k.Dict(setting) })
	if name, ok := actions.RawArgument(a.task.Action.Name); ok && given.Has(name) && !authored {
		return value.Errorf(setting.Pos, "'%s' takes an expression, which can't come from a host's data", name).
			WithHint("write '%s' in the task itself", name)
	}
	args.Update(given)
	return nil
}
