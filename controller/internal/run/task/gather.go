package task

import (
	"context"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// gatherFacts is gather_facts, which runs each of the facts_modules and merges their results.
func (a *attempt) gatherFacts(ctx context.Context, t *actions.Task) (*value.Dict, error) {
	names, err := a.factsModules()
	if err != nil {
		return nil, err
	}
	var all *value.Dict
	for _, name := range names {
		step := *t
		step.Args = t.Args.Clone()
		if short := config.ShortName(name); short != "smart" && short != "setup" {
			if step.Action, err = a.Loader.Resolve(name, a.task.Collections); err != nil {
				return nil, err
			}
			step.Name, step.Args = step.Action.Name, value.NewDict(0) // The play's gather_ keywords are setup's.
		}
		result, err := a.performOne(ctx, &step)
		if err != nil || value.Truth(result.Value("failed")) {
			return result, err
		}
		if all == nil {
			all = result
		} else if !value.Truth(result.Value("skipped")) {
			all = source.Combine(all, result, true).Clone()
		}
	}
	if facts := all.Dict("ansible_facts"); facts != nil {
		facts = facts.Clone()
		facts.Set(vars.GatheredFact, true)
		all.Set("ansible_facts", facts)
	}
	return all, nil
}

func (a *attempt) factsModules() ([]string, error) {
	var names []string
	k := vars.Keywords{Renderer: a.renderer}
	raw, _ := a.scope.Explicit("ansible_facts_modules")
	for _, item := range k.List(playbook.Setting{Value: raw, Pos: a.task.Pos}) {
		names = append(names, strings.Fields(strings.ReplaceAll(value.Str(item), ",", " "))...)
	}
	if len(names) == 0 {
		names = a.Config.FactsModules
	}
	if len(names) == 0 {
		names = []string{"setup"}
	}
	return names, k.Err
}
