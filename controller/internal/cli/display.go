package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run/callback"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const (
	// statusAfter keeps quick tasks from making the status area flicker.
	statusAfter = 500 * time.Millisecond
	// A log gets a status once a task has run for firstBeat, then less and less often.
	firstBeat, lastBeat = 10 * time.Second, time.Minute
)

// displayFlags say how a run is shown.
type displayFlags struct {
	verbosity               int
	output, junit, tree     string
	profile, adHoc, oneLine bool
	group, exitCode         bool
	planning                bool
}

func (f *displayFlags) add(flags *pflag.FlagSet) {
	flags.CountVarP(&f.verbosity, "verbose", "v", "show return values; -vv adds each task's place, -vvv its arguments and the stacks of crashes")
	flags.StringVar(&f.output, "output", "text", "the `FORMAT`: text, or json for one event a line")
	flags.StringVar(&f.junit, "junit", "", "also write a JUnit report to this `FILE`")
	flags.BoolVar(&f.profile, "profile", false, "end with where the time went, by task and by host")
}

func (f *displayFlags) check() error {
	if f.output != "text" && f.output != "json" {
		return exitWith(exitUsage, fmt.Errorf("--output is text or json, not %q", f.output))
	}
	if f.group && f.output == "json" {
		return exitWith(exitUsage, errors.New("--group is for text; --output json gives each host's answer"))
	}
	return nil
}

func (f *displayFlags) reportOptions(cfg *config.Config, warn func(error)) report.Options {
	opts := report.Options{
		JSON: f.output == "json", AdHoc: f.adHoc, OneLine: f.oneLine, Profile: f.profile, Verbosity: cfg.Verbosity + f.verbosity,
		Color: cfg.ForceColor || !cfg.NoColor && terminal.IsTerminal(os.Stdout), CI: report.DetectCI(os.Getenv),
		HideOK: !cfg.DisplayOKHosts, HideSkipped: !cfg.DisplaySkippedHosts, FailedToStderr: cfg.DisplayFailedStderr,
		CheckMarkers: cfg.CheckModeMarkers, CustomStats: cfg.ShowCustomStats, DiffContext: cfg.DiffContext,
		Group: f.group, JUnitFile: f.junit, TreeDir: f.tree, LogFile: cfg.LogPath, LogVerbosity: cfg.LogVerbosity,
		HostStarts: cfg.ShowPerHostStart, PathOnFailure: cfg.ShowTaskPath,
	}
	opts.OnlyFailures = f.planning
	if f.exitCode {
		opts.ExitOnChange = exitDrift
	}
	opts.Dump = callback.Format{Config: cfg, YAML: cfg.ResultFormat == "yaml"}.Write
	if f.adHoc && !cfg.AdHocCallbacks { // As in Ansible, callbacks are for playbooks.
		return opts
	}
	if cfg.HasCallback(config.YAMLCallbacks) {
		opts.Dump = callback.Format{Config: cfg, YAML: true}.Write
	}
	opts.Profile = opts.Profile || cfg.HasCallback(config.ProfileCallbacks)
	opts.HideSkipped = opts.HideSkipped || cfg.HasCallback(config.TerseCallbacks)
	if cfg.DisplayArgsToStdout {
		warn(errors.New("display_args_to_stdout has no effect: -vvv shows each task's arguments, with secrets masked"))
	}
	return opts
}

// console shows a run on this process's standard streams, and asks its prompts there.
type console struct {
	*report.Reporter
	term *terminal.Terminal
	done chan struct{}

	showsStatus bool
	peeks       atomic.Bool
}

func openConsole(s session, opts report.Options) (*console, error) {
	ctx, term := s.ctx, s.term
	opts.Width = term.Width()
	reporter, err := report.New(term, opts)
	if err != nil {
		return nil, err
	}
	c := &console{Reporter: reporter, term: term, done: make(chan struct{})}
	c.showsStatus = !opts.JSON && term.ShowStatus(c.status)
	if !c.showsStatus {
		go c.beat()
	}
	context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), terminal.ErrInterrupted) {
			term.PrintErr([]byte("\nInterrupted: stopping. Interrupt again to exit at once.\n"))
		}
	})
	return c, nil
}

// beat says now and then what a run is waiting for, where there is no status area.
func (c *console) beat() {
	for wait := firstBeat / 2; ; {
		select {
		case <-c.done:
			return
		case <-time.After(wait):
		}
		if lines := c.Status(firstBeat); len(lines) > 0 {
			c.term.PrintErr([]byte(strings.Join(lines, "\n") + "\n"))
			wait = min(max(wait, firstBeat)*2, lastBeat)
		} else {
			wait = firstBeat / 2
		}
	}
}

// Ask implements engine.Prompter.
func (c *console) Ask(ctx context.Context, prompt *eventsv1.Prompt) (string, error) {
	return ask(ctx, c.term, prompt)
}

func ask(ctx context.Context, term *terminal.Terminal, prompt *eventsv1.Prompt) (string, error) {
	lines := strings.Split(strings.TrimRight(prompt.GetText(), ": \n"), "\n")
	for i, line := range lines {
		lines[i] = report.Safe(line)
	}
	answer, err := term.Ask(ctx, strings.Join(lines, "\n  ")+": ", prompt.GetSecret())
	if errors.Is(err, terminal.ErrNoTerminal) {
		return "", engine.ErrNobodyToAsk
	}
	return answer, err
}

// finish gives a run's exit code as a command's error. A report that was not written fails a good run.
func (c *console) finish(code int, err error) error {
	close(c.done)
	err = errors.Join(err, c.Close())
	if err != nil && code == 0 {
		code = exitFailure
	}
	code = cmp.Or(code, c.ExitCode())
	return exitWith(code, err)
}

// warner prints warnings through a terminal, so that they keep their place among its output.
func warner(term *terminal.Terminal) func(error) {
	return func(err error) {
		var text bytes.Buffer
		report.PrintWarning(&text, err)
		term.PrintErr(text.Bytes())
	}
}
