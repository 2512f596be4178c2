package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// unit is a systemd unit as it was found, and what a task wants of it.
type unit struct {
	spec.Systemd
	task   *sdk.Task
	status sdk.Values
	// enablement is what is-enabled says. The status has it too, but systemd remembers that from its last reload.
	enablement sdk.Exit
}

func planSystemd(ctx context.Context, t *sdk.Task, a spec.Systemd) (sdk.Plan, error) {
	u := &unit{Systemd: a, task: t, status: sdk.Values{}}
	if err := u.check(); err != nil {
		return sdk.Plan{}, err
	}
	if a.DaemonReload {
		if err := u.refresh(ctx, "daemon-reload"); err != nil {
			return sdk.Plan{}, err
		}
	}
	if a.DaemonReexec {
		if err := u.refresh(ctx, "daemon-reexec"); err != nil {
			return sdk.Plan{}, err
		}
	}
	if a.Name == "" {
		return sdk.Plan{Values: sdk.NewValues("name", nil, "status", u.status)}, nil
	}
	if err := u.inspect(ctx); err != nil {
		return sdk.Plan{}, err
	}
	return u.plan()
}

func (u *unit) check() error {
	switch {
	case u.Name == "" && (u.State != "" || u.Enabled != nil || u.Masked != nil):
		return errors.New("state, enabled and masked need the name of a unit")
	case strings.ContainsAny(u.Name, "*?["):
		return fmt.Errorf("name must be one unit, not the pattern %q; use a loop", u.Name)
	}
	return nil
}

func (u *unit) systemctl(verb string) *tool {
	c := newTool(u.task, "systemctl").addIf(u.Scope != "system", "--"+u.Scope).addIf(u.NoBlock, "--no-block").addIf(u.Force, "--force").add(verb)
	if u.task.Getenv("XDG_RUNTIME_DIR") == "" && u.Scope == "user" {
		c.env = []string{"XDG_RUNTIME_DIR=/run/user/" + strconv.Itoa(os.Geteuid())}
	}
	return c
}

func (u *unit) do(verb string) *tool { return u.systemctl(verb).add("--", u.Name) }

func (u *unit) refresh(ctx context.Context, verb string) error {
	if u.task.CheckMode() {
		return nil
	}
	if err := u.task.BeginChange(); err != nil {
		return err
	}
	return u.systemctl(verb).run(ctx)
}

func (u *unit) inspect(ctx context.Context) error {
	var group errgroup.Group
	askEnablement := func() (err error) {
		u.enablement, err = u.do("is-enabled").try(ctx)
		return err
	}
	asked := u.Enabled != nil || u.Masked != nil
	link := ""
	if asked {
		link = u.enablingLink()
	}
	if asked && link == "" {
		group.Go(askEnablement)
	}
	shown, err := u.do("show").try(ctx)
	if err := errors.Join(err, group.Wait()); err != nil {
		return err
	}
	u.status = parseProperties(string(shown.Stdout))
	if link != "" && u.isStillEnabled(link) {
		u.enablement = sdk.Exit{Stdout: []byte("enabled")}
	} else if link != "" {
		if err := askEnablement(); err != nil {
			return err
		}
	}
	if u.status.Has("LoadState") || u.State == "" {
		return nil
	}
	// systemd is not running, or the unit is a template. Its files can be managed, but not its state.
	if err := shown.Err("systemctl show " + u.Name); err != nil {
		return err
	}
	u.task.Warn("systemd is offline here, as in a chroot, so the state of %s is left as it is", u.Name)
	if asked {
		return nil
	}
	return askEnablement()
}

// parseProperties reads the output of systemctl show, in which a command may span lines.
func parseProperties(text string) sdk.Values {
	properties := map[string]string{}
	open := ""
	for _, line := range splitLines(text) {
		name, value, found := strings.Cut(line, "=")
		if open != "" {
			name, value = open, properties[open]+"\n"+line
		} else if !found {
			continue
		}
		properties[name], open = strings.TrimSpace(value), ""
		if strings.HasPrefix(name, "Exec") && strings.HasPrefix(properties[name], "{") && !strings.HasSuffix(properties[name], "}") {
			open = name
		}
	}
	values := make(sdk.Values, 0, len(properties))
	for name, value := range properties {
		values = append(values, spec.Pair{Key: name, Value: value})
	}
	slices.SortFunc(values, func(a, b spec.Pair) int { return strings.Compare(a.Key, b.Key) })
	return values
}

func (u *unit) fileState() string { return strings.TrimSpace(string(u.enablement.Stdout)) }

func (u *unit) exists() bool {
	if loaded := u.status.Get("LoadState"); loaded != nil && loaded != "not-found" {
		return true
	}
	return u.fileState() != "" && u.fileState() != "not-found" || hasInitScript(strings.TrimSuffix(u.Name, ".service"))
}

func (u *unit) plan() (sdk.Plan, error) {
	plan := sdk.Plan{Values: sdk.NewValues("name", u.Name, "status", u.status)}
	act := func(verb string) { plan.Changes = append(plan.Changes, u.do(verb).change()) }
	if loaded := u.status.Get("LoadState"); u.status.Has("LoadError") && loaded != "masked" && loaded != "not-found" {
		return sdk.Plan{}, fmt.Errorf("systemd can't load %s: %s", u.Name, u.status.Get("LoadError"))
	}
	if (u.Enabled != nil || u.State != "") && !u.exists() {
		return sdk.Plan{}, missingService(u.Name)
	}
	masked := u.fileState() == "masked"
	if u.Masked != nil && *u.Masked != masked {
		act(pick(masked, "unmask", "mask"))
	}
	if u.Enabled != nil {
		enabled := u.enablement.Code == 0 && !slices.Contains([]string{"enabled-runtime", "indirect", "alias"}, u.fileState())
		// A masked unit counts as disabled, and what lies beneath a mask that comes off is not known.
		masking, unmasking := u.Masked != nil && *u.Masked, u.Masked != nil && !*u.Masked && masked
		if (enabled && !masking) != *u.Enabled || unmasking {
			act(pick(*u.Enabled, "enable", "disable"))
		}
		plan.Values.Set("enabled", *u.Enabled)
	}
	if u.State == "" {
		return plan, nil
	}
	plan.Values.Set("state", pick(u.State == "stopped", "stopped", "started"))
	if active := u.status.Get("ActiveState"); active != nil {
		running := active == "active" || active == "activating" || active == "reloading" || active == "deactivating" && u.State == "stopped"
		if verb := verbFor(u.State, running); verb != "" {
			act(verb)
		}
	}
	return plan, nil
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
