package task

import (
	"github.com/drover-project/drover/controller/internal/actions"
	"github.com/drover-project/drover/controller/internal/value"
	"github.com/drover-project/drover/controller/internal/vars"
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
	warnings, _ := value.Sequence(values.Value("warnings"))
	for _, warning := range warnings {
		a.Warn(value.Str(warning))
	}
	if facts := values.Dict("ansible_facts"); facts != nil && a.learned == (actions.Learned{}) && a.err == nil {
		a.learned.Facts = a.withoutRestricted(facts)
		values.Set("ansible_facts", a.learned.Facts)
	}
	if a.task.Register != "" {
		a.own.Set(a.task.Register, values)
	}
	if !a.delegatesFacts() {
		a.seeOwnFacts()
	}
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
			a.err = value.Errorf(conditions[0].Pos, "the failed_when condition holds%s", a.lastWords())
		}
		a.values.Update(value.DictOf("failed", holds, "failed_when_result", holds))
	}
	return nil
}

// keep adds what a successful attempt has learned, and whom it notifies, to the outcome.
func (a *attempt) keep() {
	if a.learned != (actions.Learned{}) {
		learned := Learned{Learned: a.learned}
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
