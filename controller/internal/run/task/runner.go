// Package task runs one task on one host: its loop, conditions, arguments,
// retries and result. It changes no variables; the strategy applies the Outcome.
package task

import (
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const (
	// maxRendering bounds the tasks that are busy on the controller, and so its memory.
	maxRendering = 64
	// maxDelegated bounds the tasks that other hosts have running on one host.
	maxDelegated = 64
)

// Runner runs tasks. Set its fields before first use; after that it is safe for concurrent use.
type Runner struct {
	*actions.Shared
	Loader *playbook.Loader
	Fleet  remote.Fleet
	Events *emit.Stream
	// Check, Stream, AllValues and AllArgs are as in the engine's options.
	Check, Stream, AllValues, AllArgs bool

	gates sync.Map // A delegate's name, or nil for the controller, to its gate.
}

// gate is a counting semaphore.
type gate chan struct{}

func (g gate) enter() { g <- struct{}{} }
func (g gate) leave() { <-g }

func (r *Runner) gate(key any, size int) gate {
	g, ok := r.gates.Load(key)
	if !ok {
		g, _ = r.gates.LoadOrStore(key, make(gate, size))
	}
	return g.(gate)
}

// Job is a task and the host to run it for.
type Job struct {
	Task *playbook.Task
	ID   uint32 // The task's id in events.
	Play *vars.Play
	Host *vars.Host
	// Loops holds the loop variables of the includes around the task.
	Loops []vars.Layer
}

// Outcome is what came of a Job.
type Outcome struct {
	// Values is what register stores.
	Values *value.Dict
	// Args is the rendered arguments, unless the task is a loop, has no_log or did not get so far.
	Args *value.Dict
	// Event is ready to send. It holds the status, and whether a failure is ignored.
	Event *eventsv1.Result
	// Changed may be set for a failure too.
	Changed bool
	// Learned, Notify and Includes are in the order of the loop's items.
	Learned  []Learned
	Notify   []string
	Includes []Include
}

// Learned is variables for the job's host or, with delegate_facts, for Delegate.
type Learned struct {
	actions.Learned
	Delegate *vars.Host
	// Authored names the variables of Set that hold only what the user wrote.
	Authored []string
}

// Include is a dynamic include that a host has asked for.
type Include struct {
	Args *value.Dict
	// Loop holds the variables of the loop's item, and Label its label.
	Loop  vars.Layer
	Label *string
}

// execution is one Job under way.
type execution struct {
	*Runner
	Job
	scope    *vars.Scope
	renderer *jinja.Renderer
	// own holds what the task sees of its own work so far: its result, and facts from earlier items.
	own     *value.Dict
	item    *value.Dict // The variables of the loop's current item.
	slot    gate
	outcome Outcome
}

// Run runs the job. It sends events for all but the final result.
func (r *Runner) Run(ctx context.Context, job Job) *Outcome {
	start := time.Now()
	e := &execution{Runner: r, Job: job, own: value.NewDict(0), slot: r.gate(nil, maxRendering)}
	e.slot.enter()
	defer e.slot.leave()
	e.send(&eventsv1.Event{Kind: &eventsv1.Event_HostStarted{HostStarted: &eventsv1.HostStarted{}}})
	last := e.execute(ctx)
	if ctx.Err() != nil && last.failed() {
		last.cancelled = true
	}
	e.outcome.Values, e.outcome.Changed = value.Freeze(last.values), last.changed()
	if !last.noLog {
		e.outcome.Args = last.args
	}
	e.outcome.Event = last.describe(time.Since(start))
	return &e.outcome
}

func (e *execution) execute(ctx context.Context) (last *attempt) {
	// A bug of ours that one host's data brings out must not abandon the others in mid-task.
	defer func() {
		if crash := recover(); crash != nil {
			last = &attempt{execution: e, task: e.Task, noLog: e.Task.NoLog.IsSet() || e.Config.NoLog, trace: string(debug.Stack())}
			last.fail(diag.Errorf(e.Task.Pos, "Drover crashed on this task: %v", crash).WithHint("please report it, with the trace that -vvv shows"))
		}
	}()
	if err := e.open(ctx); err != nil {
		return e.newAttempt().fail(err)
	}
	if e.Task.Loop != nil {
		return e.runLoop(ctx)
	}
	return e.runItem(ctx)
}

func (e *execution) open(ctx context.Context) (err error) {
	if e.scope, err = e.Play.Scope(ctx, e.Host, e.Task, e.Loops); err != nil {
		return err
	}
	e.scope.Push(e.own, true)
	e.renderer = e.Store.Env.Renderer(e.scope.Bind(ctx), e.scope)
	if e.Task.DelegateTo.IsSet() {
		e.scope.DelegateWith(func() *vars.Delegate { return e.findDelegate(ctx) })
	}
	return nil
}

func (e *execution) send(event *eventsv1.Event) {
	event.Host, event.Task = e.Host.Name, e.ID
	e.Events.Send(event)
}

// Waiting lets another task use the controller while this one waits.
func (e *execution) Waiting(wait func()) {
	e.slot.leave()
	defer e.slot.enter()
	wait()
}

// Sleep waits without holding up other hosts.
func (e *execution) Sleep(ctx context.Context, d time.Duration) error {
	e.Waiting(func() {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	})
	return ctx.Err()
}
