package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func driftCommand() *cobra.Command {
	server := &serverFlag{}
	var asJSON, diffs bool
	req := &controllerv1.ListDriftRequest{}
	cmd := &cobra.Command{
		Use:   "drift [PROJECT/JOB]",
		Short: "List the hosts on which a server's scheduled checks have found drift",
		Long: `List the hosts that a scheduled check would change, and those that it could not check.
Drift is cleared when a later check finds the host converged, or a run of the job succeeds there.`,
		Example: `  drover drift
  drover drift shop/deploy --host web1 --diff`,
		Args: cobra.MaximumNArgs(1),
		RunE: server.call(func(cmd *cobra.Command, c *client.Client, args []string) error {
			req.SavedJob = strings.Join(args, "")
			hosts, err := c.Drift(cmd.Context(), req)
			if err == nil && len(hosts) == 0 {
				err = warnIfUnchecked(cmd.Context(), c, req)
			}
			if err != nil {
				return err
			} else if asJSON {
				return printJSONLines(hosts...)
			}
			if err := printDrift(hosts); err != nil || !diffs {
				return err
			}
			for _, host := range hosts {
				printDriftedTasks(host)
			}
			return nil
		}),
	}
	server.addOrLocalhost(cmd.Flags())
	cmd.Flags().StringVar(&req.Host, "host", "", "only the host of this `NAME`")
	cmd.Flags().BoolVar(&req.WithClean, "all", false, "list clean hosts too")
	cmd.Flags().BoolVarP(&diffs, "diff", "D", false, "show each task that would change a host, and how")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line, with the tasks and diffs")
	return cmd
}

// warnIfUnchecked keeps an empty list from passing for clean hosts.
func warnIfUnchecked(ctx context.Context, c *client.Client, req *controllerv1.ListDriftRequest) error {
	checked, err := c.Drift(ctx, &controllerv1.ListDriftRequest{SavedJob: req.GetSavedJob(), Host: req.GetHost(), WithClean: true})
	if err == nil && len(checked) == 0 {
		what := cmp.Or(req.GetHost(), "a host that you may see")
		warnOnStderr(fmt.Errorf("no check has told of %s; `drover schedules` says when checks run", what))
	}
	return err
}

func printDrift(hosts []*controllerv1.HostDrift) error {
	rows := [][]string{{"HOST", "SCHEDULE", "STATE", "SINCE", "CHECKED", "JOB", "DETAIL"}}
	for _, host := range hosts {
		state := strings.ToLower(strings.TrimPrefix(host.GetState().String(), "DRIFT_STATE_"))
		rows = append(rows, []string{
			host.GetHost(), host.GetSchedule(), state, localTime(host.GetSince()), localTime(host.GetChecked()), host.GetJobId(),
			cmp.Or(host.GetCause(), driftSummary(host)),
		})
	}
	return printTable(rows)
}

func driftSummary(host *controllerv1.HostDrift) string {
	tasks := host.GetTasks()
	changes := len(tasks) + int(host.GetMoreTasks())
	switch {
	case changes == 0:
		return "-"
	case len(tasks) == 0:
		return diag.Count(changes, "change")
	case changes == 1:
		return tasks[0].GetName()
	}
	return fmt.Sprintf("%s, and %d more", tasks[0].GetName(), changes-1)
}

func printDriftedTasks(host *controllerv1.HostDrift) {
	for _, task := range host.GetTasks() {
		heading := fmt.Sprintf("[%s] %s: %s", host.GetHost(), host.GetSchedule(), task.GetName())
		if task.Item != nil {
			heading += " (item=" + task.GetItem() + ")"
		}
		fmt.Fprintf(stdout, "\n%s\n", report.Safe(heading))
		for line := range strings.Lines(task.GetDiff()) {
			fmt.Fprintln(stdout, " ", report.Safe(strings.TrimSuffix(line, "\n")))
		}
		if task.GetDiffCut() {
			fmt.Fprintln(stdout, "  ... the job has the rest")
		}
	}
	if more := host.GetMoreTasks(); more > 0 {
		fmt.Fprintf(stdout, "\n[%s] %d more: see `drover jobs watch %s`\n", report.Safe(host.GetHost()), more, host.GetJobId())
	}
}
