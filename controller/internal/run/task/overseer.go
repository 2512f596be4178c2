package task

import (
	"context"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// Overseer has a say in each step of a run, as a plan and its apply have. It is called from many goroutines.
type Overseer interface {
	// Begin starts a job. Its templates and its calls get the context.
	Begin(ctx context.Context, job Job) (context.Context, Oversight)
}

// Oversight follows one job.
type Oversight interface {
	// Read hears of each variable that the job reads.
	Read(name string)
	Before(Step) Order
	// After may give values to take the place of the step's, as those of a success.
	After(StepResult) *value.Dict
	// End is After for the job as a whole. A loop may have had no step.
	End(StepResult) *value.Dict
}

// Step is a task without a loop, or one item, once it is rendered.
type Step struct {
	Task *playbook.Task
	Args *value.Dict
	// Due is false if a condition skips it, or if it could not be rendered.
	Due bool
	// Check says that the playbook itself asks for check mode.
	Check      bool
	Background bool
}

// Order says what becomes of a step that is due. The zero value runs it.
type Order struct {
	// Refusal fails it, and PassOver skips it.
	Refusal  error
	PassOver bool
	// Check runs it once, in check mode.
	Check bool
}

// StepResult is how a step has ended.
type StepResult struct {
	Values                                *value.Dict
	Learned                               actions.Learned
	Changed, Skipped, Failed, Unreachable bool
	NoLog                                 bool
}

func (r *result) forOversight() StepResult {
	return StepResult{
		Values: r.values, Learned: r.learned, NoLog: r.noLog,
		Changed: r.changed(), Skipped: r.skipped(), Failed: r.failed(), Unreachable: r.unreachable(),
	}
}

// executeOverseen is execute under the Runner's Overseer, if it has one.
func (e *execution) executeOverseen(ctx context.Context) *result {
	if e.Overseer == nil {
		return e.execute(ctx)
	}
	ctx, e.oversight = e.Overseer.Begin(ctx, e.Job)
	last := e.execute(ctx)
	if values := e.oversight.End(last.forOversight()); values != nil {
		last = newResult(last.request)
		last.values = values
	}
	return last
}

// OverseeMeta shows the Overseer what a meta task reads. Call undecided after its condition, and pass the task over if that says so.
func (r *Runner) OverseeMeta(ctx context.Context, job Job, scope *vars.Scope) (_ context.Context, undecided func() bool) {
	if r.Overseer == nil {
		return ctx, func() bool { return false }
	}
	ctx, oversight := r.Overseer.Begin(ctx, job)
	scope.OnRead = oversight.Read
	return ctx, func() bool { return oversight.End(StepResult{}) != nil }
}

// runItem is runRequest under the job's Oversight, if it has one.
func (e *execution) runItem(ctx context.Context, req *request) *result {
	if e.oversight == nil {
		return e.runRequest(ctx, req)
	}
	order := e.oversight.Before(Step{Task: req.task, Args: req.args, Due: req.due(), Check: req.check, Background: req.async > 0})
	ordered := *req
	if order.Check {
		ordered.check = true
		ordered.retries = 0
	}
	r := newResult(req)
	switch {
	case order.Refusal != nil:
		r = e.conclude(r.fail(order.Refusal))
	case order.PassOver:
		r.values = value.DictOf("changed", false, "skipped", true)
	default:
		r = e.runRequest(ctx, &ordered)
	}
	if values := e.oversight.After(r.forOversight()); values != nil && ctx.Err() == nil {
		r = newResult(req)
		r.values = values
		e.conclude(r) // For its handlers. Whatever it says of a keyword, the real run will say too.
	}
	return r
}
