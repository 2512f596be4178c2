package task

import (
	"context"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
)

// delegateHost renders delegate_to. It returns nil if the task runs on its own host.
func (e *execution) delegateHost() (*vars.Host, error) {
	for setting := &e.Task.DelegateTo; setting != nil; setting = setting.Outer {
		name, err := e.renderer.Resolve(setting.Value)
		switch _, omitted := name.(value.Omit); {
		case err != nil:
			return nil, diag.At(setting.Pos, err)
		case omitted:
		case value.Truth(name):
			return e.Store.Host(value.Str(name)), nil
		case value.IsRaw(setting.Value):
			return nil, diag.Errorf(setting.Pos, "delegate_to gives an empty name").
				WithHint("to run the task on its own host in that case, add `| default(omit, true)`")
		default:
			return nil, nil
		}
	}
	return nil, nil
}

// scopeOf is the task's variables on another host.
func (e *execution) scopeOf(ctx context.Context, host *vars.Host) (*vars.Scope, error) {
	scope, err := e.Play.Scope(ctx, host, e.Task, e.Loops)
	if err == nil {
		scope.Push(e.item, true)
	}
	return scope, err
}

// findDelegate serves templates, and leaves errors to the attempt, which meets them too.
func (e *execution) findDelegate(ctx context.Context) *vars.Delegate {
	if host, _ := e.delegateHost(); host != nil {
		if scope, err := e.scopeOf(ctx, host); err == nil {
			return &vars.Delegate{Name: host.Name, Scope: scope}
		}
	}
	return nil
}
