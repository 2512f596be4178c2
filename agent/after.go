package agent

import (
	"context"
	"time"

	"github.com/drover-project/drover/plugins/spec"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

const (
	// arrivalPatience is how long a task waits for the start of the one that it follows, which was sent first.
	arrivalPatience = time.Second
	// maxOutputAhead is the most output after which another task follows by itself. The controller may fail a task for more.
	maxOutputAhead = 1 << 20
)

// awaitTurn waits for the task that this one follows, if any, and reports whether this one is to run.
func (t *task) awaitTurn(start *agentv1.Start) bool {
	if request := start.GetTask(); request.GetLook() {
		if module, native := spec.Lookup(request.GetModule()); !native || !module.Looks || module.Name != request.GetModule() {
			return false
		}
	}
	if len(start.GetAfter()) == 0 {
		return true
	}
	if len(start.GetAfter()) != len(taskID{}) {
		return false
	}
	tasks := t.server.tasks
	before := tasks.await(t.ctx, taskID(start.GetAfter()))
	if before == nil || before == t {
		return false
	}
	select {
	case <-before.ended:
		return before.clear && t.ctx.Err() == nil && tasks.isWanted(t)
	case <-t.ctx.Done():
		return false
	}
}

// await finds a task whose start may still be on its way. It returns nil for one that is forgotten, or doesn't come.
func (tb *table) await(ctx context.Context, id taskID) *task {
	ctx, cancel := context.WithTimeout(ctx, arrivalPatience)
	defer cancel()
	for {
		t, arrival := tb.expect(id)
		if arrival == nil {
			return t
		}
		select {
		case <-arrival:
		case <-ctx.Done():
			return nil
		}
	}
}

// expect returns a channel to wait on if the task has never been seen.
func (tb *table) expect(id taskID) (*task, <-chan struct{}) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	_, newer := tb.spent[0][id]
	_, older := tb.spent[1][id]
	if t := tb.tasks[id]; t != nil || newer || older {
		return t, nil
	}
	if tb.arrival == nil {
		tb.arrival = make(chan struct{})
	}
	return nil, tb.arrival
}

// isWanted is false if the controller has gone or the agent is stopping, when no new task would have come either.
func (tb *table) isWanted(t *task) bool {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return t.streams > 0 && tb.idle == nil
}
