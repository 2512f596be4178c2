package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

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
		state, checked := "ok", p.GetChecked().AsTime().Local().Format(timeLayout)
		switch {
		case p.GetChecked() == nil:
			state, checked = "fetching", "-"
		case p.GetUnreachable():
			state = "unreachable"
		case p.GetProblem() != "":
			state = "broken"
		}
		commit := cmp.Or(projects.ShortCommit(p.GetCommit()), "-")
		source := cmp.Or(strings.TrimSpace(p.GetGit()+" "+p.GetBranch()), "-")
		rows = append(rows, []string{p.GetName(), state, commit, strconv.Itoa(len(p.GetJobs())), checked, source})
	}
	return printTable(rows)
}

func secretsCommand() *cobra.Command {
	server := &serverFlag{}
	cmd := &cobra.Command{
		Use:   "secrets",
		Short: "Set, list and delete the secrets that a server keeps for a project",
		Long: `A server keeps these encrypted, and gives none of them back:
  vault, vault.ID   the vault passwords of the project's jobs
  deploy-key        the private key that fetches it over ssh
  git-token         the token that fetches it over https
  webhook           the secret or signing token of its webhook`,
		Example: "  drover secrets set shop/vault\n  drover secrets set shop/deploy-key < id_ed25519",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	server.addOrLocalhost(cmd.PersistentFlags())
	cmd.AddCommand(&cobra.Command{
		Use:     "set PROJECT/NAME",
		Short:   "Store a secret from standard input, or ask for it",
		Example: "  drover secrets set shop/vault < vault-password",
		Args:    secretName,
		RunE:    server.call(setSecret),
	}, &cobra.Command{
		Use:     "list PROJECT",
		Short:   "List a project's secrets by name",
		Example: "  drover secrets list shop",
		Args:    cobra.ExactArgs(1),
		RunE:    server.call(listSecrets),
	}, &cobra.Command{
		Use:     "delete PROJECT/NAME",
		Short:   "Delete a secret",
		Example: "  drover secrets delete shop/git-token",
		Args:    secretName,
		RunE: server.call(func(cmd *cobra.Command, c *client.Client, args []string) error {
			project, name, _ := strings.Cut(args[0], "/")
			_, err := c.SavedJobs().DeleteSecret(cmd.Context(), &controllerv1.DeleteSecretRequest{Project: project, Name: name})
			return err
		}),
	})
	return cmd
}

// secretName repeats no argument, since a second one is likely the secret.
func secretName(_ *cobra.Command, args []string) error {
	if len(args) != 1 || !strings.Contains(args[0], "/") {
		return errors.New("name one secret, as PROJECT/NAME; its value never goes on the command line")
	}
	return nil
}

func setSecret(cmd *cobra.Command, c *client.Client, args []string) error {
	project, name, _ := strings.Cut(args[0], "/")
	return onTerminal(cmd.Context(), func(s session) error {
		value, err := readSecret(s, name)
		if err != nil {
			return err
		}
		_, err = c.SavedJobs().SetSecret(s.ctx, &controllerv1.SetSecretRequest{Project: project, Name: name, Value: value})
		return err
	})
}

func readSecret(s session, name string) ([]byte, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return readValueFile("-")
	}
	if name == projects.DeployKey {
		return nil, exitWith(exitUsage, errors.New("a key has several lines; give its file with <"))
	}
	typed, err := s.term.Ask(s.ctx, fmt.Sprintf("The value of %q: ", name), true)
	return []byte(typed), err
}

func listSecrets(cmd *cobra.Command, c *client.Client, args []string) error {
	listed, err := c.SavedJobs().ListSecrets(cmd.Context(), &controllerv1.ListSecretsRequest{Project: args[0]})
	if err != nil {
		return err
	}
	rows := [][]string{{"SECRET", "SET", "BY"}}
	for _, secret := range listed.GetSecrets() {
		rows = append(rows, []string{secret.GetName(), secret.GetSet().AsTime().Local().Format(timeLayout), secret.GetSetBy()})
	}
	return printTable(rows)
}
