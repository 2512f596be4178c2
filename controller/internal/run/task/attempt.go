package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const (
	defaultRetries = 3
	defaultDelay   = 5 * time.Second
)

// attempt is a task without a loop, or one item of a loop, with its keywords rendered.
type attempt struct {
	*execution
	task               *playbook.Task // The job's, with a templated action bound.
	noLog, check, diff bool
	timeout            time.Duration
	delegate           *vars.Host
	route              *route
	args               *value.Dict
	authored           []string // The arguments of set_fact that hold only what the user wrote.
	// early is set if the module has already run, together with other items.
	early *earlyResult

	values  *value.Dict
	err     error // Why it failed, if that is more than the values say.
	learned actions.Learned
	pos     diag.Pos
	user    string
	trace   string

	show, looped, ignored, cancelled bool
}

func (e *execution) newAttempt() *attempt {
	a := &attempt{execution: e, task: e.Task, pos: e.Task.Pos, noLog: e.Task.NoLog.IsSet()}
	if e.renderer != nil {
		// A no_log that can't be rendered hides the result.
		k := vars.Keywords{Renderer: e.renderer}
		a.noLog = k.Bool(e.Task.NoLog, e.Config.NoLog) || k.Err != nil
		e.renderer.HideWarnings(a.noLog)
	}
	return a
}

func (e *execution) runItem(ctx context.Context) *attempt { return e.begin().finish(ctx) }

// begin renders all that comes before the action. If that settles the attempt, it has values.
func (e *execution) begin() *attempt {
	a := e.newAttempt()
	unmet, holds, err := e.scope.All(e.renderer, e.Task.When)
	if err == nil && !holds {
		return a.skip(unmet)
	}
	if err == nil {
		err = a.prepare()
	}
	if err == nil {
		a.args, err = a.arguments()
	}
	if err != nil {
		return a.fail(err)
	}
	return a
}

func (a *attempt) finish(ctx context.Context) *attempt {
	if a.values != nil {
		return a
	}
	if err := a.run(ctx, a.args); err != nil {
		return a.fail(err)
	}
	if a.failed() {
		a.decideIgnored()
	} else if !a.skipped() {
		a.keep()
	}
	return a
}

func (a *attempt) skip(unmet playbook.Condition) *attempt {
	a.values = value.DictOf("changed", false, "skipped", true, "skip_reason", "Conditional result was False", "false_condition", unmet.Value)
	return a
}

// fail makes err the attempt's failure, keeping any values that it has.
func (a *attempt) fail(err error) *attempt {
	if a.values == nil {
		a.values = value.DictOf("changed", false)
	}
	a.err = err
	a.values.Set("msg", err.Error())
	if onHost, ok := errors.AsType[*remote.Error](err); ok && onHost.Class != remote.Failed {
		a.values.Set("unreachable", true)
	} else {
		a.values.Set("failed", true)
	}
	a.decideIgnored()
	return a
}

func (a *attempt) decideIgnored() {
	if a.renderer == nil {
		return
	}
	k, keyword := vars.Keywords{Renderer: a.renderer}, a.task.IgnoreErrors
	if a.unreachable() {
		keyword = a.task.IgnoreUnreachable
	}
	if a.ignored = k.Bool(keyword, false); k.Err != nil {
		a.err = fmt.Errorf("%w, so this failure is not ignored: %s", k.Err, value.Str(a.values.Value("msg")))
	}
}

func (a *attempt) is(key string) bool { return value.Truth(a.values.Value(key)) }
func (a *attempt) changed() bool      { return a.is("changed") }
func (a *attempt) skipped() bool      { return a.is("skipped") }
func (a *attempt) unreachable() bool  { return a.is("unreachable") }
func (a *attempt) failed() bool       { return a.is("failed") || a.unreachable() }

// run leaves the result in a.values. Its error is one that neither failed_when nor until can undo.
func (a *attempt) run(ctx context.Context, args *value.Dict) error {
	if a.task.Action.Is(playbook.IncludeTasks) || a.task.Action.Is(playbook.IncludeRole) {
		a.outcome.Includes = append(a.outcome.Includes, Include{Args: value.Freeze(args)})
		a.values = value.DictOf("changed", false, "include", args.Value("file"), "include_args", value.NewDict(0))
		return nil
	}
	k := vars.Keywords{Renderer: a.renderer}
	retries := 0
	if len(a.task.Until) > 0 {
		retries = defaultRetries
	}
	retries, delay := max(0, k.Int(a.task.Retries, retries)), k.Seconds(a.task.Delay, defaultDelay)
	if k.Err != nil {
		return k.Err
	}
	if retries == 0 {
		return a.once(ctx, args, 0)
	}
	for try := 1; ; try++ {
		if err := a.once(ctx, args.Clone(), try); err != nil {
			return err
		}
		if done, err := a.settled(); done || err != nil {
			return err
		}
		if try > retries {
			a.values.Update(value.DictOf("attempts", retries, "failed", true))
			if a.err == nil && len(a.task.Until) > 0 {
				a.err = diag.Errorf(a.task.Until[0].Pos, "the until condition still does not hold after %d retries%s", retries, a.lastWords())
			}
			return nil
		}
		a.send(&eventsv1.Event{Kind: &eventsv1.Event_Retry{Retry: &eventsv1.Retry{
			Class: eventsv1.FailureClass_FAILURE_CLASS_FAILED, Attempt: uint32(try),
			RetriesLeft: uint32(retries - try + 1), Wait: durationpb.New(delay),
		}}})
		if err := a.Sleep(ctx, delay); err != nil {
			return err
		}
	}
}

