package engine

import (
	"context"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/task"
)

// reserve names all the hosts that can be foreseen in one go, so that two runs can't each hold half of the other's.
func (e *Engine) reserve(ctx context.Context, books []*playbook.Playbook) error {
	if e.deps.Reserve == nil {
		return nil
	}
	var targets []remote.Target
	for _, book := range books {
		for _, play := range book.Plays {
			if hosts, err := e.Hosts(ctx, play); err == nil { // The play reports its own error, if that lasts.
				targets = append(targets, task.Targets(ctx, e.store, play, hosts)...)
			}
		}
	}
	return e.deps.Reserve(ctx, targets)
}
