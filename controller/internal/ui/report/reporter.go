package report

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Printer takes whole lines, and copies them. It may block.
type Printer interface {
	Print(text []byte)
	PrintErr(text []byte)
}

// Options say what to show of a run, and how.
type Options struct {
	// OnlyFailures keeps the text to what goes wrong, for a run that ends with a plan.
	OnlyFailures bool
	JSON         bool // JSON Lines in place of text.
	AdHoc        bool // As `ansible` prints, not `ansible-playbook`.
	OneLine      bool
	Group        bool // With AdHoc: equal answers once, at the end.
	Color        bool
	Width        int // Of banners; 0 means Ansible's 80.
	Verbosity    int
	Check        bool // The whole run is in check mode.
	Profile      bool
	CI           CI
	// ExitOnChange, if set, becomes the exit code of a run that succeeds and changes something.
	ExitOnChange int32
	// Server, if set, is the address of the server whose job this is.
	Server string
	// Asking, if set, says whether the terminal is about to show prompts itself.
	Asking func() bool

	// The settings of Ansible's default callback.
	HideOK, HideSkipped bool
	FailedToStderr      bool
	CheckMarkers        bool
	HostStarts          bool
	PathOnFailure       bool
	CustomStats         bool
	DiffContext         int
	// Dump, if set, writes return values in place of the usual JSON.
	Dump Dump

	JUnitFile string
	LogFile   string // Gets the text too, added to its end.
	TreeDir   string // Gets a file per host, with its return values.
	// LogVerbosity adds to LogFile alone where each task is written and how it ran, but no values.
	LogVerbosity int
}

// sink is one way to show a run.
type sink interface {
	event(e *eventsv1.Event, of *task)
	close() error
}

// Reporter shows one run. It is safe for concurrent use.
type Reporter struct {
	mu    sync.Mutex
	run   *tracker
	sinks []sink

	exitOnChange, exitCode int32
}

// New makes a Reporter. It creates its files now, so that a bad path stops the run before it starts.
func New(out Printer, opts Options) (*Reporter, error) {
	r := &Reporter{run: newTracker(), exitOnChange: opts.ExitOnChange}
	if opts.JSON {
		r.sinks = append(r.sinks, &jsonLines{out: out})
	} else {
		r.sinks = append(r.sinks, newText(out, opts))
	}
	if opts.Profile {
		r.sinks = append(r.sinks, newProfile(out, opts))
	}
	if opts.CI.StepSummary != "" {
		r.sinks = append(r.sinks, &stepSummary{path: opts.CI.StepSummary, failures: newFailures()})
	}
	if opts.TreeDir != "" {
		if err := os.MkdirAll(opts.TreeDir, 0o750); err != nil {
			return nil, fmt.Errorf("--tree: %w", err)
		}
		r.sinks = append(r.sinks, &tree{dir: opts.TreeDir})
	}
	if opts.LogFile != "" {
		log, err := newLog(opts)
		if err != nil {
			return nil, fmt.Errorf("log_path: %w", err)
		}
		r.sinks = append(r.sinks, log)
	}
	if opts.JUnitFile != "" {
		report, err := newJUnit(opts.JUnitFile)
		if err != nil {
			return nil, fmt.Errorf("--junit: %w", err)
		}
		r.sinks = append(r.sinks, report)
	}
	return r, nil
}

// Emit shows an event. It blocks while the printer does, and keeps none of a host's output.
func (r *Reporter) Emit(e *eventsv1.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	of := r.run.note(e)
	if end := e.GetRunEnded(); end != nil {
		r.noteEnd(end)
	}
	revealed := takeRevealed(e)
	for _, s := range r.sinks {
		if t, isTerminal := s.(*text); !isTerminal {
			s.event(e, of)
		} else if !t.opts.OnlyFailures || tellsOfFailure(e) {
			s.event(revealed, of)
		}
	}
}

// noteEnd settles the exit code before any report shows it.
func (r *Reporter) noteEnd(end *eventsv1.RunEnded) {
	changed := slices.ContainsFunc(end.GetRecap(), func(h *eventsv1.HostRecap) bool { return h.GetChanged() > 0 })
	if end.GetExitCode() == 0 && changed {
		end.ExitCode = r.exitOnChange
	}
	r.exitCode = end.GetExitCode()
}

// ExitCode is the one that the reports give, or 0 before the run has ended.
func (r *Reporter) ExitCode() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return int(r.exitCode)
}

// takeRevealed moves what debug shows unmasked out of e, into a copy that is only for the terminal.
func takeRevealed(e *eventsv1.Event) *eventsv1.Event {
	values := e.GetResult().GetRevealedValues()
	if values == nil {
		return e
	}
	e.GetResult().RevealedValues = nil
	revealed := proto.CloneOf(e)
	revealed.GetResult().Values = values
	return revealed
}

// Close finishes the files, also of a run that never ended.
func (r *Reporter) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var errs []error
	for _, s := range r.sinks {
		errs = append(errs, s.close())
	}
	return errors.Join(errs...)
}
