package task

import (
	"errors"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/internal/diag"
)

// result is what judge makes of a reply: how a task, or one item of its loop, has ended.
type result struct {
	*request
	values  *value.Dict
	err     error // Why it failed, if that is more than the values say.
	learned actions.Learned
	pos     diag.Pos

	user, trace string
	// noLog is the request's, or set by the action.
	noLog, show bool
	// looped marks the sum of a loop's items.
	looped   bool
	itemKeys []string
	// gaveUp says that the retries have run out.
	gaveUp bool
	// forgiven says that failed_when overrules a failed that was set after it.
	forgiven           bool
	ignored, cancelled bool
}

func newResult(req *request) *result {
	return &result{request: req, pos: req.task.Pos, noLog: req.noLog}
}

func skipped(req *request, unmet playbook.Condition) *result {
	r := newResult(req)
	r.values = value.DictOf("changed", false, "skipped", true, "skip_reason", "Conditional result was False", "false_condition", unmet.Value)
	return r
}

func failed(req *request, err error) *result { return newResult(req).fail(err) }

// fail makes err the result's failure, keeping any values that it has.
func (r *result) fail(err error) *result {
	if r.values == nil {
		r.values = value.DictOf("changed", false)
	}
	r.err = err
	r.forgiven = false
	r.values.Set("msg", err.Error())
	if onHost, ok := errors.AsType[*remote.Error](err); ok && onHost.Class != remote.Failed {
		r.values.Set("unreachable", true)
		if placed, ok := errors.AsType[*diag.Error](err); ok { // The fault is not the task's, so its place says nothing.
			r.values.Set("msg", placed.Err.Error())
		}
	} else {
		r.values.Set("failed", true)
	}
	return r
}

func (r *result) is(key string) bool { return value.Truth(r.values.Value(key)) }
func (r *result) changed() bool      { return r.is("changed") }
func (r *result) skipped() bool      { return r.is("skipped") }
func (r *result) unreachable() bool  { return r.is("unreachable") }
func (r *result) failed() bool       { return r.is("failed") && !r.forgiven || r.unreachable() }

// isAuthored reports whether the values are those of set_fact or include_vars, which only pass on what they read.
func (r *result) isAuthored() bool {
	return r.task.Action.Kind == playbook.Engine && !r.failed() && (r.learned.Set != nil || r.learned.Included != nil)
}

// messageSuffix is the module's message, ready to be put after a message of the engine's.
func (r *result) messageSuffix() string {
	if msg := r.values.Value("msg"); value.Truth(msg) {
		return ": " + value.Str(msg)
	}
	return ""
}

// addException gives a failure the key that playbooks test for. It holds a traceback only if a plugin gave one.
func (r *result) addException() {
	if r.is("failed") && !r.values.Has("exception") {
		r.values.Set("exception", "(traceback unavailable)")
	}
}
