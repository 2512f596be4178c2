package engine

import (
	"context"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
)

// Explanation is a variable's value for a host at one point, and all that set it.
type Explanation struct {
	// Play and Task are the first that see it so. Both are nil outside a playbook.
	Play *playbook.Play
	Task *playbook.Task
	// Value is rendered, unless Err says why it can't be.
	Value value.Value
	Err   error
	// Setters has the one that wins first, and is empty if the variable is not set.
	Setters []vars.Layer
}

// Explain tells what a variable is for a host before any task has run: once for
// the inventory if no playbook is given, else once for each way that their tasks
// see it. dir is where group_vars and host_vars are also looked for without a playbook.
func (e *Engine) Explain(ctx context.Context, hostname, name, dir string) ([]Explanation, error) {
	if e.deps.Inventory.Host(hostname) == nil {
		return nil, diag.Errorf(diag.Pos{}, "the inventory has no host '%s'", hostname).WithHint("`drover inventory --graph` lists its hosts")
	}
	host := e.store.Host(hostname)
	var all []Explanation
	add := func(scope *vars.Scope, play *playbook.Play, task *playbook.Task) {
		setters := scope.Setters(name)
		same := func(a, b vars.Layer) bool { return a.Vars == b.Vars }
		if !slices.ContainsFunc(all, func(x Explanation) bool { return slices.EqualFunc(x.Setters, setters, same) }) {
			x := Explanation{Play: play, Task: task, Setters: setters}
			if raw, ok := scope.Var(name); ok {
				x.Value, x.Err = e.Env.Renderer(ctx, scope).Resolve(raw)
			}
			all = append(all, x)
		}
	}
	books, err := e.Load()
	if err != nil {
		return nil, err
	}
	for _, book := range books {
		for _, play := range book.Plays {
			if hosts, err := e.Hosts(ctx, play); err != nil {
				return nil, err
			} else if !slices.Contains(hosts, host.Name) {
				continue
			}
			variables := e.store.Play(play, nil)
			for task := range play.AllTasks() {
				scope, err := variables.Scope(ctx, host, task, nil)
				if err != nil {
					return nil, err
				}
				add(scope, play, task)
			}
		}
	}
	if len(all) == 0 {
		scope, err := e.store.HostScope(host, dir)
		if err != nil {
			return nil, err
		}
		add(scope, nil, nil)
	}
	return all, nil
}
