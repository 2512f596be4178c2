package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/controller/internal/server/api"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	timeLayout = "2006-01-02 15:04:05 MST"
	// maxJobsListed is the server's own limit. With their hosts, jobs come jobsPerPage at a time, to fit a message.
	maxJobsListed, jobsPerPage = 1000, 20

	jobStates    = "queued, running, succeeded, failed, cancelled or lost"
	hostOutcomes = "ok, changed, would_change, failed, unreachable, unfinished or not_reached"
)

func listJobsCommand(server *serverFlag) *cobra.Command {
	var state, outcome string
	var asJSON bool
	req := &controllerv1.ListJobsRequest{}
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the jobs that you may see, the newest first",
		Example: "  drover jobs list --host web1 --outcome failed",
		Args:    cobra.NoArgs,
		RunE: server.call(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			req.State = controllerv1.JobState(controllerv1.JobState_value["JOB_STATE_"+strings.ToUpper(state)])
			req.HostOutcome = controllerv1.HostOutcome(controllerv1.HostOutcome_value["HOST_OUTCOME_"+strings.ToUpper(outcome)])
			switch {
			case state != "" && req.GetState() == 0:
				return exitWith(exitUsage, fmt.Errorf("--state is %s, not %q", jobStates, state))
			case outcome != "" && req.GetHostOutcome() == 0:
				return exitWith(exitUsage, fmt.Errorf("--outcome is %s, not %q", hostOutcomes, outcome))
			case asJSON:
				return listJobsJSON(cmd.Context(), c, req)
			}
			listed, err := c.API.ListJobs(cmd.Context(), req)
			if err != nil {
				return err
			}
			rows := [][]string{{"ID", "STATE", "SUBMITTED", "TOOK", "CALLER", "HOSTS", "JOB"}}
			for _, job := range listed.GetJobs() {
				rows = append(rows, []string{job.GetId(), jobState(job), submitted(job), took(job), job.GetCaller(), hostTotals(job), jobTitle(job)})
			}
			return printTable(rows)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&state, "state", "", "only jobs in this `STATE`: "+jobStates)
	flags.StringVar(&req.Host, "host", "", "only jobs that reached the host of this `NAME`")
	flags.StringVar(&outcome, "outcome", "", "only jobs in which that host, or any, had this `OUTCOME`: "+hostOutcomes)
	flags.StringVar(&req.SavedJob, "saved-job", "", "only jobs of this `PROJECT/JOB`")
	flags.StringVar(&req.Search, "search", "", "only jobs with this `TEXT` in their title, id, caller or revision")
	flags.StringVar(&req.Before, "before", "", "only jobs older than the one with this `ID`")
	flags.Uint32VarP(&req.Limit, "limit", "n", 50, "list at most this `NUMBER`, up to 1000")
	flags.BoolVar(&asJSON, "json", false, "print each job's whole record, one JSON object a line")
	return cmd
}

func listJobsJSON(ctx context.Context, c *client.Client, req *controllerv1.ListJobsRequest) error {
	req.WithHosts = true
	for left := min(req.GetLimit(), maxJobsListed); ; {
		req.Limit = min(left, jobsPerPage)
		listed, err := c.API.ListJobs(ctx, req)
		if err != nil {
			return err
		}
		jobs := listed.GetJobs()
		if err := printJSONLines(jobs...); err != nil || len(jobs) < jobsPerPage || left <= jobsPerPage {
			return err
		}
		left -= jobsPerPage
		req.Before = jobs[len(jobs)-1].GetId()
	}
}

func jobTitle(job *controllerv1.Job) string { return job.GetKind() + " " + job.GetTitle() }

func jobState(job *controllerv1.Job) string {
	state := api.StateName(job.GetState())
	if job.GetPrompt() != nil && job.GetPrompt().GetTimeout() == nil {
		state += " (asking)"
	} else if job.GetWaitingForHosts() {
		state += " (waiting for hosts)"
	}
	return state
}

