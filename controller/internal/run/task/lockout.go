package task

import (
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/lockout"
	"github.com/drover-project/drover/internal/diag"
)

// keepAgent refuses a request that would end the agent through which it runs, unless that is meant.
func (e *execution) keepAgent(req *request) error {
	harm := lockout.Harm(req.task.Action.Name, req.args)
	if harm == "" {
		return nil
	}
	route, err := (&attempt{execution: e, request: req}).findRoute(e.renderer.Context())
	if err != nil || route.target.Connection != remote.Agent || route.allowLockout {
		return err
	}
	return diag.Errorf(req.task.Pos, "this task would %s, which may be the only way into %s, so it was not run", harm, route.target.Name).
		WithHint("a restart is safe; if this is meant, set %s: true", remote.AllowLockoutVariable)
}
