package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
)

// gatherFacts runs each of the facts_modules, whatever comes of the others, and merges what they find.
func gatherFacts(ctx context.Context, t *Task) (*value.Dict, error) {
	names, err := t.factsModules()
	if err != nil {
		return nil, err
	}
	answers, err := t.gatherAll(ctx, names)
	if err != nil {
		return nil, err
	}
	all := value.DictOf("ansible_facts", value.NewDict(0))
	failures, skips := value.NewDict(0), value.NewDict(0)
	for i, name := range names {
		result := answers[i].values
		switch {
		case answers[i].endsTask():
			return result, answers[i].err
		case answers[i].err != nil || failed(result):
			failures.Set(name, result)
		case value.Truth(result.Value("skipped")):
			skips.Set(name, result)
		default:
			all = mergeFacts(all, value.DictOf("ansible_facts", result.Dict("ansible_facts").Clone()))
			t.passOnWarnings(result)
		}
	}
	all.Dict("ansible_facts").Set(vars.GatheredFact, true)
	if skips.Len() > 0 {
		all.Set("msg", "The following modules were skipped: "+joinKeys(skips)+".")
		all.Set("skipped_modules", skips)
	}
	if skips.Len() == len(names) {
		all.Set("skipped", true)
	}
	if failures.Len() > 0 {
		lines := []string{"The following modules failed to execute: " + joinKeys(failures) + "."}
		for name := range failures.All() {
			lines = append(lines, value.Str(name)+": "+value.Str(failures.Dict(value.Str(name)).Value("msg")))
		}
		all.Update(value.DictOf("failed", true, "failed_modules", failures, "msg", strings.Join(lines, "\n")))
	}
	return all, nil
}

// gathered is one facts module's answer.
type gathered struct {
	values *value.Dict
	err    error
}

// endsTask reports whether more has gone wrong than that the module has failed.
func (g gathered) endsTask() bool {
	_, onHost := errors.AsType[*remote.Error](g.err)
	return onHost || g.err != nil && g.values == nil
}

// gatherAll gives the modules' answers in the order of names.
func (t *Task) gatherAll(ctx context.Context, names []string) ([]gathered, error) {
	parallel, err := t.gathersInParallel(len(names))
	if err != nil {
		return nil, err
	}
	answers := make([]gathered, len(names))
	var together []func()
	for i, name := range names {
		action, err := t.resolve(name)
		if err != nil {
			return nil, err
		}
		work := func() { answers[i].values, answers[i].err = t.gatherWith(ctx, action, parallel) }
		if parallel && len(names) > 1 && action.ActionPlugin == nil {
			together = append(together, work)
			continue
		}
		work()
		if answers[i].endsTask() {
			return nil, answers[i].err
		}
	}
	if len(together) > 0 {
		t.Host.SideBySide(together)
	}
	return answers, nil
}

// gathersInParallel reads ansible_facts_parallel, or else the argument. The default is yes for several modules.
func (t *Task) gathersInParallel(modules int) (bool, error) {
	parallel, err := t.flag("parallel", modules > 1)
	k := vars.Keywords{Renderer: t.Vars}
	raw, _ := t.Scope.Explicit("ansible_facts_parallel")
	parallel = k.Bool(playbook.Setting{Value: raw, Pos: t.Pos}, parallel)
	return parallel, errors.Join(err, k.Err)
}

