package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	hostsession "github.com/drover-project/drover/controller/internal/hosts/session"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/identity"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// exitNoSession is ssh's exit code for a failure of its own.
const exitNoSession = 255

func sessionCommands() []*cobra.Command {
	return []*cobra.Command{shellCommand(), copyCommand(), forwardCommand()}
}

// sessionFlags say how shell, cp and forward reach a host.
type sessionFlags struct {
	project projectFlags
	server  serverFlag
	user    string
	timeout float64

	through *hostsession.Server // Set once hosts are reached through the server.
}

func (f *sessionFlags) add(flags *pflag.FlagSet) {
	flags.StringVarP(&f.user, "user", "u", "", "act as this `USER` (default the host's default user)")
	flags.StringArrayVarP(&f.project.sources, "inventory", "i", nil, "find the host in this inventory `SOURCE`")
	flags.Float64Var(&f.timeout, "timeout", 0, "how many `SECONDS` to wait for the host (default 10)")
	f.project.vaultFlags.add(flags)
	f.server.add(flags, "go through the server at this `ADDRESS` (default $"+serverEnvVar+")")
}

// hosts finds each [USER@]HOST. Call done when finished with them.
func (f *sessionFlags) hosts(ctx context.Context, action identity.Action, names ...string) (
	hosts []hostsession.Host, done func(), err error,
) {
	if !(f.timeout >= 0 && f.timeout <= 3600) {
		return nil, nil, errors.New("--timeout must be more than 0 and at most 3600 seconds")
	}
	for _, name := range names {
		host := hostsession.Host{User: f.user, Target: remote.Target{Name: name}}
		if at := strings.LastIndexByte(name, '@'); at >= 0 {
			host.User = name[:at]
			host.Target.Name = name[at+1:]
		}
		if err := identity.ValidateName(host.Target.Name); err != nil {
			return nil, nil, err
		}
		hosts = append(hosts, host)
	}
	var dialer dial.Dialer
	if f.server.address != "" {
		dialer, done, err = f.dialServer(action)
	} else {
		dialer, err = f.locate(ctx, hosts)
		done = dialer.Close
	}
	for i := range hosts {
		hosts[i].Dialer = dialer
		if f.timeout > 0 {
			hosts[i].Target.ConnectTimeout = time.Duration(f.timeout * float64(time.Second))
		}
	}
	return hosts, done, err
}

func (f *sessionFlags) dialServer(action identity.Action) (dial.Dialer, func(), error) {
	if len(f.project.sources) > 0 {
		return nil, nil, errors.New("a server knows its hosts by their agents' names; leave out -i, or give --server ''")
	}
	c, err := f.server.dial(warnOnStderr)
	if err != nil {
		return nil, nil, err
	}
	f.through = &hostsession.Server{Connect: c.Connect, Action: action}
	return dial.Dialer{remote.Agent: f.through}, func() { _ = c.Close() }, nil
}

// locate completes each target from the inventory, or leaves it to the enrolled hosts.
func (f *sessionFlags) locate(ctx context.Context, hosts []hostsession.Host) (dial.Dialer, error) {
	f.project.orEnrolled = true
	p, err := f.project.open(ctx, warnOnStderr)
	if err != nil {
		return nil, err
	}
	e, err := engine.New(ctx, engine.Options{}, engineDeps(p.Project, func(*eventsv1.Event) {}))
	if err != nil {
		return nil, err
	}
	defer e.Close()
	for i, host := range hosts {
		name := host.Target.Name
		_, enrolled := p.Home.Host(name)
		switch {
		case p.Inventory.Host(name) != nil:
			hosts[i].Target, err = e.Target(ctx, name)
		case !enrolled:
			err = &diag.Error{Err: fmt.Errorf("there is no host %q, enrolled or in the inventory", name), Hint: "`drover hosts` lists them"}
		}
		if err != nil {
			return nil, err
		}
		hosts[i].Target.SSHAgent = "" // It is for tasks.
	}
	return dial.Dialer{remote.Agent: dial.NewNetwork(p.Home)}, nil
}

// explain words a failure to reach or use a host.
func (f *sessionFlags) explain(host string, err error) error {
	failure, ok := errors.AsType[*remote.Error](err)
	if !ok {
		return err
	}
	if f.through != nil && f.through.Refusal() != nil {
		failure = f.through.Refusal()
	}
	return &diag.Error{Err: fmt.Errorf("%s: %w", host, failure.Err), Hint: failure.Hint}
}
