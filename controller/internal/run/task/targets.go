package task

import (
	"context"
	"slices"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// Targets foresees the agents that a play will reach from the named hosts: their own, and those
// that tasks delegate to. It passes over what can't be known before the play runs.
func Targets(ctx context.Context, store *vars.Store, play *playbook.Play, hosts []string) (targets []remote.Target) {
	variables, seen := store.Play(play, nil), map[string]bool{}
	variables.SetHosts(hosts)
	keywords := func(host string, t *playbook.Task) (*vars.Scope, vars.Keywords) {
		scope, err := variables.Scope(ctx, store.Host(host), t, nil)
		if err != nil {
			return nil, vars.Keywords{}
		}
		return scope, vars.Keywords{Renderer: store.Env.Renderer(ctx, scope)}
	}
	add := func(host string, t *playbook.Task) {
		if host == "" || seen[host] {
			return
		}
		if scope, k := keywords(host, t); scope != nil {
			c := connection{scope: scope, vars: k, keywords: k}
			if target := c.target(host, t, store.Config); c.vars.Err == nil && !target.IsLocal() {
				seen[host], targets = true, append(targets, target)
			}
		}
	}
	for _, host := range hosts {
		add(host, &playbook.Task{Keywords: play.Keywords})
	}
	for _, t := range slices.Concat(slices.Collect(play.AllTasks()), play.Handlers) {
		if literal, ok := t.DelegateTo.Value.(string); ok && len(hosts) > 0 {
			add(literal, t)
			continue
		}
		for i := 0; i < len(hosts) && t.DelegateTo.IsSet(); i++ {
			if scope, k := keywords(hosts[i], t); scope != nil {
				add(k.Text(t.DelegateTo, ""), t)
			}
		}
	}
	return targets
}
