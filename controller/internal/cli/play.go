package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/agent"
	"github.com/drover-project/drover/controller/internal/engine"
	"github.com/drover-project/drover/controller/internal/fleet"
	"github.com/drover-project/drover/controller/internal/report"
	"github.com/drover-project/drover/controller/internal/terminal"
)

func (in *invocation) execute(cmd *cobra.Command, _ []string) error {
	term := terminal.Open(os.Stdin, os.Stdout, os.Stderr)
	defer term.Close()
	ctx, warn := term.Interruptible(cmd.Context()), warner(term)
	err := in.runHere(ctx, term, warn)
	if _, chosen := errors.AsType[*exitError](err); err != nil && !chosen && ctx.Err() != nil {
		return exitWith(engine.ExitCancelled, nil)
	}
	return err
}

func (in *invocation) runHere(ctx context.Context, term *terminal.Terminal, warn func(error)) error {
	p, err := in.project.open(ctx, warn)
	if err != nil {
		return err
	}
	if err := in.configure(p.Config); err != nil {
		return err
	}
	deps := engine.Deps{Config: p.Config, Files: p.Loader, Inventory: p.Inventory}
	if in.syntaxCheck || in.list != (listFlags{}) {
		return in.inspect(ctx, deps, term)
	}
	console, err := openConsole(ctx, term, in.display.reportOptions(p.Config, warn))
	if err != nil {
		return err
	}
	hosts, closeHosts := in.openFleet(p.Home)
	defer closeHosts()
	deps.Fleet, deps.Prompter, deps.Events = hosts, console, console.Emit
	return console.finish(engine.Run(ctx, in.options, deps))
}

// openFleet reaches agents, and this machine through an agent of its own that starts on first use.
func (in *invocation) openFleet(known fleet.Directory) (hosts *fleet.Fleet, closeAll func()) {
	local := agent.NewLocal(in.baseDir())
	hosts = fleet.New(fleet.Options{Home: known, Local: local.Dial})
	return hosts, func() {
		hosts.Close()
		local.Close()
	}
}

// baseDir is where tasks on this machine start.
func (in *invocation) baseDir() string {
	if task := in.options.AdHoc; task != nil {
		return cmp.Or(task.Dir, ".")
	}
	return filepath.Dir(in.options.Playbooks[0])
}

// inspect reads the playbooks and touches no host.
func (in *invocation) inspect(ctx context.Context, deps engine.Deps, term *terminal.Terminal) error {
	notices, err := report.New(term, report.Options{})
	if err != nil {
		return err
	}
	deps.Events = notices.Emit
	e, err := engine.New(ctx, in.options, deps)
	if err != nil {
		return err
	}
	books, err := e.Load()
	if errors.Is(err, fs.ErrNotExist) {
		return exitWith(engine.ExitError, err)
	} else if err != nil {
		return exitWith(engine.ExitBadPlaybook, err)
	}
	return in.describe(ctx, e, books, term)
}
