package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/agent"
	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/guest"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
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
	return withLostOutput(err, term.Err())
}

func (in *invocation) execute(cmd *cobra.Command, _ []string) error {
	if err := cmp.Or(in.submit.checkLocal(), in.completeSpec()); err != nil {
		return err
	}
	if in.inspects() {
		return onTerminal(cmd.Context(), in.inspect)
	}
	if err := in.noteOrigin(); err != nil {
		return err
	}
	return in.start(cmd)
}

func (in *invocation) start(cmd *cobra.Command) error {
	in.takePipedPasswords(cmd.Context())
	if in.submit.address != "" {
		return onTerminal(cmd.Context(), in.runOnServer)
	}
	return onTerminal(cmd.Context(), in.runHere)
}

// readSettings reads ansible.cfg, and adds to the spec the vault passwords that it and the flags name.
func (in *invocation) readSettings(s session) (*config.Config, error) {
	cfg, secrets, err := in.project.readSettings(s.ctx, s.warn)
	if err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		in.spec.VaultPasswords = append(in.spec.VaultPasswords, &controllerv1.VaultPassword{Id: secret.ID, Password: secret.Password})
	}
	return cfg, in.checkTask(cfg)
}

func (in *invocation) runHere(s session) error {
	cfg, err := in.readSettings(s)
	if err != nil {
		return err
	}
	if err := in.configureSudo(s.ctx, cfg); err != nil {
		return err
	}
	known, err := home.Open(home.Dir())
	if err != nil {
		return err
	}
	options := in.display.reportOptions(cfg, s.warn)
	options.Check = in.spec.GetCheck()
	options.Asking = s.term.Interactive
	console, err := openConsole(s, options)
	if err != nil {
		return err
	}
	record, release, err := in.localJournal()
	if err != nil {
		return console.finish(0, err)
	}
	defer release()
	var tails emit.Tails
	console.peekOnKey(s, func(_ context.Context, hosts []string) ([]*eventsv1.Tail, error) { return tails.Peek(hosts), nil })
	code := run.Execute(s.ctx, &in.spec, run.Runtime{
		Config:  cfg,
		Known:   project.KnownHosts{KnownHosts: known, Lab: known.IsLab()},
		Connect: func(dir string) (remote.Fleet, func()) { return openFleet(dial.NewNetwork(known), dir, true, s.warn) },
		Warn:    s.warn,
		Deps:    engine.Deps{Prompter: console, Events: console.Emit, Tails: &tails, Reveal: true, Journal: record},
	})
	return console.finish(code, nil)
}

// openFleet reaches agents, and this machine through an agent of its own that starts on first use.
// With lasting, background jobs on this machine may outlive the run.
func openFleet(agents dial.Transport, dir string, lasting bool, warn func(error)) (hosts *fleet.Fleet, closeAll func()) {
	local := agent.NewLocal(dir)
	here := dial.Local{Own: local.Dial, As: local.DialAs}
	if lasting {
		here.Lasting = local.DialHelper
	}
	dialer := dial.Dialer{remote.Agent: agents, remote.Local: here}
	if lasting { // A server's job may not use its container runtimes.
		guest.AddTo(dialer)
	}
	hosts = fleet.New(fleet.Options{Dialer: dialer})
	return hosts, func() {
		hosts.Close()
		dialer.Close()
		if err := local.Close(); err != nil {
			warn(err)
		}
	}
}
