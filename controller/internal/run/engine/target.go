package engine

import (
	"context"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/filters"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/run/task"
)

// Target says how the inventory's host of that name is reached.
func (e *Engine) Target(ctx context.Context, hostname string) (remote.Target, error) {
	return e.target(ctx, e.Env, hostname)
}

// PlainTarget is Target with none of the project's code run. It fails for a host that needs a lookup or a plugin.
func (e *Engine) PlainTarget(ctx context.Context, hostname string) (remote.Target, error) {
	noLookup := func(string) (jinja.Lookup, bool) { return jinja.Lookup{}, false }
	plugins := jinja.Plugins{Filter: filters.Filter, Test: filters.Test, Lookup: noLookup, Names: filters.Names}
	return e.target(ctx, jinja.NewEnv(plugins), hostname)
}

func (e *Engine) target(ctx context.Context, env *jinja.Env, hostname string) (remote.Target, error) {
	scope, err := e.store.HostScope(e.store.Host(hostname), ".")
	if err != nil {
		return remote.Target{}, err
	}
	return task.TargetOf(hostname, scope, env.Renderer(ctx, scope), e.deps.Config)
}
