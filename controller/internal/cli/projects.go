package cli

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/server/projects"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func projectsCommand() *cobra.Command {
	server := &serverFlag{}
	var asJSON bool
	list := server.call(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		listed, err := c.Projects(cmd.Context())
		if err != nil {
			return err
		}
		warnOfProblems(listed)
		return printProjects(asJSON, listed...)
	})
	cmd := &cobra.Command{
		Use:     "projects",
		Short:   "List and sync the git repositories that a server follows",
		Example: "  drover projects\n  drover projects sync shop",
		Args:    cobra.NoArgs,
		RunE:    list,
	}
	server.addOrLocalhost(cmd.PersistentFlags())
	cmd.PersistentFlags().BoolVar(&asJSON, "json", false, "print each project with its saved jobs, one JSON object a line")
	cmd.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the projects that you may see, with the commit at which their jobs run",
		Example: "  drover projects list --json",
		Args:    cobra.NoArgs,
		RunE:    list,
	}, &cobra.Command{
		Use:     "sync PROJECT",
		Short:   "Fetch a project and install its requirements anew, and fail if that gives no good commit",
		Example: "  drover projects sync shop",
		Args:    cobra.ExactArgs(1),
		RunE: server.call(func(cmd *cobra.Command, c *client.Client, args []string) error {
			synced, err := c.SavedJobs().SyncProject(cmd.Context(), &controllerv1.SyncProjectRequest{Project: args[0]})
			if err != nil {
				return err
			}
			return errors.Join(printProjects(asJSON, synced.GetProject()), projectProblem(synced.GetProject()))
		}),
	})
	return cmd
}

func projectProblem(project *controllerv1.Project) error {
	if project.GetProblem() == "" {
		return nil
	}
	return errors.New(project.GetName() + ": " + project.GetProblem())
}

func warnOfProblems(listed []*controllerv1.Project) {
	for _, project := range listed {
		if problem := projectProblem(project); problem != nil {
			warnOnStderr(problem)
		}
	}
}

func printProjects(asJSON bool, listed ...*controllerv1.Project) error {
	if asJSON {
		return printJSONLines(listed...)
	}
	rows := [][]string{{"PROJECT", "STATE", "COMMIT", "JOBS", "CHECKED", "REPOSITORY"}}
	for _, p := range listed {
		state := "ok"
		switch {
		case p.GetChecked() == nil:
			state = "fetching"
		case p.GetUnreachable():
			state = "unreachable"
		case p.GetProblem() != "":
			state = "broken"
		}
		commit := cmp.Or(projects.ShortCommit(p.GetCommit()), "-")
		source := cmp.Or(strings.TrimSpace(p.GetGit()+" "+p.GetBranch()), "-")
		rows = append(rows, []string{p.GetName(), state, commit, strconv.Itoa(len(p.GetJobs())), localTime(p.GetChecked()), source})
	}
	return printTable(rows)
}
