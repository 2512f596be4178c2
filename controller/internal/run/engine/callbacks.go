package engine

import (
	"context"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/callback"
	"github.com/drover-project/drover/controller/internal/run/task"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// stoppedByCallback tells a callback's stop from the user's cancel.
type stoppedByCallback struct{ error }

// playWithCallbacks is play, with the callback plugins listening and done when it returns.
func (e *Engine) playWithCallbacks(ctx context.Context, books []*playbook.Playbook, ended *eventsv1.RunEnded) (int, error) {
	if !e.options.Callbacks || e.deps.Journal.Rehearsing() {
		return e.play(ctx, books, ended)
	}
	playing, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	feed, err := callback.Start(ctx, callback.Options{
		Config: e.deps.Config, Content: e.Content, Python: e.python, Events: e.events, About: e.aboutRun,
		HostVars: func(name string) value.Value { return task.AsWritten(e.store.InventoryVars(name, books[0].Dir)) },
		Collect:  e.deps.Collect, Keep: e.deps.Keep,
		Stop: func(err error) { stop(stoppedByCallback{err}) },
	})
	if err != nil {
		return ExitError, err
	}
	code := ExitError
	if playing.Err() == nil {
		code, err = e.play(playing, books, ended)
	}
	feed.Finish(ended)
	if stopped, ok := context.Cause(playing).(stoppedByCallback); ok { //nolint:errorlint // Nothing wraps it.
		return ExitError, stopped.error
	}
	return code, err
}

// aboutRun has the command line under Ansible's names, the extra vars and the inventory's groups.
func (e *Engine) aboutRun() *value.Dict {
	settings := e.deps.Config
	tags := settings.Tags
	if len(tags) == 0 {
		tags = []string{"all"}
	}
	orNone := func(text string) value.Value {
		if text == "" {
			return nil
		}
		return text
	}
	flags := value.DictOf(
		"args", value.ListOf(e.options.Playbooks), "check", e.options.Check, "diff", settings.Diff, "verbosity", settings.Verbosity,
		"tags", value.ListOf(tags), "skip_tags", value.ListOf(settings.SkipTags), "subset", orNone(e.options.Limit),
		"inventory", value.ListOf(e.deps.Inventory.Sources()), "forks", settings.Forks, "connection", settings.Transport,
		"remote_user", orNone(settings.RemoteUser), "become", settings.Become, "become_user", orNone(settings.BecomeUser),
		"start_at_task", orNone(e.options.StartAtTask), "step", e.options.Step, "extra_vars", value.NewList(),
	)
	return value.DictOf(
		"flags", flags, "extra_vars", task.AsWritten(joined(e.store.Extra)),
		"hosts", value.ListOf(inventory.Names(e.deps.Inventory.Hosts())), "groups", task.AsWritten(e.deps.Inventory.Groups()),
	)
}
