package task

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// runRequest takes a prepared task, or item of a loop, to its result.
func (e *execution) runRequest(ctx context.Context, req *request) *result {
	if r := e.replay(ctx, req); r != nil {
		return r
	}
	switch action := req.task.Action; {
	case req.unmet != nil:
		return e.conclude(skipped(req, *req.unmet))
	case req.err != nil:
		return e.conclude(failed(req, req.err))
	case action.Is(playbook.IncludeTasks) || action.Is(playbook.IncludeRole):
		e.outcome.Includes = append(e.outcome.Includes, Include{Args: req.args})
		r := newResult(req)
		r.values = value.DictOf("changed", false, "include", req.args.Value("file"), "include_args", value.NewDict(0))
		return e.conclude(r)
	}
	done, err := e.awaitTurn(ctx, req)
	if err != nil {
		return e.conclude(failed(req, err))
	}
	defer done()
	return e.conclude(e.sendUntilSettled(ctx, req))
}

// sendUntilSettled sends and judges the request, as often as until and retries ask.
func (e *execution) sendUntilSettled(ctx context.Context, req *request) *result {
	a := &attempt{execution: e, request: req}
	for try := 1; ; try++ {
		rep := a.send(ctx)
		req.keepReply(rep, try)
		r, final := e.judge(ctx, req, rep, try)
		if final || req.retries == 0 {
			return r
		}
		settled, err := e.settled(r)
		switch {
		case err != nil:
			return r.fail(err)
		case settled:
			return r
		case try > req.retries:
			return r.outOfRetries()
		}
		req.step.settleAsUndone()
		e.emit(&eventsv1.Event{Kind: &eventsv1.Event_Retry{Retry: &eventsv1.Retry{
			Class: eventsv1.FailureClass_FAILURE_CLASS_FAILED, Attempt: uint32(try),
			RetriesLeft: uint32(req.retries - try + 1), Wait: durationpb.New(req.delay),
		}}})
		if err := e.Sleep(ctx, req.delay); err != nil {
			return r.fail(err)
		}
	}
}

func (e *execution) settled(r *result) (bool, error) {
	if len(r.task.Until) == 0 {
		return !r.failed(), nil
	}
	_, holds, err := e.scope.All(e.renderer, r.task.Until)
	return holds, err
}

// outOfRetries fails the result, unless failed_when has said that it is no failure.
func (r *result) outOfRetries() *result {
	r.gaveUp = true
	r.forgiven = len(r.task.FailedWhen) > 0 && !r.failed() && !r.skipped()
	r.values.Update(value.DictOf("attempts", r.retries, "failed", true))
	if r.err == nil && len(r.task.Until) > 0 {
		r.err = diag.Errorf(r.task.Until[0].Pos, "the until condition still does not hold after %d retries%s", r.retries, r.messageSuffix())
	}
	return r
}

// conclude adds what a successful item has learned, and whom it notifies, to the outcome.
// Of a failure it decides whether it is ignored.
func (e *execution) conclude(r *result) *result {
	r.addNotices(r.notices)
	r.addNotices(e.takeNotices())
	if r.failed() {
		return e.decideIgnored(r)
	}
	if r.skipped() {
		return r
	}
	if r.learned != (actions.Learned{}) {
		learned := Learned{Learned: r.learned, Authored: r.authored}
		if e.delegatesFacts(r.request) {
			learned.Delegate = r.delegate
		}
		e.outcome.Learned = append(e.outcome.Learned, learned)
	}
	k := vars.Keywords{Renderer: e.renderer}
	for _, name := range k.List(r.task.Notify) {
		e.outcome.Notify = append(e.outcome.Notify, value.Str(name))
	}
	if k.Err != nil {
		return e.decideIgnored(r.fail(k.Err))
	}
	return r
}
