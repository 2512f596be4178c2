package actions

import (
	"context"
	"strings"

	"github.com/drover-project/drover/controller/internal/remote"
	"github.com/drover-project/drover/controller/internal/value"
)

func setup(ctx context.Context, t *Task) (*value.Dict, error) {
	if !t.Args.Has("gather_timeout") && t.Config.GatherTimeout > 0 {
		t.Args.Set("gather_timeout", int(t.Config.GatherTimeout.Seconds()))
	}
	if python := t.chosenPython(); python != "" {
		t.Args.Set("python_interpreter", python)
	}
	return t.Host.Run(ctx, remote.Call{Module: "setup"}, t.Args)
}

// chosenPython is the host's ansible_python_interpreter, or empty if that is to be discovered.
func (t *Task) chosenPython() string {
	if raw, ok := t.Scope.Var("ansible_python_interpreter"); ok {
		// The setting may rest on facts that are still to come.
		if python, err := t.Vars.Resolve(raw); err == nil && !strings.HasPrefix(value.Str(python), "auto") {
			return value.Str(python)
		}
	}
	return ""
}
