package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/steward"
)

type upgradeFlags struct {
	fleet         fleetFlags
	from          []string
	batch         int
	confirmWithin time.Duration
}

func upgradeCommand() *cobra.Command {
	var f upgradeFlags
	cmd := &cobra.Command{
		Use:   "upgrade [PATTERN]",
		Short: "Replace the agents' program, a few hosts at a time",
		Long: `Send a new drover-agent to one host, then to the others in batches, and stop at the
first failure. Running tasks finish under the old agent.

Each host runs the new program on trial, and installs it only when this command has
connected to it, run a task and confirmed. Otherwise the host goes back by itself.`,
		Example: `  drover hosts upgrade --from dist
  drover hosts upgrade 'web*' --from bin/drover-agent --batch 5`,
		RunE: func(cmd *cobra.Command, patterns []string) error {
			if f.batch < 1 || f.confirmWithin < time.Second || f.confirmWithin > time.Hour {
				return exitWith(exitUsage, errors.New("--batch must be at least 1, and --confirm-within from 1s to 1h"))
			}
			return f.run(cmd.Context(), patterns)
		},
	}
	flags := cmd.Flags()
	f.fleet.add(flags)
	flags.StringArrayVar(&f.from, "from", nil,
		"the `path` of a drover-agent, a release tarball or a folder of those tarballs; one for each architecture (default the drover-agent beside drover)")
	flags.IntVar(&f.batch, "batch", 10, "how many hosts to upgrade at once, after the first")
	flags.DurationVar(&f.confirmWithin, "confirm-within", time.Minute, "how long a host waits for confirmation before it rolls back")
	return cmd
}

func (f *upgradeFlags) programs() (steward.Programs, error) {
	if len(f.from) > 0 {
		return steward.LoadPrograms(f.from)
	}
	own, err := os.Executable()
	if err != nil {
		return nil, err
	}
	programs, err := steward.LoadPrograms([]string{filepath.Join(filepath.Dir(own), "drover-agent")})
	if err != nil {
		return nil, fmt.Errorf("%w; name the new program with --from", err)
	}
	return programs, nil
}

func (f *upgradeFlags) run(ctx context.Context, patterns []string) error {
	r, err := f.fleet.matching(ctx, patterns)
	if err == nil {
		err = r.needAdmin()
	}
	if err != nil {
		return err
	}
	r.dropAliases()
	programs, err := f.programs()
	if err != nil {
		return err
	}
	var missed tally
	var proven atomic.Bool // Until one host has taken the new program, only one is put at risk.
	left := r.targets
	for len(left) > 0 && len(missed.failed) == 0 {
		size := 1
		if proven.Load() {
			size = min(f.batch, len(left))
		}
		r.visit(ctx, left[:size], &missed, func(target remote.Target, old *steward.Agent) (string, error) {
			version, changed, err := steward.Upgrade{
				Programs: programs, ConfirmWithin: f.confirmWithin,
				Redial: func(ctx context.Context) (*steward.Agent, error) { return r.dial(ctx, target) },
				Prove:  func(ctx context.Context) error { return r.ping(ctx, target) },
			}.Run(ctx, old)
			if err != nil {
				return "", err
			}
			proven.Store(true)
			if !changed {
				return "already runs this build of " + version, nil
			}
			return fmt.Sprintf("upgraded from %s to %s", old.Status.Version, version), nil
		})
		left = left[size:]
	}
	if len(left) > 0 {
		return missed.err("the upgrade stopped with "+count(len(left), "host")+" untouched; not upgraded", "")
	}
	return missed.err("not upgraded", "")
}

// ping runs a task over a new connection.
func (r *round) ping(ctx context.Context, target remote.Target) error {
	hosts := fleet.New(fleet.Options{Dialer: r.dialer()})
	defer hosts.Close()
	target.Retries = 0
	reply, err := hosts.Run(ctx, target, &remote.Call{Module: "ping", Args: []byte("{}")})
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errors.New("ping timed out")
	} else if err != nil {
		if asRemote(err).Class == remote.Denied { // The host's policy is at work, and that is no fault of the program.
			return nil
		}
		return err
	}
	var result struct{ Ping, Msg string }
	if err := json.Unmarshal(reply.Result, &result); err != nil || result.Ping != "pong" {
		return fmt.Errorf("ping failed: %s", result.Msg)
	}
	return nil
}
