package strategy

import (
	"context"

	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// frame is what surrounds the steps being run.
type frame struct {
	// rescuable says that a rescue awaits a host that fails, and guarded that a rescue or an always does.
	rescuable, guarded bool
	loops              []vars.Layer
}

func (b *batch) runSteps(ctx context.Context, steps []playbook.Step, at frame, hosts []*host) {
	for _, step := range steps {
		hosts = b.those(hosts, func(h *host) bool { return h.active() && !b.over })
		if len(hosts) == 0 || ctx.Err() != nil {
			return
		}
		switch step := step.(type) {
		case *playbook.Block:
			b.runBlock(ctx, step, at, hosts)
		case *playbook.Task:
			b.runTask(ctx, step, at, b.those(hosts, func(h *host) bool {
				if h.skipTo == step {
					h.skipTo = nil
				}
				return h.skipTo == nil
			}))
		}
	}
}

func (b *batch) runBlock(ctx context.Context, block *playbook.Block, at frame, hosts []*host) {
	if role := block.Role; role != nil {
		hosts = b.those(hosts, func(h *host) bool { return role.AllowDuplicates || !h.roles[role.Key] })
		defer b.each(hosts, func(h *host) {
			if _, ran := h.roles[role.Key]; ran {
				h.roles[role.Key] = true
			}
			if h.leaving == role {
				h.leaving = nil
			}
		})
	}
	afterRescue := at
	afterRescue.guarded = at.guarded || len(block.Always) > 0
	inBody := afterRescue
	if len(block.Rescue) > 0 {
		inBody.rescuable, inBody.guarded = true, true
	}
	b.runSteps(ctx, block.Body, inBody, hosts)
	if len(block.Rescue) > 0 {
		rescued := b.those(hosts, func(h *host) bool { return h.failing || h.skipTo != nil })
		b.each(rescued, func(h *host) { h.failing = false })
		b.runSteps(ctx, block.Rescue, afterRescue, rescued)
	}
	if len(block.Always) > 0 {
		b.evenIfFailing(hosts, func() { b.runSteps(ctx, block.Always, at, hosts) })
	}
	b.review(at, hosts)
}

// evenIfFailing lets hosts that have failed take part in run, after which they are failing again.
func (b *batch) evenIfFailing(hosts []*host, run func()) {
	failing := b.those(hosts, func(h *host) bool { return h.failing })
	b.each(failing, func(h *host) { h.failing = false })
	run()
	b.each(failing, func(h *host) { h.failing = h.failing || !h.pardoned })
}
