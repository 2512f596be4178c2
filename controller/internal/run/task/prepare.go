package task

import (
	"cmp"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
)

const (
	defaultRetries = 3
	defaultDelay   = 5 * time.Second
	maxTimeout     = 100_000_000 * time.Second
)

// request is what prepare makes of a task without a loop, or of one item of a loop: its
// keywords and arguments, rendered. Later steps don't change it.
type request struct {
	task *playbook.Task // The job's, with a templated action bound.
	step *step
	// unmet is the condition that skips the item, and err why it can't be sent. With either, the rest may be missing.
	unmet *playbook.Condition
	err   error
	// notices is what its templates have warned of.
	notices []value.Value

	args     *value.Dict
	authored []string   // Those of args that hold only what the user wrote.
	delegate *vars.Host // Or nil.

	noLog, check, diff   bool
	timeout, async, poll time.Duration
	retries              int
	delay                time.Duration
}

// due reports whether there is anything to send.
func (req *request) due() bool { return req.unmet == nil && req.err == nil }

// bareRequest is the request of a task of which only no_log has been rendered.
func (e *execution) bareRequest() *request {
	req := &request{task: e.Task, step: e.current, noLog: e.Task.NoLog.IsSet()}
	if e.renderer != nil {
		// A no_log that can't be rendered hides the result.
		k := vars.Keywords{Renderer: e.renderer}
		req.noLog = k.Bool(e.Task.NoLog, e.Config.NoLog) || k.Err != nil
		e.renderer.HideWarnings(req.noLog)
	}
	return req
}

// prepare renders all that comes before the action. It reaches no host.
func (e *execution) prepare() *request {
	e.keepNotices()
	req := e.bareRequest()
	defer func() { req.notices = e.takeNotices() }()
	unmet, holds, err := e.scope.All(e.renderer, e.Task.When)
	if err == nil && !holds {
		req.unmet = &unmet
		return req
	}
	if err == nil {
		e.glimpse.noteDue()
		err = e.renderKeywords(req)
	}
	if err == nil {
		req.args, req.authored, err = e.arguments(req.task)
	}
	if err == nil {
		err = e.keepAgent(req)
	}
	req.err = err
	return req
}

func (e *execution) renderKeywords(req *request) error {
	task, err := e.boundTask()
	if err != nil {
		return err
	}
	req.task = task
	req.delegate, err = e.delegateHost()
	if err != nil || task.Refusal != nil {
		return cmp.Or(err, task.Refusal)
	}
	k := vars.Keywords{Renderer: e.renderer}
	k.Bool(task.NoLog, false) // Only to report what is wrong with it.
	req.check = k.Bool(task.CheckMode, e.Check)
	req.diff = k.Bool(task.Diff, e.Config.Diff)
	req.timeout = k.Seconds(task.Timeout, e.Config.TaskTimeout)
	req.async = k.Seconds(task.Async, 0)
	req.poll = k.Seconds(task.Poll, e.Config.PollInterval)
	req.delay = k.Seconds(task.Delay, defaultDelay)
	if len(task.Until) > 0 {
		req.retries = defaultRetries
	}
	req.retries = max(0, k.Int(task.Retries, req.retries))
	switch {
	case req.timeout < 0 || req.timeout > maxTimeout:
		return diag.Errorf(cmp.Or(task.Timeout.Pos, task.Pos), "Timeout %d is invalid", int(req.timeout.Seconds())).
			WithHint("give up to %d seconds, or 0 for no limit", int(maxTimeout.Seconds()))
	case req.async > 0 && task.Action.Kind != playbook.Bridged && task.Action.Traits().Foreground:
		return diag.Errorf(task.Async.Pos, "%s can't run in the background", task.Action.Written).
			WithHint("remove async; timeout limits how long a task may take")
	}
	return k.Err
}

// boundTask is the job's task with the action that its template names, if it has one.
func (e *execution) boundTask() (*playbook.Task, error) {
	action := e.Task.Action
	if action.Kind != playbook.Templated {
		return e.Task, nil
	}
	k := vars.Keywords{Renderer: e.renderer}
	name := k.Text(playbook.Setting{Value: action.Template, Pos: e.Task.Pos}, "")
	if k.Err != nil {
		return nil, k.Err
	}
	return e.Loader.Bind(e.Task, name)
}
