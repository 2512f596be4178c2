package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
)

func (in *invocation) inspects() bool { return in.syntaxCheck || in.list != listFlags{} }

// inspect reads the playbooks and touches no host.
func (in *invocation) inspect(s session) error {
	if task := in.spec.GetTask(); task != nil && in.list.hosts {
		task.Module = "ping" // It is loaded, and never run.
		task.Args = ""
	}
	cfg, err := in.readSettings(s)
	if err != nil {
		return err
	}
	known, err := in.knownHosts(s.ctx)
	if err != nil {
		return err
	}
	p, err := run.Open(s.ctx, &in.spec, cfg, known, s.warn)
	if err != nil {
		return err
	}
	notices, err := report.New(s.term, report.Options{})
	if err != nil {
		return err
	}
	e, err := engine.New(s.ctx, run.EngineOptions(&in.spec, p.Config), engineDeps(p, notices.Emit))
	if err != nil {
		return err
	}
	defer e.Close()
	books, err := e.Load()
	if err != nil {
		return exitWith(engine.LoadExitCode(err), err)
	}
	return in.describe(s.ctx, e, books, s.term)
}

// knownHosts takes a server's hosts for the known ones, so that --list-hosts says what a job would do.
func (in *invocation) knownHosts(ctx context.Context) (project.KnownHosts, error) {
	known, err := home.Open(home.Dir())
	if err != nil {
		return project.KnownHosts{}, err
	}
	enrolled := in.spec.GetEnrolled() || known.IsLab() && len(in.spec.GetInventory()) == 0
	if in.submit.address == "" || !in.list.hosts || !enrolled {
		return project.KnownHosts{KnownHosts: known, Lab: known.IsLab()}, nil
	}
	hosts, err := in.submit.hosts(ctx)
	return job.KnownHosts(hosts, known.IsLab()), err
}

// describe answers --syntax-check and the --list flags.
func (in *invocation) describe(ctx context.Context, e *engine.Engine, books []*playbook.Playbook, term *terminal.Terminal) error {
	listing := playbook.Listing{Tasks: in.list.tasks, Tags: in.list.tags, Selection: e.Tags(), Safe: report.Safe}
	if in.list.hosts {
		listing.Hosts = func(play *playbook.Play) ([]string, error) { return e.Hosts(ctx, play) }
	}
	if in.spec.GetTask() != nil && in.list.hosts {
		hosts, err := listing.Hosts(books[0].Plays[0])
		if err != nil {
			return err
		}
		text := fmt.Appendf(nil, "  hosts (%d):\n", len(hosts))
		for _, host := range hosts {
			text = fmt.Appendf(text, "    %s\n", report.Safe(host))
		}
		term.Print(text)
		return nil
	}
	for _, book := range books {
		var refusals []error
		for _, play := range book.Plays {
			if in.syntaxCheck {
				refusals = append(refusals, e.Loader.Preflight(play, e.Tags()))
			}
		}
		text, err := e.Loader.List(book, listing)
		if err := errors.Join(append(refusals, err)...); err != nil {
			return exitWith(engine.ExitBadPlaybook, err)
		}
		term.Print(text)
	}
	return nil
}
