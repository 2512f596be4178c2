package cli

import (
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func tokenCommand() *cobra.Command {
	var server serverFlag
	var life lifeFlag
	req := &controllerv1.CreateTokenRequest{}
	cmd := &cobra.Command{
		Use:   "token NAME",
		Short: "Make a single-use token with which a host joins the fleet",
		Long: `Make a token that lets one host join under NAME, with 'drover-agent join'.
On a terminal it prints that whole command; otherwise only the token.
Each label KEY=VALUE puts the host in the inventory group KEY_VALUE.`,
		Example: `  drover token web1 --label role=web --label site=ams
  drover token db1 --address db1.example.com --life 1d --replace
  drover token db2 --address 10.0.0.6 --via bastion`,
		Args: cobra.ExactArgs(1),
		RunE: server.call(func(cmd *cobra.Command, c *client.Client, args []string) error {
			req.Name, req.Life = args[0], durationpb.New(time.Duration(life))
			made, err := c.API.CreateToken(cmd.Context(), req)
			if err != nil {
				return err
			}
			if !terminal.IsTerminal(os.Stdout) {
				_, err = fmt.Println(made.GetToken())
				return err
			}
			_, err = fmt.Printf("Run this on %s, as root, before %s:\n\n  drover-agent join --server %s %s\n\n",
				args[0], made.GetExpires().AsTime().Local().Format(timeLayout), asSeenByHosts(server.orLocalhost()), made.GetToken())
			return err
		}),
	}
	flags := cmd.Flags()
	server.addOrLocalhost(flags)
	flags.StringToStringVar(&req.Labels, "label", nil, "a label for the host, as `KEY=VALUE`")
	flags.StringVar(&req.Address, "address", "", "where the server reaches it, as `HOST[:PORT]` (default where it joins from, and its agent's port)")
	flags.StringVar(&req.Via, "via", "", viaUsage)
	flags.Var(&life, "life", "how long the token lasts (default 1h)")
	flags.BoolVar(&req.Replace, "replace", false, "let it take the name of an enrolled host, whose certificate is then revoked")
	return cmd
}

func asSeenByHosts(address string) string {
	host, port, err := net.SplitHostPort(address)
	machine, nameless := os.Hostname()
	switch {
	case nameless == nil && address == "localhost":
		return machine
	case nameless == nil && err == nil && host == "localhost":
		return net.JoinHostPort(machine, port)
	}
	return address
}
