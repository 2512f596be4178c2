package task

import (
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/plugins/spec"
)

// complete adds what every result has, and shows it to the task's own conditions.
func (a *attempt) complete(try int) {
	values := a.values
	if !values.Has("failed") {
		rc := values.Value("rc")
		values.Set("failed", rc != nil && value.Str(rc) != "0")
	}
	if !values.Has("changed") {
		values.Set("changed", false)
	}
	if try > 0 {
		values.Set("attempts", try)
	}
	if a.task.Action.Kind != playbook.Engine { // The keys of what debug shows mean nothing.
		a.heedModule()
	}
	if a.task.Register != "" {
		a.own.Set(a.task.Register, values)
	}
	if !a.delegatesFacts() {
		a.seeOwnFacts()
	}
}

// heedModule takes the warnings and facts out of a module's result.
func (a *attempt) heedModule() {
	warnings, _ := value.Sequence(a.values.Value("warnings"))
	for _, warning := range warnings {
		a.Warn(value.Str(warning))
	}
	if facts := a.values.Dict("ansible_facts"); facts != nil && a.learned == (actions.Learned{}) && a.err == nil {
		a.learned.Facts = a.withoutRestricted(facts)
		a.values.Set("ansible_facts", a.learned.Facts)
	}
	// Ansible keeps this only in the items of a loop, where playbooks read it to tell them apart.
	if a.task.Loop != nil && a.task.Register != "" && a.task.Action.Kind == playbook.Native && !a.values.Has("invocation") {
		a.values.Set("invocation", value.DictOf("module_args", moduleArgs(a.task.Action.Spec, a.args)))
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
		if shown.Set(key, v); known {
			shown.Set(param.Name, v)
		}
	}
	return shown
}

func (a *attempt) delegatesFacts() bool {
	k := vars.Keywords{Renderer: a.renderer}
	return a.delegate != nil && k.Bool(a.task.DelegateFacts, false)
}

// seeOwnFacts lets the task's conditions and later items see what it has set.
func (a *attempt) seeOwnFacts() {
	a.own.Update(a.learned.Set)
	a.own.Update(a.learned.Included)
	if facts := a.learned.Facts; facts != nil && (a.task.Loop != nil || len(a.task.Until)+len(a.task.FailedWhen)+len(a.task.ChangedWhen) > 0) {
		known, _ := a.scope.Var("ansible_facts")
		named, _ := known.(*value.Dict)
		named = named.Clone()
		named.Update(vars.WithoutPrefix(facts))
		if a.Config.InjectFactsAsVars {
			a.own.Update(facts)
		}
		a.own.Set("ansible_facts", value.Freeze(named))
	}
}

// judge applies changed_when and failed_when.
func (a *attempt) judge() error {
	if a.skipped() {
		return nil
	}
	if conditions := a.task.ChangedWhen; len(conditions) > 0 {
		_, holds, err := a.scope.All(a.renderer, conditions)
		if err != nil {
			a.values.Set("changed_when_result", err.Error())
			return err
		}
		a.values.Set("changed", holds)
	}
	if conditions := a.task.FailedWhen; len(conditions) > 0 {
		_, holds, err := a.scope.All(a.renderer, conditions)
		if err != nil {
			a.values.Set("failed_when_result", err.Error())
			return err
		}
		if holds && !a.failed() {
			a.err = diag.Errorf(conditions[0].Pos, "the failed_when condition holds%s", a.lastWords())
		}
		a.values.Update(value.DictOf("failed", holds, "failed_when_result", holds))
	}
	return nil
}

// keep adds what a successful attempt has learned, and whom it notifies, to the outcome.
func (a *attempt) keep() {
	if a.learned != (actions.Learned{}) {
		learned := Learned{Learned: a.learned, Authored: a.authored}
		if a.delegatesFacts() {
			learned.Delegate = a.delegate
		}
		a.outcome.Learned = append(a.outcome.Learned, learned)
	}
	k := vars.Keywords{Renderer: a.renderer}
	for _, name := range k.List(a.task.Notify) {
		a.outcome.Notify = append(a.outcome.Notify, value.Str(name))
	}
	if k.Err != nil {
		a.fail(k.Err)
	}
}
