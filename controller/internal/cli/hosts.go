package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust"
	"github.com/drover-project/drover/controller/internal/ui/report"
)

func hostsCommand() *cobra.Command {
	cmd := listHostsCommand("hosts [PATTERN]")
	cmd.Short = "List, renew and upgrade the fleet's agents"
	cmd.AddCommand(listHostsCommand("list [PATTERN]"), renewCommand(), upgradeCommand(), addHostCommand(), forgetHostCommand())
	return cmd
}

func listHostsCommand(use string) *cobra.Command {
	var f fleetFlags
	var server serverFlag
	var asJSON bool
	cmd := &cobra.Command{
		Use:   use,
		Short: "Show each host's reachability, agent version, round trip and certificate expiry",
		Long: `Show each host's reachability, agent version, round trip and certificate expiry.
The exit code is 4 if any of them can't run tasks.`,
		Example: `  drover hosts
  drover hosts -i inventory 'web*' --json`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, patterns []string) error {
			if server.address != "" && !cmd.Flags().Changed("inventory") && !cmd.Flags().Changed("limit") {
				return server.printHosts(cmd.Context(), patterns, asJSON)
			}
			r, err := f.matching(cmd.Context(), patterns)
			if err != nil {
				return err
			}
			defer r.Close()
			rows := []hostRow{}
			for _, finding := range r.Survey(cmd.Context()) {
				rows = append(rows, describeHost(finding))
			}
			if asJSON {
				err = printJSONValue(rows)
			} else {
				err = printHosts(rows)
			}
			if warning := r.Self().ExpiryWarning(time.Now()); warning != "" {
				warnOnStderr(errors.New(warning))
			}
			if err == nil && slices.ContainsFunc(rows, func(row hostRow) bool { return row.Class != "" }) {
				return exitWith(engine.ExitUnreachable, nil)
			}
			return err
		},
	}
	f.add(cmd.Flags())
	server.add(cmd.Flags(), "unless -i or -l is given, list the hosts as the server at this `ADDRESS` last found them (default $"+serverEnvVar+")")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printJSONValue(v any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// hostRow is one host in the table, and in the JSON.
type hostRow struct {
	Name      string       `json:"name"`
	Address   string       `json:"address"`
	Reachable bool         `json:"reachable"`
	Status    string       `json:"status"` // ok, degraded, expired, or unreachable.
	Version   string       `json:"version,omitempty"`
	Arch      string       `json:"arch,omitempty"`
	RoundTrip float64      `json:"round_trip_ms,omitempty"`
	Expires   time.Time    `json:"certificate_expires,omitzero"`
	Serial    string       `json:"certificate_serial,omitempty"`
	Warnings  []string     `json:"warnings,omitempty"`
	Class     remote.Class `json:"failure_class,omitempty"`
	Error     string       `json:"error,omitempty"`
	Hint      string       `json:"hint,omitempty"`
}

// tolerableSkew is well within the hour by which certificates are backdated.
const tolerableSkew = 5 * time.Minute

func describeHost(a trust.Finding) hostRow {
	if e := a.Err; e != nil {
		return hostRow{Name: a.Name, Address: a.At.Place(), Status: "unreachable", Class: e.Class, Error: e.Error(), Hint: e.Hint}
	}
	row := hostRow{
		Name: a.Name, Address: a.At.Place(),
		Reachable: true, Status: "ok", Version: a.Status.Version, Arch: a.Status.Arch,
		RoundTrip: float64(a.Status.RoundTrip.Microseconds()) / 1000, Expires: a.Peer.Expires(), Serial: a.Peer.Serial(),
	}
	warn := func(when bool, format string, args ...any) {
		if when {
			row.Warnings = append(row.Warnings, fmt.Sprintf(format, args...))
		}
	}
	if len(a.Status.Troubles) > 0 {
		row.Status = "degraded"
		row.Warnings = slices.Clone(a.Status.Troubles)
	}
	if now := time.Now(); now.After(row.Expires) {
		row.Status, row.Class = "expired", remote.Identity
		row.Error, row.Hint = "its certificate has expired, so it runs no tasks", "run `drover hosts renew`"
	} else if warning := a.Peer.ExpiryWarning(now); warning != "" {
		row.Warnings = append(row.Warnings, warning)
	}
	warn(a.MissedRevocation, "it has missed a revocation; run `drover revoke` with no names")
	warn(a.Status.Skew.Abs() > tolerableSkew, "its clock differs from this machine's by %v", a.Status.Skew.Round(time.Second))
	warn(a.Status.OnTrial, "this version is on trial, and has not been confirmed")
	warn(a.Status.RolledBack != "", "its last upgrade was rolled back, because %s", a.Status.RolledBack)
	return row
}

func printHosts(rows []hostRow) error {
	if len(rows) == 0 {
		_, err := fmt.Println("No hosts are enrolled. Enrol one with `drover issue NAME`, or give an inventory with -i.")
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tADDRESS\tSTATUS\tVERSION\tROUND TRIP\tCERTIFICATE EXPIRES")
	var notes strings.Builder
	for _, row := range rows {
		trip, expires := "-", "-"
		if row.Reachable {
			trip, expires = fmt.Sprintf("%.1f ms", row.RoundTrip), describeExpiry(row.Expires)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", cell(row.Name), cell(row.Address), row.Status, cell(row.Version), trip, expires)
		for _, warning := range row.Warnings {
			fmt.Fprintf(&notes, "%s: %s\n", cell(row.Name), cell(warning))
		}
		if row.Error != "" {
			fmt.Fprintf(&notes, "%s (%s): %s\n", cell(row.Name), row.Class, cell(row.Error))
		}
		if row.Hint != "" {
			fmt.Fprintf(&notes, "  %s\n", cell(row.Hint))
		}
	}
	if err := table.Flush(); err != nil || notes.Len() == 0 {
		return err
	}
	_, err := fmt.Print("\n", notes.String())
	return err
}

// cell keeps a host's text on one line and in one column.
func cell(text string) string {
	return cmp.Or(report.Safe(strings.Join(strings.Fields(text), " ")), "-")
}

func describeExpiry(t time.Time) string {
	left := time.Until(t)
	switch {
	case left < 0:
		return trust.Day(t) + " (expired)"
	case left < 48*time.Hour:
		return fmt.Sprintf("%s (in %v)", trust.Day(t), left.Round(time.Second))
	}
	return fmt.Sprintf("%s (in %.0f days)", trust.Day(t), left.Hours()/24)
}
