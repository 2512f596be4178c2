package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/ui/report"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func launchable(projects []*controllerv1.Project) (jobs []*controllerv1.SavedJob) {
	for _, project := range projects {
		jobs = append(jobs, project.GetJobs()...)
	}
	return slices.DeleteFunc(jobs, func(job *controllerv1.SavedJob) bool { return !job.GetMayLaunch() })
}

// inputRule is such as "(number, at least 1, default 2)".
func inputRule(in *controllerv1.Input) string {
	parts := []string{strings.ToLower(strings.TrimPrefix(in.GetType().String(), "INPUT_TYPE_"))}
	switch {
	case in.GetGroup() != "":
		parts[0] += " of " + in.GetGroup()
	case len(in.GetChoices()) > 0:
		parts[0] = strings.Join(in.GetChoices(), "|")
	case in.GetPattern() != "":
		parts[0] += " matching " + in.GetPattern()
	}
	if in.Min != nil {
		parts = append(parts, "at least "+saved.FormatNumber(in.GetMin()))
	}
	if in.Max != nil {
		parts = append(parts, "at most "+saved.FormatNumber(in.GetMax()))
	}
	if in.Default != nil {
		parts = append(parts, fmt.Sprintf("default %q", in.GetDefault()))
	} else if !in.GetRequired() {
		parts = append(parts, "optional")
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// list prints the saved jobs that the caller may launch.
func (l *launching) list(cmd *cobra.Command, c *client.Client, _ []string) error {
	projects, err := c.Projects(cmd.Context())
	if err != nil {
		return err
	}
	warnOfProblems(projects)
	jobs := launchable(projects)
	if l.display.output == "json" {
		return printJSONLines(jobs...)
	}
	if len(jobs) == 0 {
		return errors.New("there is no saved job that you may launch")
	}
	var lines []string
	for _, job := range jobs {
		heading := job.GetName()
		if job.GetApproval() {
			heading += " (needs approval)"
		}
		lines = append(lines, heading+"  "+job.GetDescription())
		for _, in := range job.GetInputs() {
			lines = append(lines, "    "+in.GetName()+" "+inputRule(in)+"  "+in.GetDescription())
		}
	}
	for _, line := range lines {
		fmt.Fprintln(stdout, report.Safe(strings.TrimRight(line, " \n")))
	}
	return nil
}
