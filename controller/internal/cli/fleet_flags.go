package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// fleetFlags choose the hosts of a command that looks after agents.
type fleetFlags struct {
	projectFlags
	timeout float64
}

func (f *fleetFlags) add(flags *pflag.FlagSet) {
	f.projectFlags.add(flags)
	flags.Float64VarP(&f.timeout, "timeout", "T", dial.DefaultTimeout.Seconds(), "how many `seconds` to wait for a host")
}

// matching is a round of the inventory's hosts that match patterns.
func (f *fleetFlags) matching(ctx context.Context, patterns []string) (*trust.Round, error) {
	r, err := f.open(ctx, patterns)
	if err == nil && len(r.Targets) == 0 && len(patterns) > 0 {
		err = fmt.Errorf("no host matches %s; `drover hosts` lists them", strings.Join(patterns, " "))
	}
	return r, err
}

// whole is a round of every agent, also those that the inventory at hand leaves out.
func (f *fleetFlags) whole(ctx context.Context) (*trust.Round, error) {
	r, err := f.open(ctx, nil)
	if err != nil {
		return nil, err
	}
	if f.limit == "" {
		r.AddKnownHosts()
	}
	r.DropAliases()
	return r, nil
}

func (f *fleetFlags) open(ctx context.Context, patterns []string) (*trust.Round, error) {
	if !(f.timeout > 0 && f.timeout <= 3600) {
		return nil, exitWith(exitUsage, errors.New("--timeout must be more than 0 and at most 3600 seconds"))
	}
	f.orEnrolled = true
	p, err := f.projectFlags.open(ctx, warnOnStderr)
	if err != nil {
		return nil, err
	}
	r, err := trust.NewRound(p.Home, time.Duration(f.timeout*float64(time.Second)), roundPrinter{})
	if err != nil {
		return nil, err
	}
	if len(patterns) == 0 {
		patterns = []string{"all"}
	}
	hosts, err := p.Inventory.Match(patterns...)
	if err != nil {
		return nil, err
	}
	e, err := engine.New(ctx, engine.Options{}, engineDeps(p.Project, func(*eventsv1.Event) {}))
	if err != nil {
		return nil, err
	}
	defer e.Close()
	for _, host := range hosts {
		target, err := e.Target(ctx, host.Name)
		if err != nil { // Such as a router or a Windows host, which has no agent.
			warnOnStderr(fmt.Errorf("%s is left out: %w", host.Name, err))
		} else if !target.IsLocal() && target.Container == nil {
			r.Targets = append(r.Targets, target)
		}
	}
	return r, nil
}
