package task

import (
	"context"
	"errors"
	"io/fs"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/journal"
)

// replay gives the result of a request that an earlier process has finished. It reaches no host.
// It returns nil if the request is to take its usual course.
func (e *execution) replay(ctx context.Context, req *request) *result {
	s := req.step
	if s.Step == nil {
		return nil
	}
	r := newResult(req)
	switch past := s.Past; {
	case past != nil && past.Assumed: // It counts as a change, so that its handlers run.
		r.values = value.DictOf("changed", true, "failed", false, "msg", "the outcome was unknown, and the task was taken as done")
	case past != nil && past.Reply != "":
		r = e.judgeAgain(ctx, req, past)
	case past == nil && !e.whole.Replayed() || !req.due() || !req.reachesOut():
		return nil
	default: // The task has changed, and the journal will say so.
		r.values = value.DictOf("changed", false, "skipped", true)
	}
	return e.conclude(r)
}

func (e *execution) judgeAgain(ctx context.Context, req *request, past *journal.Record) *result {
	a := &attempt{execution: e, request: req}
	if req.due() {
		a.renderAgain(ctx, past)
	}
	kept := journal.Decode(past.Reply).(value.Tuple)
	values, args, message, class, noLog := kept[0], kept[1], kept[2], kept[3], kept[4]
	rep := reply{Result: actions.Result{NoLog: noLog == true}}
	rep.Values, _ = values.(*value.Dict)
	unfoldLines(rep.Values)
	rep.args, _ = args.(*value.Dict)
	if message != nil {
		rep.err = errors.New(value.Str(message))
	}
	if class != nil {
		rep.err = &remote.Error{Host: e.Host.Name, Class: remote.Class(value.Str(class)), Err: rep.err}
	}
	if req.task.Action.ActionPlugin != nil && rep.err == nil {
		rep.err = a.actionTask().ChangeInventory(rep.Values)
	}
	r, _ := e.judge(ctx, req, rep, past.Tries)
	if past.GaveUp {
		return r.outOfRetries()
	}
	return r
}

// renderAgain works out the environment and the files that the request would send now.
func (a *attempt) renderAgain(ctx context.Context, past *journal.Record) {
	if past.Environment != "" || a.task.Action.Kind != playbook.Engine && a.task.Action.ActionPlugin == nil && !past.Failed() {
		env, _ := a.environment() // An error leaves none, which is a difference.
		a.step.noteEnvironment(env)
	}
	half, found := actions.Find(a.task.Action.Name)
	if past.Content == "" || !found {
		a.step.Content = past.Content
		return
	}
	host := &standIn{attempt: a}
	t := a.actionTask()
	t.Host = host
	_, err := half(ctx, t)
	_, missing := errors.AsType[*source.NotFoundError](err)
	a.step.Content = host.content
	if missing || errors.Is(err, fs.ErrNotExist) { // A later task may have removed it.
		a.step.Content = past.Content
	}
}

var errNotSent = errors.New("a replayed task sends nothing")

// standIn is a host that notes the content of the first call, and refuses every call.
type standIn struct {
	*attempt
	content string
}

func (h *standIn) Run(_ context.Context, call remote.Call, _ *value.Dict) (*value.Dict, error) {
	if h.content == "" {
		h.content = contentDigest(call.Sources)
	}
	return nil, errNotSent
}

func (h *standIn) Step(ctx context.Context, call remote.Call, args *value.Dict) (*value.Dict, error) {
	return h.Run(ctx, call, args)
}
