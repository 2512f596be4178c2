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
	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
)

// session is a command's hold on the terminal. Its context ends at Ctrl-C.
type session struct {
	ctx  context.Context
	term *terminal.Terminal
	warn func(error)
}

func onTerminal(ctx context.Context, run func(session) error) error {
	term := terminal.Open(os.Stdin, os.Stdout, os.Stderr)
	defer term.Close()
	s := session{ctx: term.Interruptible(ctx), term: term, warn: warner(term)}
	err := run(s)
	if _, chosen := errors.AsType[*exitError](err); err != nil && !chosen && s.ctx.Err() != nil {
		return exitWith(engine.ExitCancelled, nil)
	}
	return err
}

func (in *invocation) execute(cmd *cobra.Command, _ []string) error {
	if err := in.submit.checkLocal(); err != nil {
		return err
	}
	if !in.inspects() {
		in.takePipedPasswords(cmd.Context())
	}
	if in.submit.address != "" && !in.inspects() {
		return onTerminal(cmd.Context(), in.runOnServer)
	}
	return onTerminal(cmd.Context(), in.runHere)
}

func (in *invocation) inspects() bool { return in.syntaxCheck || in.list != listFlags{} }

func (p *project) deps() engine.Deps {
	return engine.Deps{Config: p.Config, Files: p.Loader, Inventory: p.Inventory}
}

func (in *invocation) runHere(s session) error {
	p, err := in.openProject(s)
	if err != nil {
		return err
	}
	if err := in.configure(p.Config); err != nil {
		return err
	}
	deps := p.deps()
	if in.inspects() {
		return in.inspect(s.ctx, deps, s.term)
	}
	options := in.display.reportOptions(p.Config, s.warn)
	options.Asking = s.term.Interactive
	console, err := openConsole(s, options)
	if err != nil {
		return err
	}
	spareMemory(len(p.Inventory.Hosts()))
	hosts, closeHosts := in.openFleet(p.Home, true, s.warn)
	defer closeHosts()
	deps.Fleet, deps.Prompter, deps.Events = hosts, console, console.Emit
	deps.Reveal = true
	return console.finish(engine.Run(s.ctx, in.options, deps), nil)
}

// openProject takes a server's hosts for the known ones, so that --list-hosts says what a job would do.
func (in *invocation) openProject(s session) (*project, error) {
	if in.submit.address == "" || !in.list.hosts || len(in.project.sources) > 0 {
		return in.project.open(s.ctx, s.warn)
	}
	unlimited := in.project
	unlimited.limit = ""
	p, err := unlimited.open(s.ctx, s.warn)
	if err != nil {
		return nil, err
	}
	hosts, err := in.submit.hosts(s.ctx)
	if err != nil {
		return nil, err
	}
	p.Home = home.InMemory(knownHosts(hosts), p.Home.IsLab(), nil)
	return p, in.project.openOnServer(s.ctx, p, hosts, s.warn)
}

// openFleet reaches agents, and this machine through an agent of its own that starts on first use.
// With lasting, background jobs on this machine may outlive the run.
func (in *invocation) openFleet(known dial.Directory, lasting bool, warn func(error)) (hosts *fleet.Fleet, closeAll func()) {
	local := agent.NewLocal(in.baseDir())
	here := dial.Local{Own: local.Dial, As: local.DialAs}
	if lasting {
		here.Lasting = local.DialHelper
	}
	dialer := dial.Dialer{remote.Agent: dial.NewNetwork(known), remote.Local: here}
	hosts = fleet.New(fleet.Options{Dialer: dialer})
	return hosts, func() {
		hosts.Close()
		dialer.Close()
		if err := local.Close(); err != nil {
			warn(err)
		}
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
	if task := in.options.AdHoc; task != nil && in.list.hosts {
		task.Module, task.Args = "ping", "" // Listing hosts needs no command.
	}
	notices, err := report.New(term, report.Options{})
	if err != nil {
		return err
	}
	deps.Events = notices.Emit
	e, err := engine.New(ctx, in.options, deps)
	if err != nil {
		return err
	}
	defer e.Close()
	books, err := e.Load()
	if errors.Is(err, fs.ErrNotExist) {
		return exitWith(engine.ExitError, err)
	} else if err != nil {
		return exitWith(engine.ExitBadPlaybook, err)
	}
	return in.describe(ctx, e, books, term)
}
