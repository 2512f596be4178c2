package engine

import (
	"context"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/ahead"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// lookAhead lets the runner look ahead, unless somebody has a say in each step.
func (e *Engine) lookAhead(ctx context.Context, runner *task.Runner) {
	mode := e.deps.Config.LookAhead
	if mode == "never" || e.options.Step || e.deps.Overseer != nil {
		return
	}
	e.ahead = &ahead.Caller{Context: ctx, Fleet: e.deps.Fleet, Secrets: e.events.Secrets(), Always: mode == "always"}
	runner.Ahead = e.ahead
	runner.Scout = e.newScout(ctx)
}

// newScout makes the runner of forecasts. It has no hosts, no vault password and nobody to tell,
// and it reads the user's files by itself, so the run still meets each of them, with its warnings
// and plugins, in its turn.
func (e *Engine) newScout(ctx context.Context) *task.Runner {
	settings := e.deps.Config
	silent := func(diag.Pos, string) {}
	files := source.NewLoader(source.Options{Config: settings, View: source.View{Early: true}})
	env := e.Env.Sibling()
	env.ReadFile = func(path string) ([]byte, error) {
		if !withheld.InCopy(path) {
			return nil, jinja.ErrTooEarly
		}
		return files.Bytes(path)
	}
	store := &vars.Store{
		Config: settings, Env: env, Files: files, Inventory: e.deps.Inventory, Extra: e.store.Extra, Run: e.store.Run, Warn: silent,
	}
	loader := playbook.NewLoader(playbook.Options{
		Files: files, Config: settings, Content: e.Content.Early(), Warn: silent,
		HasLookup: func(name string) bool { return env.Has(jinja.LookupKind, name) },
		Render: func(v value.Value, at playbook.Static) (value.Value, error) {
			early, _ := jinja.WithEarly(ctx)
			return renderStatic(early, store, v, at)
		},
	})
	return &task.Runner{
		Shared: &actions.Shared{Config: settings, Files: files, Store: store},
		Loader: loader, Fleet: task.NoHosts{}, Events: emit.New(func(*eventsv1.Event) {}, nil), Check: e.options.Check,
	}
}