func submitted(job *controllerv1.Job) string {
	return job.GetCreated().AsTime().Local().Format(timeLayout)
}

func took(job *controllerv1.Job) string {
	if job.GetStarted() == nil {
		return "-"
	} else if job.GetEnded() == nil {
		return time.Since(job.GetStarted().AsTime()).Round(time.Second).String()
	}
	return job.GetEnded().AsTime().Sub(job.GetStarted().AsTime()).Round(10 * time.Millisecond).String()
}

// hostTotals is such as "2 failed, 2 changed, 8 not reached", with the worst first.
func hostTotals(job *controllerv1.Job) string {
	var parts []string
	add := func(hosts uint32, outcome string) {
		if hosts > 0 {
			parts = append(parts, fmt.Sprint(hosts, " ", outcome))
		}
	}
	totals := job.GetTotals()
	add(totals.GetFailed(), "failed")
	add(totals.GetUnreachable(), "unreachable")
	add(totals.GetUnfinished(), "unfinished")
	add(totals.GetChanged(), "changed")
	add(totals.GetWouldChange(), "would change")
	add(totals.GetOk(), "ok")
	add(totals.GetNotReached(), "not reached")
	switch {
	case job.GetMatchedNoHost():
		return "none matched"
	case job.GetPartial():
		parts = append(parts, "others hidden")
	case len(parts) == 0:
		return "-"
	}
	return strings.Join(parts, ", ")
}

func printJob(job *controllerv1.Job) error {
	var rows [][]string
	add := func(name string, texts ...string) {
		if text := strings.Join(texts, ", "); text != "" {
			rows = append(rows, []string{name + ":", text})
		}
	}
	request := job.GetRequest()
	add("id", job.GetId())
	add("job", jobTitle(job))
	add("playbooks", request.GetPlaybooks()...)
	add("arguments", request.GetArgs())
	add("inventory", request.GetInventory()...)
	add("limit", request.GetLimit())
	add("tags", request.GetTags()...)
	add("skip tags", request.GetSkipTags()...)
	add("start at", request.GetStartAtTask())
	add("extra vars", request.GetExtraVars()...)
	launched := job.GetSavedJob()
	for _, name := range slices.Sorted(maps.Keys(launched.GetInputs())) {
		add("input "+name, strconv.Quote(launched.GetInputs()[name]))
	}
	for _, name := range launched.GetSecretInputs() {
		add("input "+name, secret.Stars)
	}
	add("state", jobState(job))
	if job.ExitCode != nil {
		add("exit code", fmt.Sprint(job.GetExitCode()))
	}
	add("cause", job.GetCause())
	add("prompt", job.GetPrompt().GetText())
	add("caller", job.GetCaller())
	add("rule", job.GetRule())
	add("revision", job.GetRevision())
	add("submitted", submitted(job))
	add("took", took(job))
	add("hosts", hostTotals(job))
	add("link", job.GetUrl())
	if err := printTable(rows); err != nil || len(job.GetResults()) == 0 {
		return err
	}
	fmt.Fprintln(stdout)
	return printResults(job.GetResults())
}

func printResults(results []*controllerv1.HostResult) error {
	rows := [][]string{{"HOST", "OUTCOME", "OK", "CHANGED", "UNREACHABLE", "FAILED", "SKIPPED", "RESCUED", "IGNORED"}}
	for _, result := range results {
		row := []string{result.GetHost(), strings.ReplaceAll(api.OutcomeName(result.GetOutcome()), "_", " ")}
		c := result.GetCounts()
		for _, n := range []uint32{c.GetOk(), c.GetChanged(), c.GetUnreachable(), c.GetFailed(), c.GetSkipped(), c.GetRescued(), c.GetIgnored()} {
			if c == nil {
				row = append(row, "-")
			} else {
				row = append(row, fmt.Sprint(n))
			}
		}
		rows = append(rows, row)
	}
	return printTable(rows)
}
