// Package task runs one task on one host: its loop, conditions, arguments,
// retries and result. It changes no variables; the strategy applies the Outcome.
//
// Each item goes through three steps. prepare renders a request, send turns the
// request into a reply, and judge turns the reply into a result. Only send reaches a host.
package task

import (
	"context"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/ahead"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Runner runs tasks. Set its fields before first use; after that it is safe for concurrent use.
type Runner struct {
	*actions.Shared
	Loader *playbook.Loader
	Fleet  remote.Fleet
	Events *emit.Stream
	Tails  *emit.Tails
	// Check, Stream, AllValues and AllArgs are as in the engine's options.
	Check, Stream, AllValues, AllArgs bool
	// Overseer and Journal may be nil.
	Overseer Overseer
	Journal  *journal.Journal
	// Ahead, if set, makes the calls. Scout then runs the coming tasks for its forecasts.
	Ahead *ahead.Caller
	Scout *Runner

	limits limits
}

// Key names one arrival of a host at a task. It is the same from run to run, whatever
// other hosts do and however fast, so a record of results can be kept under it.
type Key struct {
	Play int    // Counts the run's plays from 0.
	Task string // The playbook.Task's ID.
	// Pass counts from 1 the times that the host has entered the task's include, or run it as a handler. Else it is 0.
	Pass int
}

// Job is a task and the host to run it for.
type Job struct {
	Task *playbook.Task
	Key  Key
	ID   uint32 // The task's id in events.
	Play *vars.Play
	Host *vars.Host
	// Loops holds the loop variables of the includes around the task.
	Loops []vars.Layer
	// Paced says that the user has set no limit on hosts at once, so risky tasks go a few at a time.
	Paced bool
	// ForAll says that the host runs the task for all of its batch.
	ForAll bool
	// Outlook may be nil.
	Outlook Outlook
	// Stopped says that the task was sent before its turn, and that a cancel has cut it short.
	Stopped bool
}

// Outcome is what came of a Job.
type Outcome struct {
	// Values is what register stores.
	Values *value.Dict
	// Authored says that Values holds only what the user wrote.
	Authored bool
	// Args is the rendered arguments, unless the task is a loop, has no_log or did not get so far.
	Args *value.Dict
	// Event is ready to send. It holds the status, and whether a failure is ignored.
	Event *eventsv1.Result
	// Changed may be set for a failure too.
	Changed bool
	// Sent says that a call went out. Without it, a failure or a cancel has left the host as it was.
	Sent bool
	// Replayed says that the outcome is from the journal, and has been reported before.
	Replayed bool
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
	outcome Outcome
	// whole is the journal's step for the job, and current that or an item's.
	whole   step
	current *step
	// nextItem is the first item of the loop that the call under way does not cover.
	nextItem int
	glimpse  *glimpse // Set in a forecast.
	// oversight is nil without an Overseer.
	oversight Oversight

	slots      *semaphore.Weighted
	disruption *semaphore.Weighted // Set while the task has a turn under that limit.
	// An action may call its host from a goroutine of its own.
	hasSlot, sent atomic.Bool
}

func (r *Runner) newExecution(job Job) *execution {
	e := &execution{Runner: r, Job: job, own: value.NewDict(0), slots: r.limits.get(renderingLimit{}, maxRendering)}
	e.current = &e.whole
	return e
}

// Run runs the job. It sends events for all but the final result.
// It returns nil if the run was cancelled before the job began.
func (r *Runner) Run(ctx context.Context, job Job) *Outcome {
	start := time.Now()
	e := r.newExecution(job)
	defer e.releaseAll()
	if e.startRendering(ctx) != nil {
		return nil
	}
	e.whole.Step = r.OpenStep(job, "")
	e.emit(&eventsv1.Event{Kind: &eventsv1.Event_HostStarted{HostStarted: &eventsv1.HostStarted{}}})
	last := e.executeRecorded(ctx)
	last.cancelled = (ctx.Err() != nil || job.Stopped) && last.failed()
	outcome := e.outcome // A copy, so that the execution's scope need not outlive it.
	outcome.Values = value.Freeze(last.values)
	outcome.Authored = last.isAuthored() && !e.scope.SawData()
	outcome.Changed = last.changed()
	outcome.Sent = e.sent.Load()
	if !last.noLog {
		outcome.Args = last.args
	}
	outcome.Event = e.describe(last, time.Since(start))
	return &outcome
}

func (e *execution) execute(ctx context.Context) (last *result) {
	// A bug of ours that one host's data brings out must not abandon the others in mid-task.
	defer func() {
		if crash := recover(); crash != nil {
			err := diag.Errorf(e.Task.Pos, "Drover crashed on this task: %v", crash).WithHint("please report it, with the trace that -vvv shows")
			last = e.decideIgnored(failed(&request{task: e.Task, noLog: e.Task.NoLog.IsSet() || e.Config.NoLog}, err))
			last.trace = string(debug.Stack())
		}
	}()
	if err := e.open(ctx); err != nil {
		return e.decideIgnored(failed(e.bareRequest(), err))
	}
	if e.Task.Loop != nil {
		return e.runLoop(ctx)
	}
	return e.runItem(ctx, e.prepare())
}

func (e *execution) open(ctx context.Context) (err error) {
	if e.scope, err = e.Play.Scope(ctx, e.Host, e.Task, e.Loops); err != nil {
		return err
	}
	e.scope.Push(e.own, true)
	if e.oversight != nil {
		e.scope.OnRead = e.oversight.Read
	}
	e.renderer = e.Store.Env.Renderer(e.scope.Bind(ctx), e.scope)
	if e.Task.DelegateTo.IsSet() {
		e.scope.DelegateWith(func() *vars.Delegate { return e.findDelegate(ctx) })
	}
	return nil
}

func (e *execution) emit(event *eventsv1.Event) {
	if e.whole.Replayed() || e.current.Replayed() {
		return
	}
	event.Host, event.Task = e.Host.Name, e.ID
	e.Events.Send(event)
}