func (a *attempt) lastWords() string {
	if msg := a.values.Value("msg"); value.Truth(msg) {
		return ": " + value.Str(msg)
	}
	return ""
}

func (a *attempt) settled() (bool, error) {
	if len(a.task.Until) == 0 {
		return !a.failed(), nil
	}
	_, holds, err := a.scope.All(a.renderer, a.task.Until)
	return holds, err
}

func (a *attempt) prepare() (err error) {
	k := vars.Keywords{Renderer: a.renderer}
	if action := a.task.Action; action.Kind == playbook.Templated {
		if name := k.Text(playbook.Setting{Value: action.Template, Pos: a.task.Pos}, ""); k.Err == nil {
			bound, err := a.Loader.Bind(a.task, name)
			if err != nil {
				return err
			}
			a.task = bound
		}
	}
	k.Bool(a.task.NoLog, false) // Only to report what is wrong with it.
	a.check, a.diff = k.Bool(a.task.CheckMode, a.Check), k.Bool(a.task.Diff, a.Config.Diff)
	a.timeout = k.Seconds(a.task.Timeout, a.Config.TaskTimeout)
	if a.delegate, err = a.delegateHost(); err != nil || a.task.Refusal != nil {
		return cmp.Or(err, a.task.Refusal)
	}
	if k.Seconds(a.task.Async, 0) > 0 && !actions.RunsInBackground(a.task.Action) {
		return diag.Errorf(a.task.Async.Pos, "%s can't run in the background", a.task.Action.Written).WithHint("remove async; timeout limits how long a task may take")
	}
	return k.Err
}

func (a *attempt) actionTask(args *value.Dict) *actions.Task {
	t := &actions.Task{
		Name: a.task.Action.Name, Action: a.task.Action, Pos: a.task.Pos, Args: args, Hostname: a.Host.Name, Check: a.check, Diff: a.diff,
		SearchPath: a.task.SearchPath, Vars: a.renderer, Scope: a.scope, Host: a, Shared: a.Shared,
		Written: a.task, NoLog: a.noLog,
	}
	if a.delegate != nil {
		t.Delegate = a.delegate.Name
		own := *a
		own.delegate, own.route = nil, nil
		t.Own = &own
	}
	return t
}

// once runs the action a single time, and judges its result. try is 0 if there are no retries.
func (a *attempt) once(ctx context.Context, args *value.Dict, try int) error {
	t := a.actionTask(args)
	a.values, a.err = nil, nil
	values, err := a.perform(ctx, t)
	a.noLog = a.noLog || t.NoLog
	if values == nil || ctx.Err() != nil && err != nil {
		return diag.At(a.task.Pos, err)
	}
	a.values, a.learned, a.show, a.pos = values, t.Learned, t.Show, t.Pos
	if values.Has("timedout") {
		return diag.Errorf(a.task.Pos, "%s", value.Str(values.Value("msg")))
	}
	if err != nil {
		if a.fail(diag.At(a.task.Pos, err)); a.unreachable() {
			return err
		}
	}
	a.complete(try)
	return a.judge()
}

// performOnce runs the action's controller half or, if it has none, its module.
func (a *attempt) performOnce(ctx context.Context, t *actions.Task) (*value.Dict, error) {
	if a.early != nil {
		return a.early.values, a.early.err
	}
	if t.Action.Kind == playbook.Native && strings.HasSuffix(t.Action.FQCN, ".gather_facts") {
		return a.gatherFacts(ctx, t)
	}
	return a.performOne(ctx, t)
}

func (a *attempt) performOne(ctx context.Context, t *actions.Task) (*value.Dict, error) {
	t.Action = a.Loader.For(t.Action, t.Args)
	kind := t.Action.Kind
	action, found := actions.Find(t.Name)
	if kind == playbook.Bridged {
		action = a.Bridged
	} else if !found || kind != playbook.Engine && kind != playbook.Native {
		return a.Run(ctx, remote.Call{Module: t.Name}, t.Args)
	}
	if a.timeout == 0 {
		return action(ctx, t)
	}
	// The agent times modules. This is for the rest, such as a pause, and leaves the agent time to report first.
	const grace = 500 * time.Millisecond
	limited, cancel := context.WithTimeout(ctx, a.timeout+grace)
	defer cancel()
	values, err := action(limited, t)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		seconds := int(a.timeout.Seconds())
		return value.DictOf("changed", false, "timedout", value.DictOf("period", seconds), "msg", fmt.Sprintf("Timed out after %d second(s).", seconds)), nil
	}
	return values, err
}
