package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/server/projects"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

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
	rows := [][]string{{"SECRET", "SET", "BY", "STATE"}}
	for _, secret := range listed.GetSecrets() {
		state := "ok"
		if other := secret.GetOtherRepository(); other != "" {
			state = "not used: it was set for " + other
		}
		rows = append(rows, []string{secret.GetName(), localTime(secret.GetSet()), secret.GetSetBy(), state})
	}
	return printTable(rows)
}
