// Package run carries out a spec. Local runs and a server's jobs both go through Execute.
package run

import (
	"cmp"
	"context"
	"errors"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Runtime is what differs between the places where a spec can run.
type Runtime struct {
	// Config is the settings, before the spec is laid over them.
	Config *config.Config
	Known  project.KnownHosts
	// Connect gives the way to the hosts. Tasks on this machine start in dir.
	Connect func(dir string) (hosts remote.Fleet, disconnect func())
	// Warn hears of faults in the project, from any goroutine.
	Warn func(error)
	// Opened, if set, may adjust or refuse the project before anything runs.
	Opened func(*project.Project) error
	// Deps has the engine's events, prompter and hooks. Execute fills in the project and the fleet.
	Deps engine.Deps
}

// Execute runs a spec and returns the exit code. Every error is sent as an event, and the last event is RunEnded.
func Execute(ctx context.Context, spec *Spec, rt Runtime) int {
	deps := rt.Deps
	if err := Check(spec); err != nil {
		return Refuse(ctx, deps.Events, err)
	}
	p, err := Open(ctx, spec, rt.Config, rt.Known, rt.Warn)
	if err == nil && rt.Opened != nil {
		err = rt.Opened(p)
	}
	if err != nil {
		_, _ = deps.Journal.Close(false) // Nothing has run, so only a resumed one is kept.
		return Refuse(ctx, deps.Events, err)
	}
	PaceCollection(len(p.Inventory.Hosts()))
	hosts, disconnect := rt.Connect(BaseDir(spec, p.Config))
	defer disconnect()
	deps.Config = p.Config
	deps.Files = p.Files
	deps.Inventory = p.Inventory
	deps.Fleet = hosts
	deps.Reopen = func() (*source.Loader, *inventory.Inventory, error) {
		again, err := Open(ctx, spec, rt.Config, rt.Known, func(error) {})
		if err != nil {
			return nil, nil, err
		}
		return again.Files, again.Inventory, nil
	}
	options := EngineOptions(spec, p.Config)
	options.Inputs = p.Inputs
	options.Limit = cmp.Or(p.InputLimit, options.Limit)
	if options.Stream && spec.GetDropStreamedOutput() {
		deps.Events = func(e *eventsv1.Event) {
			dropStreamedOutput(e.GetResult())
			rt.Deps.Events(e)
		}
	}
	return engine.Run(ctx, options, deps)
}

// Refuse ends a run that could not start, and returns its exit code.
func Refuse(ctx context.Context, events func(*eventsv1.Event), err error) int {
	return engine.Refuse(ctx, events, ExitCode(err), err)
}

// ExitCode is Ansible's for an error that came before any task: one code for a fault at a line of a file, one for the rest.
func ExitCode(err error) int {
	if placed, ok := errors.AsType[*diag.Error](err); ok && placed.Pos.Line > 0 {
		return engine.ExitBadPlaybook
	}
	return engine.ExitError
}

// dropStreamedOutput spares each watcher two more copies of a long output that it has seen live.
func dropStreamedOutput(r *eventsv1.Result) {
	const long = 1 << 20
	if len(r.GetValues()) < long {
		return
	}
	parsed, _ := value.FromJSON(r.GetValues())
	if values, ok := parsed.(*value.Dict); ok && values.Has("rc") && values.Has("stdout_lines") && values.Has("cmd") {
		values.Delete("stdout_lines")
		values.Set("stdout", "(shown live, and too long to repeat)")
		r.Values, _ = value.ToJSON(values)
	}
}
