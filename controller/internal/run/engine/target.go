package engine

import (
	"context"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/task"
)

// Target says how the inventory's host of that name is reached.
func (e *Engine) Target(ctx context.Context, hostname string) (remote.Target, error) {
	scope, err := e.store.HostScope(e.store.Host(hostname), ".")
	if err != nil {
		return remote.Target{}, err
	}
	return task.TargetOf(hostname, scope, e.Env.Renderer(ctx, scope), e.deps.Config)
}
