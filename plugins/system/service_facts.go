package system

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/plugins/sdk"
)

type serviceFact struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Status string `json:"status,omitzero"`
	Source string `json:"source"`
}

func runServiceFacts(ctx context.Context, t *sdk.Task, _ struct{}) (sdk.Result, error) {
	if manager := detectServiceManager(); manager != "systemd" && (manager != "sysvinit" || !installed(t, "update-rc.d")) {
		return sdk.Result{}, sdk.Decline("the native module knows only systemd and Debian's SysV init")
	}
	var scripts, units, files string
	var group errgroup.Group
	ask := func(into *string, argv ...string) {
		group.Go(func() (err error) {
			*into, err = newTool(t, argv...).output(ctx)
			return err
		})
	}
	if installed(t, "service") && installed(t, "update-rc.d") {
		ask(&scripts, "service", "--status-all")
	}
	if underSystemd() {
		ask(&units, "systemctl", "list-units", "--type=service", "--all", "--plain", "--full", "--no-legend")
		ask(&files, "systemctl", "list-unit-files", "--type=service", "--full", "--no-legend")
	}
	if err := group.Wait(); err != nil {
		return sdk.Result{}, err
	}
	services := map[string]*serviceFact{}
	for _, row := range rows(scripts, 4) { // [ + ]  name
		services[row[3]] = &serviceFact{Name: row[3], State: pick(row[1] == "+", "running", "stopped"), Source: "sysv"}
	}
	for _, row := range rows(units, 4) { // name, load, active, sub
		fact := &serviceFact{Name: row[0], State: pick(row[3] == "running", "running", "stopped"), Status: row[2], Source: "systemd"}
		if isFault(row[1]) {
			fact.Status = row[1]
		}
		services[fact.Name] = fact
	}
	for _, row := range rows(files, 2) {
		if fact := services[row[0]]; fact == nil {
			services[row[0]] = &serviceFact{Name: row[0], State: "unknown", Status: row[1], Source: "systemd"}
		} else if !isFault(fact.Status) {
			fact.Status = row[1]
		}
	}
	if len(services) == 0 {
		return sdk.Result{Skipped: true, Values: sdk.NewValues("msg", "Found no services under systemd or SysV init.")}, nil
	}
	err := fillUnloadedStates(ctx, t, services)
	return sdk.Result{Values: sdk.NewValues("ansible_facts", sdk.NewValues("services", services))}, err
}

func isFault(status string) bool {
	return slices.Contains([]string{"not-found", "masked", "failed"}, status)
}

// fillUnloadedStates asks once about all the units that have a file but are not loaded under its name.
func fillUnloadedStates(ctx context.Context, t *sdk.Task, services map[string]*serviceFact) error {
	var names []string
	for name, fact := range services {
		if fact.State == "unknown" && !strings.HasSuffix(name, "@.service") {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil
	}
	exit, err := newTool(t, "systemctl", "is-active", "--").add(names...).try(ctx)
	if states := strings.Fields(string(exit.Stdout)); len(states) == len(names) {
		for i, name := range names {
			services[name].State = states[i]
		}
	}
	return err
}

// rows splits each line into words, and keeps those that have enough.
func rows(text string, width int) (table [][]string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) >= width {
			table = append(table, words)
		}
	}
	return table
}
