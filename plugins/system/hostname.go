package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/plugins/facts"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

const (
	maxHostname = 64
	dnsPatience = 5 * time.Second
)

func planHostname(ctx context.Context, t *sdk.Task, a spec.Hostname) (sdk.Plan, error) {
	if err := checkName("name", a.Name); err != nil || len(a.Name) > maxHostname {
		return sdk.Plan{}, fmt.Errorf("%q can't be a host's name, which is one word of at most %d characters", a.Name, maxHostname)
	}
	if !slices.Contains([]string{"", "alpine", "debian", "systemd"}, a.Use) {
		return sdk.Plan{}, sdk.Decline("the native module has no use=" + a.Use)
	}
	file, err := readTable(ctx, t, "/etc/hostname", true)
	current, nameErr := os.Hostname()
	if err := errors.Join(err, nameErr); err != nil {
		return sdk.Plan{}, err
	}
	stored := strings.TrimSpace(strings.Join(slices.DeleteFunc(file.lines, isRemark), " "))
	plan := sdk.Plan{Values: sdk.NewValues("name", a.Name), After: func(ctx context.Context, values *sdk.Values) error {
		short, _, _ := strings.Cut(a.Name, ".")
		ctx, cancel := context.WithTimeout(ctx, dnsPatience)
		defer cancel()
		fqdn := facts.FQDN(ctx, pick(t.CheckMode(), current, a.Name))
		_, domain, _ := strings.Cut(fqdn, ".")
		values.Set("ansible_facts", sdk.NewValues("ansible_hostname", short, "ansible_nodename", a.Name, "ansible_fqdn", fqdn, "ansible_domain", domain))
		return nil
	}}
	if current == a.Name && stored == a.Name {
		return plan, nil
	}
	plan.Changes = []sdk.Change{{
		Diff: func() sdk.Diff {
			return sdk.Diff{Before: "hostname = " + pick(current == a.Name, stored, current) + "\n", After: "hostname = " + a.Name + "\n"}
		},
		Apply: func(ctx context.Context) error {
			if a.Use == "systemd" || a.Use != "alpine" && underSystemd() {
				return newTool(t, "hostnamectl", "--pretty", "--static", "--transient", "set-hostname", a.Name).run(ctx)
			}
			if err := newTool(t, "hostname", a.Name).run(ctx); err != nil {
				return err
			}
			// In a container, the file is a mount.
			inPlace, err := fileops.Resolve(ctx, t, spec.FileAttrs{UnsafeWrites: true})
			if err != nil {
				return err
			}
			return writeText(ctx, file.File, a.Name+"\n", fileops.Write{Attrs: inPlace})
		},
	}}
	return plan, nil
}
