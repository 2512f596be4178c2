package actions

import (
	"context"
	"fmt"

	"github.com/drover-project/drover/controller/internal/value"
	"github.com/drover-project/drover/plugins/spec"
)

func packageActions() map[string]Func {
	return map[string]Func{"package": packageAction, "dnf": nativeOrOriginal, "package_facts": nativeOrOriginal, "pip": pipAction}
}

func packageAction(ctx context.Context, t *Task) (*value.Dict, error) {
	if raw, ok := t.Scope.Var("ansible_package_use"); ok && (t.Args.Value("use") == nil || t.Args.Value("use") == "auto") {
		manager, err := t.Vars.Resolve(raw)
		if err != nil {
			return nil, err
		}
		t.Args.Set("use", manager)
	}
	return nativeOrOriginal(ctx, t)
}

// nativeOrOriginal turns to Ansible's own module once the host says that its manager has no native one.
func nativeOrOriginal(ctx context.Context, t *Task) (*value.Dict, error) {
	result, err := t.send(ctx, nil)
	if err != nil || !failed(result) || !result.Has(spec.OtherManager) {
		return result, err
	}
	manager := value.Str(result.Value(spec.OtherManager))
	if argument, ok := map[string]string{"package": "use", "dnf": "use_backend"}[t.Name]; ok {
		t.Args.Set(argument, manager)
	}
	if result, err = t.Bridged(ctx, t); err != nil {
		err = fmt.Errorf("the host's package manager is %s: %w", manager, err)
	}
	return result, err
}

func pipAction(ctx context.Context, t *Task) (*value.Dict, error) {
	if python := t.chosenPython(); python != "" {
		t.Args.Set("_python", python)
	}
	return t.send(ctx, nil)
}
