package playbook

import (
	"errors"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/internal/diag"
)

var (
	strategies  = []string{"linear", "free", "host_pinned"}
	metaActions = []string{
		"clear_facts", "clear_host_errors", "end_batch", "end_host", "end_play", "end_role", "flush_handlers",
		"noop", "refresh_inventory", "reset_connection",
	}
)

// Refusal says why the play can't run, if its strategy is not one of Drover's.
func (p *Play) Refusal() error {
	name, literal := p.Strategy.Value.(string)
	if !literal || slices.Contains(strategies, shortName(name)) {
		return nil
	}
	return diag.Errorf(p.Strategy.Pos, "the strategy %s is not supported", name).WithHint("use linear, free or host_pinned")
}

// Preflight returns the refusals that a play is sure to meet if it has hosts.
// Tasks that may be skipped, or whose failure is provided for, are left to the run.
func (l *Loader) Preflight(p *Play, selection Tags) error {
	r := l.newReading()
	if err := p.Refusal(); err != nil {
		r.fail(err)
	}
	for t := range p.AllTasks() {
		tags, err := l.TagsOf(t)
		switch {
		case err != nil:
			r.fail(err)
		case !selection.Selects(tags):
		case t.Action.Is(Meta) && strings.HasPrefix(value.Str(t.Args.Value(RawParams)), "end_"):
			return r.err() // What follows may never be reached.
		case t.Refusal != nil && t.SureToCount():
			r.fail(t.Refusal)
		}
	}
	return r.err()
}

// SureToCount says that no condition or loop may skip the task, and nothing provides for its failure.
func (t *Task) SureToCount() bool {
	return !t.around.guarded && len(t.When) == 0 && len(t.FailedWhen) == 0 && t.Loop == nil && !value.Truth(t.IgnoreErrors.Value)
}

// refusalOf finds what Ansible too would object to only on reaching the task.
func refusalOf(t *Task) error {
	faults := slices.Concat(t.Action.UnknownParameters(certainArgs(t.Args)), badLiterals(t))
	if name, literal := t.Connection.Value.(string); literal && t.Action.Kind != Engine && !t.DelegateTo.IsSet() &&
		!config.SupportsConnection(name) {
		faults = append(faults, diag.Errorf(t.Connection.Pos, "the connection %s is not supported", name).
			WithHint("Drover reaches a host through its agent, or with the connections local, docker, podman, buildah and chroot"))
	}
	if t.debugger.IsSet() && t.debugger.Value != "never" {
		faults = append(faults, diag.Errorf(t.debugger.Pos, "the task debugger is not supported").WithHint("remove the debugger keyword"))
	}
	if what := fieldOf(t.Args, RawParams); t.Action.Is(Meta) && !value.IsRaw(what.Value) && !slices.Contains(metaActions, value.Str(what.Value)) {
		err := diag.Errorf(what.Pos, "meta can't do %s", describe(what.Value))
		err.Hint = diag.DidYouMean(value.Str(what.Value), metaActions)
		faults = append(faults, err)
	}
	if len(faults) == 1 {
		return faults[0]
	}
	return errors.Join(faults...)
}

func badLiterals(t *Task) []error {
	var faults []error
	for _, name := range [...]string{"any_errors_fatal", "become", "check_mode", "delegate_facts", "diff", "ignore_errors", "ignore_unreachable", "no_log", "run_once"} {
		s := t.single(name)
		if _, ok := value.Boolean(s.Value); !ok && s.IsSet() && !value.IsRaw(s.Value) {
			faults = append(faults, diag.Errorf(s.Pos, "%s must be true or false, not %s", name, describe(s.Value)).
				WithHint("put an expression between {{ and }}"))
		}
	}
	return faults
}

// UnknownParameters returns an error for each argument that the action has no parameter for.
func (a *Action) UnknownParameters(args *value.Dict) []error {
	if a.Spec == nil || a.Spec.Open || a.Traits().PassesOn {
		return nil
	}
	var faults []error
	for key := range args.All() {
		name := value.Str(key)
		if _, known := a.Spec.Param(name); known || name == RawParams {
			continue
		}
		var names []string
		for _, param := range a.Spec.Params() {
			names = append(append(names, param.Name), param.Aliases...)
		}
		at, _ := args.Where(key)
		err := diag.Errorf(at, "%s has no parameter %q", a.Written, name)
		if err.Hint = diag.DidYouMean(name, names); slices.Contains(taskKeywords, name) || slices.Contains(commonKeywords, name) {
			err.Hint = name + " is a keyword of the task, so indent it as far as " + a.Written
		} else if err.Hint == "" {
			err.Hint = "see drover doc " + a.Name
		}
		faults = append(faults, err)
	}
	return faults
}

func mayBeOmitted(v value.Value) bool {
	template, ok := v.(*value.Template)
	return ok && strings.Contains(template.Source, "omit")
}
