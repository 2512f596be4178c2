package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	hostsession "github.com/drover-project/drover/controller/internal/hosts/session"
	"github.com/drover-project/drover/internal/identity"
)

func forwardCommand() *cobra.Command {
	var f sessionFlags
	cmd := &cobra.Command{
		Use:   "forward HOST LOCAL_PORT:TARGET:PORT",
		Short: "Reach a port through a host",
		Long: `Listen on this machine's loopback address, and carry each connection to TARGET:PORT
as HOST sees it, until Ctrl-C. A LOCAL_PORT of 0 takes a free one.`,
		Example: `  drover forward db1 5432:localhost:5432
  drover forward bastion 8443:10.0.3.7:443`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			port, target, err := parseForwarding(args[1])
			if err != nil {
				return exitWith(exitUsage, err)
			}
			return f.explain(args[0], f.forward(cmd.Context(), args[0], port, target))
		},
	}
	f.add(cmd.Flags())
	return cmd
}

func parseForwarding(text string) (localPort, target string, err error) {
	localPort, target, _ = strings.Cut(text, ":")
	_, localErr := strconv.ParseUint(localPort, 10, 16)
	host, port, _ := net.SplitHostPort(target)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if localErr != nil || portErr != nil || host == "" || number == 0 {
		return "", "", fmt.Errorf("%q is not LOCAL_PORT:TARGET:PORT, such as 5432:localhost:5432 or 8080:[::1]:80", text)
	}
	return localPort, target, nil
}

func (f *sessionFlags) forward(ctx context.Context, name, port, target string) error {
	listeners, err := listenOnLoopback(ctx, port)
	for _, listener := range listeners {
		defer listener.Close()
	}
	if err != nil {
		return fmt.Errorf("%w; choose another LOCAL_PORT, or 0 for a free one", err)
	}
	hosts, done, err := f.hosts(ctx, identity.ActionForward, name)
	if err != nil {
		return err
	}
	defer done()
	ctx, stop := signal.NotifyContext(ctx, endingSignals()...)
	defer stop()
	forward := hostsession.Forward{
		Host: hosts[0], To: target,
		Ready:  func() { fmt.Fprintf(stdout, "Forwarding %s to %s, through %s.\n", listeners[0].Addr(), target, name) },
		Failed: func(err error) { warnOnStderr(f.explain(name, err)) },
	}
	return unlessEnded(ctx, forward.Serve(ctx, listeners))
}

// listenOnLoopback takes the port for IPv6 too where there is that, since localhost may stand for either.
func listenOnLoopback(ctx context.Context, port string) ([]net.Listener, error) {
	first, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:"+port)
	if err != nil {
		return nil, err
	}
	second, err := new(net.ListenConfig).Listen(ctx, "tcp6", fmt.Sprint("[::1]:", first.Addr().(*net.TCPAddr).Port))
	switch {
	case err == nil:
		return []net.Listener{first, second}, nil
	case errors.Is(err, syscall.EADDRINUSE) && port != "0":
		return []net.Listener{first}, err
	}
	return []net.Listener{first}, nil
}
