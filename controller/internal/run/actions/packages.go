package actions

import (
	"context"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

func packageAction(ctx context.Context, t *Task) (*value.Dict, error) {
	if raw, ok := t.Scope.Var("ansible_package_use"); ok && (t.Args.Value("use") == nil || t.Args.Value("use") == "auto") {
		manager, err := t.Vars.Resolve(raw)
		if err != nil {
			return nil, err
		}
		t = t.with("use", manager)
	}
	t, err := t.withManagerDefaults(ctx, packageManagers)
	if err != nil {
		return nil, err
	}
	return t.send(ctx, nil)
}

func pipAction(ctx context.Context, t *Task) (*value.Dict, error) {
	if python := t.chosenPython(); python != "" {
		t = t.with("_python", python)
	}
	return t.send(ctx, nil)
}
