package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func webCommand() *cobra.Command {
	var server serverFlag
	cmd := &cobra.Command{
		Use:   "web [JOB]",
		Short: "Print a one-time link that signs a browser in to the server's web page",
		Long: `Print a link that signs one browser in as you, and then shows JOB or the list of jobs.
It works once, within five minutes. Until then, whoever has it can act as you on the page.`,
		Example: `  drover web
  xdg-open "$(drover web "$(drover play site.yml --stream --detach)")"`,
		Args: cobra.MaximumNArgs(1),
		RunE: server.call(func(cmd *cobra.Command, c *client.Client, args []string) error {
			made, err := c.API.CreateSignIn(cmd.Context(), &controllerv1.CreateSignInRequest{JobId: strings.Join(args, "")})
			if err != nil {
				return err
			}
			link := report.Safe(made.GetUrl())
			if terminal.IsTerminal(os.Stdout) {
				link = fmt.Sprintf("Open this before %s. It works once:\n\n  %s\n", made.GetExpires().AsTime().Local().Format(timeLayout), link)
			}
			_, err = fmt.Println(link)
			return err
		}),
	}
	server.addOrLocalhost(cmd.Flags())
	return cmd
}
