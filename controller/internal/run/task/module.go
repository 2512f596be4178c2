package task

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/plugins/spec"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Run runs a module where the task belongs. With the methods below, it makes an attempt an actions.Host.
func (a *attempt) Run(ctx context.Context, call remote.Call, args *value.Dict) (*value.Dict, error) {
	if a.async <= 0 {
		return a.Step(ctx, call, args)
	}
	dir, err := a.asyncDir()
	if err != nil {
		return nil, err
	}
	if a.poll <= 0 || dir != usualAsyncDir { // Nobody looks in the usual folder for a job that is waited for.
		call.AsyncDir = dir
	}
	call.Async = a.async
	started, err := a.call(ctx, call, args)
	if err != nil || a.poll <= 0 || !started.Has("ansible_job_id") {
		return started, err
	}
	return a.await(ctx, started.Value("ansible_job_id"))
}

const usualAsyncDir = "~/.ansible_async"

func (a *attempt) asyncDir() (string, error) {
	return a.Setting("ansible_async_dir", a.Config.AsyncDir)
}

// Step runs a module to its end, even if the task is a background job.
func (a *attempt) Step(ctx context.Context, call remote.Call, args *value.Dict) (*value.Dict, error) {
	call.Timeout = a.timeout
	return a.call(ctx, call, args)
}

// Setting renders a variable of the host where the task runs.
func (a *attempt) Setting(name, fallback string) (string, error) {
	route, err := a.findRoute(a.renderer.Context())
	if err != nil {
		return "", err
	}
	c := route.connection
	text := c.vars.Text(c.variable(name), fallback)
	return text, c.vars.Err
}

// await waits for a background job. The agent answers as soon as it ends, and ends it at its limit.
func (a *attempt) await(ctx context.Context, job value.Value) (*value.Dict, error) {
	status := func(ctx context.Context, key string, v value.Value) (*value.Dict, error) {
		return a.call(ctx, remote.Call{Module: spec.JobStatusModule}, value.DictOf("jid", job, key, v))
	}
	for {
		result, err := status(ctx, "wait", a.poll.Seconds())
		if ctx.Err() != nil {
			const patience = 10 * time.Second
			stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
			_, _ = status(stopping, "mode", "cancel") // The run is ending either way.
			cancel()
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		if a.reportPoll(job, result) {
			if _, err := status(ctx, "mode", "cleanup"); err != nil {
				a.Warn("the record of a finished job is left on the host: " + err.Error())
			}
			return result, nil
		}
	}
}

// reportPoll tells how a job stands, and returns whether it has ended.
func (a *attempt) reportPoll(job value.Value, status *value.Dict) (ended bool) {
	r := newResult(a.request)
	r.values = status
	ended = r.is("finished") || r.failed()
	polled := &eventsv1.Polled{Job: value.Str(job), Finished: ended, Failed: r.failed()}
	if a.Events.WantsDetail() {
		polled.Detail = resultDetail(r)
	}
	a.emit(&eventsv1.Event{Kind: &eventsv1.Event_Polled{Polled: polled}})
	return ended
}

func (a *attempt) call(ctx context.Context, call remote.Call, args *value.Dict) (*value.Dict, error) {
	route, err := a.findRoute(ctx)
	if err != nil {
		return nil, err
	}
	module, native := spec.Lookup(call.Module)
	if native && module.UsesShell && args.Value("executable") == nil {
		shell, err := a.Setting("ansible_shell_executable", a.Config.Executable)
		if err != nil {
			return nil, err
		}
		if shell != "/bin/sh" {
			args = args.Clone()
			args.Set("executable", shell)
		}
	}
	if native && module.ReadsJobs {
		if call.AsyncDir, err = a.asyncDir(); err != nil {
			return nil, err
		}
	}
	if call.Args, err = value.ToJSON(args); err != nil {
		return nil, err
	}
	watcher := a.newWatcher()
	call.User = route.user
	call.Env = append(slices.Clip(route.env), call.Env...)
	call.Watcher = watcher
	call.Become = route.become
	call.OpenFiles = route.openFiles
	call.OnDefaultUser = a.nameLoginUser(route)
	if !route.allowLockout {
		call.Origin = &a.Job
	}
	call.Check, call.Diff, call.NoLog = a.check, a.diff, a.noLog
	call.OutputUnused = a.task.Register == "" && a.task.Action.Kind == playbook.Native
	target := route.target
	target.ForJobs = call.Async > 0 || native && module.ReadsJobs
	a.DoneRendering()
	if a.delegate != nil || route.target.IsLocal() {
		limit := a.limits.get(callLimit(route.place()), maxDelegated)
		resume := a.yield()
		err := limit.Acquire(ctx, 1)
		resume()
		if err != nil {
			return nil, err
		}
		defer limit.Release(1)
	}
	a.sent.Store(true)
	a.Tails.Open(watcher.tail)
	defer a.Tails.Close(watcher.tail)
	reply, err := a.runRecorded(ctx, target, &call)
	if err != nil {
		return nil, err
	}
	a.user, a.trace = reply.User, reply.Trace
	return decode(reply)
}

// place names the machine that the route leads to.
func (r *route) place() string {
	if r.target.IsLocal() {
		return ""
	}
	return r.target.Name
}

func decode(reply *remote.Reply) (*value.Dict, error) {
	parsed, err := parseResult(reply.Result)
	if err != nil {
		return nil, fmt.Errorf("the module's result can't be read: %w", err)
	}
	if result, ok := parsed.(*value.Dict); ok && reply.HasOutput {
		result.Set("stdout", string(reply.Stdout))
		result.Set("stderr", string(reply.Stderr))
	}
	return asResult(parsed)
}

func asResult(parsed value.Value) (*value.Dict, error) {
	result, ok := parsed.(*value.Dict)
	if !ok {
		return nil, fmt.Errorf("the module's result is a %s, not a dict", value.TypeName(parsed))
	}
	// Only the controller can say that a host is unreachable.
	result.Delete("unreachable")
	addLines(result)
	return result, nil
}

// Reset drops the connection, if the task has used one.
func (a *attempt) Reset() {
	if a.route != nil {
		a.Fleet.Reset(a.route.target)
	}
}

// Local reports whether the task runs on the controller's own machine.
func (a *attempt) Local() bool {
	route, err := a.findRoute(a.renderer.Context())
	return err == nil && route.target.IsLocal()
}

// Warn passes on a warning, unless it could give away what no_log hides.
func (a *attempt) Warn(text string) { a.warn(a.noLog, text) }

func (e *execution) warn(noLog bool, text string) {
	if noLog {
		text = "a task with no_log gave a warning, which is hidden"
	}
	e.Events.Warn(diag.Pos{}, text)
}

// ResetConnection is `meta: reset_connection`.
func (r *Runner) ResetConnection(ctx context.Context, job Job) error {
	e := r.newExecution(job)
	if err := e.open(ctx); err != nil {
		return err
	}
	a := &attempt{execution: e, request: e.bareRequest()}
	_, err := a.findRoute(ctx)
	a.Reset()
	return err
}
