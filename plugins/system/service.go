package system

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/plugins/facts"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

const initScripts = "/etc/init.d/"

func underSystemd() bool { return fileops.IsDir("/run/systemd/system") }

func planService(ctx context.Context, t *sdk.Task, a spec.Service) (sdk.Plan, error) {
	manager := strings.TrimPrefix(strings.TrimPrefix(a.Use, "ansible.builtin."), "ansible.legacy.")
	if manager == "auto" || manager == "service" {
		manager = detectServiceManager()
	}
	switch manager {
	case "systemd", "systemd_service":
		warnUnused(t, "systemd", "pattern", "runlevel", "sleep", "arguments", "args")
		return planSystemd(ctx, t, a.Systemd)
	case "sysvinit":
	default:
		return sdk.Plan{}, sdk.Decline("the native module manages systemd and SysV init, not " + manager)
	}
	if !installed(t, "update-rc.d") {
		return sdk.Plan{}, sdk.Decline("without systemd, the native module manages only Debian's SysV init")
	}
	if a.Masked != nil || a.DaemonReload || a.DaemonReexec || a.Force || a.NoBlock || a.Scope != "system" {
		return sdk.Plan{}, errors.New("masked, daemon_reload, daemon_reexec, force, no_block and scope need systemd, which this host is not running")
	}
	warnUnused(t, "SysV init", "runlevel")
	return planInitScript(ctx, t, a)
}

func detectServiceManager() string {
	if underSystemd() {
		return "systemd"
	}
	// A container's first process may be anything, and its init scripts still work.
	first := facts.ServiceManager()
	return pick(slices.Contains([]string{"openrc", "upstart", "launchd", "runit", "svc", "openwrt_init"}, first), first, "sysvinit")
}

func warnUnused(t *sdk.Task, manager string, parameters ...string) {
	for _, name := range parameters {
		if t.Args().Has(name) {
			t.Warn("%q has no meaning under %s", name, manager)
		}
	}
}

// missingService has Ansible's wording, which playbooks test for.
func missingService(name string) error {
	return sdk.Fail("Could not find the requested service " + name + ": host")
}

// verbFor says what brings a service to a state. It is empty if nothing need be done.
func verbFor(state string, running bool) string {
	switch {
	case state == "stopped":
		return pick(running, "stop", "")
	case !running:
		return "start"
	case state == "started":
		return ""
	}
	return strings.TrimSuffix(state, "ed")
}

func hasInitScript(name string) bool {
	return name != "" && !strings.Contains(name, "/") && fileops.Exists(initScripts+name)
}

func startsAtBoot(name string) bool {
	links, _ := filepath.Glob("/etc/rc[2-5S].d/S[0-9][0-9]*")
	return slices.ContainsFunc(links, func(link string) bool { return path.Base(link)[len("S00"):] == name })
}

func planInitScript(ctx context.Context, t *sdk.Task, a spec.Service) (sdk.Plan, error) {
	if err := checkName("name", a.Name); err != nil {
		return sdk.Plan{}, err
	}
	if a.State == "" && a.Enabled == nil {
		return sdk.Plan{}, errors.New("one of the following is required: state, enabled")
	}
	if !hasInitScript(a.Name) {
		return sdk.Plan{}, missingService(a.Name)
	}
	arguments, err := shlex.Split(a.Arguments)
	if err != nil {
		return sdk.Plan{}, fmt.Errorf("arguments: %w", err)
	}
	plan := sdk.Plan{Values: sdk.NewValues("name", a.Name)}
	if a.Enabled != nil {
		plan.Values.Set("enabled", *a.Enabled)
		if startsAtBoot(a.Name) != *a.Enabled {
			// A script has to have its links before they can be turned on or off.
			plan.Changes = append(plan.Changes, newTool(t, "update-rc.d", a.Name, "defaults").change(),
				newTool(t, "update-rc.d", a.Name, pick(*a.Enabled, "enable", "disable")).change())
		}
	}
	if a.State == "" {
		return plan, nil
	}
	plan.Values.Set("state", pick(a.State == "stopped", "stopped", "started"))
	running, err := scriptIsRunning(ctx, t, a.Name, a.Pattern)
	script := func(verb string) sdk.Change {
		return newTool(t, initScripts+a.Name, verb).add(arguments...).change()
	}
	switch verb := verbFor(a.State, running); {
	case verb == "restart" && a.Sleep > 0:
		plan.Changes = append(plan.Changes, script("stop"), pause(time.Duration(a.Sleep)*time.Second), script("start"))
	case verb != "":
		plan.Changes = append(plan.Changes, script(verb))
	}
	return plan, err
}

func pause(length time.Duration) sdk.Change {
	return sdk.Change{Apply: func(ctx context.Context) error {
		select {
		case <-time.After(length):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
}

func scriptIsRunning(ctx context.Context, t *sdk.Task, name, pattern string) (bool, error) {
	if pattern != "" {
		processes, err := newTool(t, "ps", "auxww").output(ctx)
		return strings.Contains(processes, pattern), err
	}
	exit, err := newTool(t, initScripts+name, "status").try(ctx)
	return exit.Code == 0 && !saysStopped(strings.ReplaceAll(strings.ToLower(string(exit.Stdout)), strings.ToLower(name), "")), err
}

// saysStopped reads the one line of a script that exits with 0 whatever the state.
func saysStopped(status string) bool {
	has := func(words string) bool { return strings.Contains(status, words) }
	return strings.Count(status, "\n") <= 1 &&
		(has("stop") || has("run") && has("not ") || has("dead ") || has("could not access pid file"))
}
