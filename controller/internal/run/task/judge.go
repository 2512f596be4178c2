package task

import (
	"cmp"
	"context"
	"fmt"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/plugins/spec"
)

// judge turns the reply to a request's nth try into a result. It reaches no host.
// A final result is one that neither failed_when nor until can undo.
func (e *execution) judge(ctx context.Context, req *request, rep reply, try int) (r *result, final bool) {
	_ = e.startRendering(ctx) // What has come back is reported even if the run has been cancelled.
	r = newResult(req)
	r.user = rep.user
	r.trace = rep.trace
	r.noLog = r.noLog || rep.NoLog
	if rep.Values == nil || ctx.Err() != nil && rep.err != nil {
		return r.fail(diag.At(req.task.Pos, rep.err)), true
	}
	r.values = rep.Values
	r.learned = rep.Learned
	r.show = rep.Show
	r.pos = cmp.Or(rep.Pos, r.pos)
	if r.values.Has("timedout") {
		return r.fail(diag.Errorf(req.task.Pos, "%s", value.Str(r.values.Value("msg")))), true
	}
	if rep.err != nil {
		r.fail(diag.At(req.task.Pos, rep.err))
		if r.unreachable() {
			return r, true
		}
	}
	r.complete(try)
	if req.task.Action.Kind != playbook.Engine { // The keys of what debug shows mean nothing.
		e.heedModule(r, cmp.Or(rep.args, req.args))
	}
	e.showToConditions(r)
	if err := e.applyConditions(r); err != nil {
		return r.fail(err), true
	}
	return r, false
}

// complete adds what every result has.
func (r *result) complete(try int) {
	if !r.values.Has("failed") {
		rc := r.values.Value("rc")
		r.values.Set("failed", rc != nil && value.Str(rc) != "0")
	}
	if !r.values.Has("changed") {
		r.values.Set("changed", false)
	}
	if r.retries > 0 {
		r.values.Set("attempts", try)
	}
}

// heedModule takes the warnings and facts out of the result of a module that got args.
func (e *execution) heedModule(r *result, args *value.Dict) {
	r.addException()
	warnings, _ := value.Sequence(r.values.Value("warnings"))
	for _, warning := range warnings {
		e.warn(r.noLog, value.Str(warning))
	}
	if facts := r.values.Dict("ansible_facts"); facts != nil && r.learned == (actions.Learned{}) && r.err == nil {
		r.learned.Facts = withoutRestricted(facts, func(text string) { e.warn(r.noLog, text) })
		r.values.Set("ansible_facts", r.learned.Facts)
	}
	// Ansible keeps this only in the items of a loop, where playbooks read it to tell them apart.
	if t := r.task; t.Loop != nil && t.Register != "" && t.Action.Kind == playbook.Native && !r.values.Has("invocation") {
		r.values.Set("invocation", value.DictOf("module_args", moduleArgs(t.Action.Spec, args)))
	}
}

// moduleArgs is the arguments as they were given, and under their main names too, without secrets.
func moduleArgs(module *spec.Module, args *value.Dict) *value.Dict {
	shown := value.NewDict(args.Len())
	for key, v := range args.All() {
		param, known := module.Param(value.Str(key))
		if param.Secret || param.Name == "content" {
			v = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
		}
		shown.Set(key, v)
		if known {
			shown.Set(param.Name, v)
		}
	}
	return shown
}

func (e *execution) delegatesFacts(req *request) bool {
	k := vars.Keywords{Renderer: e.renderer}
	return req.delegate != nil && k.Bool(req.task.DelegateFacts, false)
}

// showToConditions lets the task's conditions and later items see the result, and what it has set.
func (e *execution) showToConditions(r *result) {
	t := r.task
	if t.Register != "" {
		e.own.Set(t.Register, r.values)
	}
	if e.delegatesFacts(r.request) {
		return
	}
	e.own.Update(r.learned.Set)
	e.own.Update(r.learned.Included)
	if facts := r.learned.Facts; facts != nil && (t.Loop != nil || len(t.Until)+len(t.FailedWhen)+len(t.ChangedWhen) > 0) {
		known, _ := e.scope.Var("ansible_facts")
		named, _ := known.(*value.Dict)
		named = named.Clone()
		named.Update(vars.WithoutPrefix(facts))
		if e.Config.InjectFactsAsVars {
			e.own.Update(facts)
		}
		e.own.Set("ansible_facts", value.Freeze(named))
	}
}

// applyConditions applies changed_when and failed_when.
func (e *execution) applyConditions(r *result) error {
	if r.skipped() {
		return nil
	}
	if conditions := r.task.ChangedWhen; len(conditions) > 0 {
		_, holds, err := e.scope.All(e.renderer, conditions)
		if err != nil {
			r.values.Set("changed_when_result", err.Error())
			return err
		}
		r.values.Set("changed", holds)
	}
	conditions := r.task.FailedWhen
	if len(conditions) == 0 {
		return nil
	}
	_, holds, err := e.scope.All(e.renderer, conditions)
	if err != nil {
		r.values.Set("failed_when_result", err.Error())
		return err
	}
	if holds && !r.failed() {
		r.err = diag.Errorf(conditions[0].Pos, "the failed_when condition holds%s", r.messageSuffix())
	}
	r.values.Update(value.DictOf("failed", holds, "failed_when_result", holds))
	if !holds && r.values.Has("exception") {
		exception, _ := r.values.Delete("exception")
		r.values.Set("failed_when_suppressed_exception", exception)
	}
	return nil
}

// decideIgnored applies ignore_errors or ignore_unreachable to a failure.
func (e *execution) decideIgnored(r *result) *result {
	r.addException()
	if e.renderer == nil {
		return r
	}
	keyword := r.task.IgnoreErrors
	if r.unreachable() {
		keyword = r.task.IgnoreUnreachable
	}
	k := vars.Keywords{Renderer: e.renderer}
	r.ignored = k.Bool(keyword, false)
	if k.Err != nil {
		r.err = fmt.Errorf("%w, so this failure is not ignored: %s", k.Err, value.Str(r.values.Value("msg")))
	}
	return r
}
