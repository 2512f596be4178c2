package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/ui/report"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func schedulesCommand() *cobra.Command {
	server := &serverFlag{}
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "schedules",
		Short:   "List a server's schedules, with their next and last runs",
		Example: "  drover schedules",
		Args:    cobra.NoArgs,
		RunE: server.call(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			schedules, err := c.Schedules(cmd.Context())
			if err != nil {
				return err
			} else if asJSON {
				return printJSONLines(schedules...)
			}
			return printSchedules(schedules)
		}),
	}
	server.addOrLocalhost(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return cmd
}

func printSchedules(schedules []*controllerv1.Schedule) error {
	rows := [][]string{{"SCHEDULE", "JOB", "CRON", "NEXT", "LAST", "LAST JOB"}}
	var skips []string
	for _, s := range schedules {
		job, last := s.GetSavedJob(), "-"
		if s.GetCheck() {
			job += " --check"
		}
		if s.GetLastJob() != nil {
			last = s.GetLastJob().GetId() + " " + jobState(s.GetLastJob())
		}
		rows = append(rows, []string{s.GetName(), job, s.GetCron() + " " + s.GetTimeZone(), localTime(s.GetNext()), localTime(s.GetLast()), last})
		if s.GetSkipped() != nil {
			skips = append(skips, fmt.Sprintf("%s was last skipped at %s: %s", s.GetName(), localTime(s.GetSkipped()), s.GetSkipCause()))
		}
	}
	if err := printTable(rows); err != nil {
		return err
	}
	for _, skip := range skips {
		fmt.Fprintln(stdout, report.Safe(skip))
	}
	return nil
}

func localTime(t *timestamppb.Timestamp) string {
	if t == nil {
		return "-"
	}
	return t.AsTime().Local().Format(timeLayout)
}
