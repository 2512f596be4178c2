package task

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
)

const (
	// maxRendering bounds the tasks that are rendering on the controller, and so its memory.
	maxRendering = 64
	// maxDelegated bounds the calls that other hosts' tasks have running on one host.
	maxDelegated = 64
	// maxPaced is how many hosts take a risky task at once. It is Ansible's default for forks.
	maxPaced = 5
)

// The keys of a run's limits. A task takes them in this order, and gives up its rendering
// slot before it waits for any of them, so no two tasks can wait for each other.
type (
	disruptionLimit struct{}
	delegateLimit   string // The delegate's name.
	callLimit       string // The machine's name, which is empty for the controller.
	renderingLimit  struct{}
)

// limits makes each semaphore when it is first asked for.
type limits struct{ byKey sync.Map }

func (l *limits) get(key any, size int64) *semaphore.Weighted {
	limit, ok := l.byKey.Load(key)
	if !ok {
		limit, _ = l.byKey.LoadOrStore(key, semaphore.NewWeighted(size))
	}
	return limit.(*semaphore.Weighted)
}

// startRendering takes a rendering slot, unless the task has one. Only prepare and judge
// call it: an action keeps the slot until its first wait, and never takes it back.
func (e *execution) startRendering(ctx context.Context) error {
	if e.hasSlot.Load() {
		return nil
	}
	if err := e.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	e.hasSlot.Store(true)
	return nil
}

// DoneRendering gives up the rendering slot, if the task has one.
func (e *execution) DoneRendering() {
	if e.hasSlot.Swap(false) {
		e.slots.Release(1)
	}
}

// acquire takes a place under a limit, and holds no rendering slot if it has to wait.
func (e *execution) acquire(ctx context.Context, limit *semaphore.Weighted) error {
	if limit.TryAcquire(1) {
		return nil
	}
	e.DoneRendering()
	return limit.Acquire(ctx, 1)
}

// Sleep waits without holding up other hosts.
func (e *execution) Sleep(ctx context.Context, d time.Duration) error {
	if e.glimpse != nil {
		return errForeseen
	}
	defer e.Ahead.Invalidate() // The wait is for something to change.
	e.DoneRendering()
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// awaitTurn holds a risky request back until fewer than maxPaced hosts are at one. A host keeps
// a turn for disruption to the end of its task, since a loop may stop a service and then start it.
func (e *execution) awaitTurn(ctx context.Context, req *request) (done func(), err error) {
	action := req.task.Action
	if !e.Paced || action.Kind == playbook.Engine && !action.Traits().WaitsForHost {
		return func() {}, nil
	}
	if e.disruption == nil && req.disruptive() {
		limit := e.limits.get(disruptionLimit{}, maxPaced)
		if err := e.acquire(ctx, limit); err != nil {
			return nil, err
		}
		e.disruption = limit
	}
	if req.delegate == nil || req.delegate == e.Host {
		return func() {}, nil
	}
	limit := e.limits.get(delegateLimit(req.delegate.Name), maxPaced)
	if err := e.acquire(ctx, limit); err != nil {
		return nil, err
	}
	return func() { limit.Release(1) }, nil
}

// releaseAll gives up what the task still holds at its end.
func (e *execution) releaseAll() {
	e.DoneRendering()
	if e.disruption != nil {
		e.disruption.Release(1)
	}
}

// disruptive reports whether the request may take a service down, as any handler may.
func (req *request) disruptive() bool {
	test := req.task.Action.Traits().Disruptive
	return req.task.Handler || test != nil && test(func(name string) string {
		if v := req.args.Value(name); v != nil {
			return value.Str(v)
		}
		return ""
	})
}