// factsModules reads ansible_facts_modules, or else the setting.
func (t *Task) factsModules() ([]string, error) {
	var names []string
	k := vars.Keywords{Renderer: t.Vars}
	raw, _ := t.Scope.Explicit("ansible_facts_modules")
	for _, item := range k.List(playbook.Setting{Value: raw, Pos: t.Pos}) {
		names = append(names, strings.Fields(strings.ReplaceAll(value.Str(item), ",", " "))...)
	}
	if len(names) == 0 {
		names = slices.Clone(t.Config.FactsModules)
	}
	const standard = "ansible.legacy.setup"
	smart := slices.Index(names, "smart")
	if smart >= 0 {
		names = slices.Delete(names, smart, smart+1)
	}
	rawOS, _ := t.Scope.Explicit("ansible_network_os")
	if system := k.Text(playbook.Setting{Value: rawOS, Pos: t.Pos}, ""); smart >= 0 && system != "" {
		// setup would describe the machine that stands in for the device.
		if slices.ContainsFunc(names, t.isStandardFacts) {
			t.Host.Warn("setup is among the facts modules of a network device, and will describe the machine that stands in for it")
		}
		if _, err := t.resolve(system + "_facts"); err == nil {
			names = append(names, system+"_facts")
		}
		if len(names) == 0 {
			return nil, diag.Errorf(t.Pos, "No fact modules available for the network OS %s", system).
				WithHint("install its collection, or set gather_facts: false")
		}
		return names, k.Err
	}
	if len(names) == 0 || smart >= 0 && !slices.ContainsFunc(names, t.isStandardFacts) {
		names = append(names, standard)
	}
	return names, k.Err
}

// isStandardFacts reports whether the module is the one that the play's gather_ keywords are for.
func (t *Task) isStandardFacts(name string) bool {
	action, err := t.resolve(name)
	return err == nil && action.Traits().GathersFacts
}

// gatherWith runs one facts module, with its own module_defaults under the task's arguments.
func (t *Task) gatherWith(ctx context.Context, action *playbook.Action, parallel bool) (*value.Dict, error) {
	step := t.without("parallel")
	if action.Traits() == t.Action.Traits() {
		return nil, t.Errorf("", "%s can't be one of its own facts_modules", action.Written)
	}
	var limit time.Duration
	var err error
	if !action.Traits().GathersFacts && action.Name != t.Name {
		step = step.without("gather_subset", "gather_timeout", "filter", "fact_path")
		limit, err = t.limitOfOthers(parallel)
	}
	if err != nil {
		return nil, err
	}
	if limit > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, limit, errGatherTimeout)
		defer cancel()
	}
	step, err = step.withDefaultsOf(action)
	if err != nil {
		return nil, err
	}
	result, err := Perform(ctx, step.as(action))
	if err != nil && errors.Is(context.Cause(ctx), errGatherTimeout) {
		return value.DictOf("failed", true, "msg", fmt.Sprintf("Timeout exceeded: it did not answer within gather_timeout, %s", limit)), nil
	}
	return result.Values, err
}

var errGatherTimeout = errors.New("gather_timeout has passed")

// limitOfOthers is how long a module that does not take gather_timeout may run, or 0.
// Ansible holds it to that only in parallel mode.
func (t *Task) limitOfOthers(parallel bool) (time.Duration, error) {
	seconds, err := t.number("gather_timeout", 0)
	if !parallel {
		seconds = 0
	}
	return time.Duration(seconds) * time.Second, err
}

func (t *Task) passOnWarnings(result *value.Dict) {
	warnings, _ := value.Sequence(result.Value("warnings"))
	for _, warning := range warnings {
		t.Host.Warn(value.Str(warning))
	}
}

// mergeFacts lays high over low. Dicts are merged, and a list gets high's items at its end, each once.
func mergeFacts(low, high *value.Dict) *value.Dict {
	if low.Len() == 0 {
		return high.Clone()
	}
	merged := low.Clone()
	for key, v := range high.All() {
		old, _ := merged.Lookup(key)
		oldDict, wasDict := old.(*value.Dict)
		newDict, isDict := v.(*value.Dict)
		oldItems, wasList := value.Sequence(old)
		newItems, isList := value.Sequence(v)
		switch {
		case wasDict && isDict:
			v = mergeFacts(oldDict, newDict)
		case wasList && isList:
			repeated := map[string]bool{}
			for _, item := range newItems {
				repeated[value.Repr(item)] = true
			}
			kept := slices.DeleteFunc(slices.Clone(oldItems), func(item value.Value) bool {
				return repeated[value.Repr(item)]
			})
			v = value.NewList(append(kept, newItems...)...)
		}
		merged.Set(key, v)
	}
	return merged
}

func joinKeys(d *value.Dict) string {
	var names []string
	for key := range d.All() {
		names = append(names, value.Str(key))
	}
	return strings.Join(names, ", ")
}
