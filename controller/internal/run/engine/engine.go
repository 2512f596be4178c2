package engine

import (
	"context"
	"errors"
	"io/fs"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/controller/internal/run/ahead"
	"github.com/drover-project/drover/controller/internal/run/bridge"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/strategy"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Engine is a run's templates, variables and playbook loader, before any host is touched.
type Engine struct {
	Env     *jinja.Env
	Loader  *playbook.Loader
	Content *content.Finder

	options Options
	deps    Deps
	events  *emit.Stream
	store   *vars.Store
	python  *bridge.Bridge
	ahead   *ahead.Caller // Nil unless a run looks ahead.
}

// New reads the extra vars.
func New(ctx context.Context, options Options, deps Deps) (*Engine, error) {
	e := unloaded(options, deps)
	return e, e.open(ctx)
}

func unloaded(options Options, deps Deps) *Engine {
	events := emit.New(deps.Events, deps.Files.Secrets())
	events.Reveal = deps.Reveal
	return &Engine{options: options, deps: deps, events: events}
}

func (e *Engine) open(ctx context.Context) error {
	settings := e.deps.Config
	for _, name := range inventory.Names(e.deps.Inventory.Hosts()) {
		e.events.Public(name)
	}
	e.events.Secrets().Add(settings.BecomePassword)
	e.Content = content.New(settings)
	e.store = &vars.Store{Config: settings, Files: e.deps.Files, Inventory: e.deps.Inventory, Run: e.runVariables(), Warn: e.events.Warn}
	e.python = bridge.New(bridge.Options{
		Config: settings, Content: e.Content, Files: e.deps.Files,
		Warn:  func(text string) { e.events.Warn(diag.Pos{}, text) },
		Print: func(text string) { e.events.Notify(eventsv1.Level_LEVEL_INFO, "", text) },
	})
	e.deps.Inventory.UseVarsPlugins(e.python.VarsPlugins(ctx))
	e.Env = e.newEnv(ctx)
	e.store.Env = e.Env
	e.Loader = playbook.NewLoader(playbook.Options{
		Files: e.deps.Files, Config: settings, Content: e.Content, Warn: e.events.Warn,
		HasLookup: func(name string) bool { return e.Env.Has(jinja.LookupKind, name) },
		Render: func(v value.Value, at playbook.Static) (value.Value, error) {
			return renderStatic(ctx, e.store, v, at)
		},
	})
	var err error
	if e.store.Extra, err = ExtraVars(e.deps.Files, e.options.ExtraVars); err != nil {
		return err
	}
	if inputs := e.options.Inputs; inputs != nil {
		e.store.Extra = append(e.store.Extra, vars.Layer{Label: "inputs", Vars: value.Freeze(inputs), Data: true})
	}
	return e.openFactCache(ctx)
}

func renderStatic(ctx context.Context, store *vars.Store, v value.Value, at playbook.Static) (value.Value, error) {
	if !value.IsRaw(v) {
		return v, nil
	}
	scope, err := store.StaticScope(ctx, at)
	if err != nil {
		return nil, err
	}
	return store.Env.Renderer(ctx, scope).Resolve(v)
}

// Close ends the Python helpers, if any were started.
func (e *Engine) Close() {
	if e.python != nil {
		e.python.Close()
	}
}

// Tags is the selection of tasks that the user asked for.
func (e *Engine) Tags() playbook.Tags {
	return playbook.Tags{Only: e.deps.Config.Tags, Skip: e.deps.Config.SkipTags}
}

// Load reads all the playbooks. Its error joins every fault found.
func (e *Engine) Load() ([]*playbook.Playbook, error) {
	if adHoc := e.options.AdHoc; adHoc != nil {
		book, err := e.Loader.AdHoc(*adHoc)
		return []*playbook.Playbook{book}, err
	}
	books := make([]*playbook.Playbook, len(e.options.Playbooks))
	var problems []error
	for i, path := range e.options.Playbooks {
		book, err := e.Loader.Load(path)
		books[i] = book
		if err == nil {
			continue
		}
		for _, each := range emit.Split(err) {
			problems = append(problems, e.deps.Files.Conceal(each))
		}
	}
	return books, errors.Join(problems...)
}

// LoadExitCode is Ansible's exit code for an error of Load.
func LoadExitCode(err error) int {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, vault.ErrNoPassword) || errors.Is(err, vault.ErrWrongPassword) {
		return ExitError
	}
	return ExitBadPlaybook
}

// Hosts returns the names of a play's hosts.
func (e *Engine) Hosts(ctx context.Context, play *playbook.Play) ([]string, error) {
	return strategy.Hosts(ctx, e.store, e.store.Play(play, nil), play)
}
