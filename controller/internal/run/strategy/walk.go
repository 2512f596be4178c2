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
	// inRescuedBody says that the steps are the very body of a block that has a rescue.
	inRescuedBody bool
	loops         []vars.Layer
	// within is the id of the innermost include or handler, if there is one.
	within string
	// flush is the id of the flush of handlers that the steps are part of, if any.
	flush string
	// roleItems holds the item with which each role around the steps was included, if that was in a loop.
	roleItems map[*playbook.Role]string
	coming    *coming
}

// roleKey is equal for the uses of a role of which a host runs only the first.
func (at frame) roleKey(role *playbook.Role) string { return role.Key + at.roleItems[role] }

func (b *batch) runSteps(ctx context.Context, steps []playbook.Step, at frame, hosts []*host) {
	defer b.reportSentAhead(ctx, at, hosts)
	for i, step := range steps {
		hosts = b.those(hosts, func(h *host) bool { return h.active() && !b.over })
		if len(hosts) == 0 || ctx.Err() != nil {
			return
		}
		at := at.before(steps[i+1:])
		switch step := step.(type) {
		case *playbook.Block:
			b.runBlock(ctx, step, at, hosts)
		case *playbook.Task:
			b.runTask(ctx, step, at, b.those(hosts, func(h *host) bool { return h.reaches(step.ID) }))
			if b.catchingUp {
				b.reenter(ctx, &dispatch{task: step, at: at}, b.those(hosts, (*host).active))
			}
		}
	}
}

func (b *batch) runBlock(ctx context.Context, block *playbook.Block, at frame, hosts []*host) {
	if role := block.Role; role != nil {
		key := at.roleKey(role)
		hosts = b.those(hosts, func(h *host) bool { return role.AllowDuplicates || h.roles[key] != roleFinished })
		defer b.each(hosts, func(h *host) { h.finishRole(key) })
		defer b.implicitMeta("role_complete", role, hosts)
	}
	at.inRescuedBody = false
	afterRescue := at
	afterRescue.guarded = at.guarded || len(block.Always) > 0
	inBody := afterRescue
	if len(block.Rescue) > 0 {
		inBody.rescuable = true
		inBody.guarded = true
		inBody.inRescuedBody = true
	}
	var top map[*host]int
	if len(block.Rescue)+len(block.Always) > 0 {
		top = b.positions(hosts)
	}
	b.runSteps(ctx, block.Body, inBody.before(block.Always), hosts)
	if len(block.Rescue) > 0 {
		rescued := b.those(hosts, func(h *host) bool {
			return h.isFailing() && !h.missesRescue || h.skipTo != "" || h.active() && h.lostAt != ""
		})
		b.each(hosts, func(h *host) { h.missesRescue = false })
		b.each(rescued, (*host).resume)
		b.cleanUp(rescued, top, func() { b.runSteps(ctx, block.Rescue, afterRescue, rescued) })
		b.each(b.those(rescued, func(h *host) bool { return !h.isFailing() && h.phase != failed }), func(h *host) { h.restart = nil })
	}
	if len(block.Always) > 0 {
		b.evenIfFailing(at, hosts, top, func() { b.runSteps(ctx, block.Always, at, hosts) })
	}
	b.review(at, hosts)
}

// evenIfFailing lets hosts that have failed take part in run, after which they are failing again.
func (b *batch) evenIfFailing(at frame, hosts []*host, top map[*host]int, run func()) {
	resumed := b.those(hosts, (*host).isFailing)
	b.each(resumed, (*host).resume)
	b.cleanUp(resumed, top, run)
	b.each(resumed, func(h *host) {
		switch {
		case h.failure == cleared:
		case h.phase == running:
			h.phase = failing
		case h.phase == ended && !at.rescuable: // Ending a host doesn't undo its failure.
			b.retire(h)
		}
	})
}
