package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/trust/home"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const serverEnvVar = home.ServerEnvVar

func serverCommands() []*cobra.Command {
	return []*cobra.Command{
		serveCommand(), jobsCommand(), launchCommand(), projectsCommand(), secretsCommand(), schedulesCommand(), driftCommand(),
		tokenCommand(), webCommand(), serverJobCommand(),
	}
}

// serverFlag names the server to call.
type serverFlag struct{ address string }

func (f *serverFlag) add(flags *pflag.FlagSet, usage string) {
	f.address = os.Getenv(serverEnvVar)
	flags.StringVar(&f.address, "server", f.address, usage)
	flags.Lookup("server").DefValue = ""
}

// addOrLocalhost is add for a command that makes no sense without a server.
func (f *serverFlag) addOrLocalhost(flags *pflag.FlagSet) {
	f.add(flags, "the server's `ADDRESS` (default $"+serverEnvVar+", or this machine)")
}

func (f *serverFlag) orLocalhost() string { return cmp.Or(f.address, "localhost") }

func (f *serverFlag) dial(warn func(error)) (*client.Client, error) {
	options, err := client.FromEnvironment(f.orLocalhost())
	if err != nil {
		return nil, err
	}
	options.OnRetry = func(cause error) {
		warn(fmt.Errorf("a call to the server failed; trying again: %w", cause))
	}
	return client.Dial(options)
}

// call runs a short command against the server.
func (f *serverFlag) call(run func(*cobra.Command, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := f.dial(warnOnStderr)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd, c, args)
	}
}

func (f *serverFlag) hosts(ctx context.Context) ([]*controllerv1.Host, error) {
	c, err := f.dial(warnOnStderr)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	listed, err := c.API.ListHosts(ctx, &controllerv1.ListHostsRequest{})
	return listed.GetHosts(), err
}
