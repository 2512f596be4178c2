package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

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
	if err != nil {
		return err
	}
	defer r.Close()
	if err := r.NeedAdmin(); err != nil {
		return err
	}
	r.DropAliases()
	programs, err := f.programs()
	if err != nil {
		return err
	}
	return roundExit(r.Upgrade(ctx, programs, f.batch, f.confirmWithin))
}
