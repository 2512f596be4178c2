package actions

import (
	"context"
	"slices"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// withDefaultsOf puts the module_defaults of another action under the task's arguments.
func (t *Task) withDefaultsOf(action *playbook.Action) (*Task, error) {
	k := vars.Keywords{Renderer: t.Vars}
	args := value.NewDict(t.Args.Len())
	for _, setting := range t.Written.DefaultsOf(action) {
		args.Update(k.Dict(setting))
	}
	args.Update(t.Args)
	return t.withArgs(args), k.Err
}

// managers is the modules to which a general one, such as package, may hand its task, and the fact that says which.
type managers struct {
	fact    string
	modules []string
}

var (
	packageManagers = managers{"pkg_mgr", []string{"apt", "dnf", "dnf5", "yum"}}
	serviceManagers = managers{"service_mgr", []string{"systemd", "sysvinit"}}
)

// withManagerDefaults adds the module_defaults of the host's own manager. The host is
// asked which that is only if one of them has any.
func (t *Task) withManagerDefaults(ctx context.Context, m managers) (*Task, error) {
	if !t.Written.HasDefaults() {
		return t, nil
	}
	withDefaults := map[string]*playbook.Action{}
	for _, name := range m.modules {
		action, err := t.resolve("ansible.legacy." + name)
		if err == nil && len(t.Written.DefaultsOf(action)) > 0 {
			withDefaults[name] = action
		}
	}
	if len(withDefaults) == 0 {
		return t, nil
	}
	name, err := t.manager(ctx, m.fact)
	if action := withDefaults[config.ShortName(name)]; action != nil {
		return t.withDefaultsOf(action)
	}
	return t, err
}

// manager is what the argument use names, or else the fact of the host where the task runs.
func (t *Task) manager(ctx context.Context, fact string) (string, error) {
	if use := t.text("use"); !slices.Contains([]string{"", "auto"}, use) {
		return use, nil
	}
	raw, _ := t.Scope.Var("ansible_facts")
	if known, _ := raw.(*value.Dict); known.Has(fact) && t.Delegate == "" {
		return value.Str(known.Value(fact)), nil
	}
	gathered, err := t.Host.Step(ctx, remote.Call{Module: "setup"}, value.DictOf("gather_subset", "!all,!min,"+fact))
	if err == nil && failed(gathered) {
		err = t.Errorf("use", "find the host's %s: %s", fact, value.Str(gathered.Value("msg")))
	}
	return value.Str(gathered.Dict("ansible_facts").Value("ansible_" + fact)), err
}

func serviceAction(ctx context.Context, t *Task) (*value.Dict, error) {
	t, err := t.withManagerDefaults(ctx, serviceManagers)
	if err != nil {
		return nil, err
	}
	return t.send(ctx, nil)
}
