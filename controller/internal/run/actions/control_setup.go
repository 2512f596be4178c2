package actions

import (
	"cmp"
	"context"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func setup(ctx context.Context, t *Task) (*value.Dict, error) {
	if !t.Args.Has("gather_timeout") && t.Config.GatherTimeout > 0 {
		t = t.with("gather_timeout", int(t.Config.GatherTimeout.Seconds()))
	}
	if python := t.chosenPython(); python != "" {
		t = t.with("python_interpreter", python)
	}
	return t.Host.Run(ctx, remote.Call{Module: "setup"}, t.Args)
}

// chosenPython is the host's ansible_python_interpreter, else the setting interpreter_python.
// It is empty if the interpreter is to be discovered.
func (t *Task) chosenPython() string {
	chosen := ""
	if raw, ok := t.Scope.Var("ansible_python_interpreter"); ok {
		// The variable may rest on facts that are still to come.
		if python, err := t.Vars.Resolve(raw); err == nil {
			chosen = value.Str(python)
		}
	} else if !t.OnImplicitLocalhost() {
		chosen = t.Config.InterpreterPython
	}
	if strings.HasPrefix(chosen, "auto") {
		return ""
	}
	return chosen
}

// OnImplicitLocalhost says whether the task runs on the localhost that no inventory lists.
func (t *Task) OnImplicitLocalhost() bool {
	host := t.Store.Inventory.Host(cmp.Or(t.Delegate, t.Hostname))
	return host != nil && host.Implicit
}
