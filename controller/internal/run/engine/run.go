package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/strategy"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Run runs the playbooks and returns the exit code. Every error is sent as an
// event, and the last event is always RunEnded.
func Run(ctx context.Context, options Options, deps Deps) int {
	e := unloaded(options, deps)
	ended := &eventsv1.RunEnded{NoRecap: true}
	code, err := e.run(ctx, ended)
	e.Close()
	e.closeJournal(code == ExitOK && ctx.Err() == nil, ended)
	return end(ctx, e.events, ended, code, err)
}

// Refuse is Run for a run that can't start: it sends the error, and RunEnded.
func Refuse(ctx context.Context, events func(*eventsv1.Event), code int, err error) int {
	return end(ctx, emit.New(events, nil), &eventsv1.RunEnded{NoRecap: true}, code, err)
}

func end(ctx context.Context, events *emit.Stream, ended *eventsv1.RunEnded, code int, err error) int {
	ended.Cancelled = ctx.Err() != nil
	if ended.GetCancelled() {
		code = ExitCancelled
	} else if err != nil {
		events.Error(err)
	}
	ended.ExitCode = int32(code)
	events.Send(&eventsv1.Event{Kind: &eventsv1.Event_RunEnded{RunEnded: ended}})
	return code
}

func (e *Engine) run(ctx context.Context, ended *eventsv1.RunEnded) (int, error) {
	e.deps.Journal.UseSecrets(e.events.Secrets())
	if err := cmp.Or(e.deps.Config.Check(), e.open(ctx)); err != nil {
		return ExitError, err
	}
	books, err := e.Load()
	if err != nil {
		return LoadExitCode(err), err
	}
	if err := e.checkResume(ctx); err != nil {
		return ExitError, err
	}
	if err := e.reserve(ctx, books); err != nil {
		return ExitError, err
	}
	return e.playWithCallbacks(ctx, books, ended)
}

func (e *Engine) play(ctx context.Context, books []*playbook.Playbook, ended *eventsv1.RunEnded) (int, error) {
	shared := &actions.Shared{
		Config: e.deps.Config, Files: e.deps.Files, Store: e.store, Collect: e.deps.Collect, Bridged: e.python.Run,
		Prompts: actions.NewPrompts(e.events, e.deps.Prompter),
	}
	run := &strategy.Run{
		Runner: &task.Runner{
			Shared: shared, Loader: e.Loader, Fleet: e.deps.Fleet, Events: e.events, Tails: e.deps.Tails,
			Check: e.options.Check, Stream: e.options.Stream, AllValues: e.options.AllValues, AllArgs: e.options.AllArgs,
			Overseer: e.deps.Overseer, Journal: e.deps.Journal,
		},
		Tags: e.Tags(), StartAt: e.options.StartAtTask, Step: e.options.Step,
	}
	lookingAhead, stopLooking := context.WithCancel(ctx)
	defer stopLooking()
	e.lookAhead(lookingAhead, run.Runner)
	code, err := e.runBooks(ctx, run, books)
	summary := run.Summary()
	ended.Recap, ended.NoRecap = summary.Recap, !summary.Played
	if (code != ExitOK || ctx.Err() != nil) && summary.Played && e.options.AdHoc == nil && !e.deps.Journal.Rehearsing() {
		ended.Unfinished = run.Unfinished(ctx, books)
	}
	var problem error
	ended.CustomStats, problem = shared.Stats.JSON()
	return code, errors.Join(err, problem)
}

// runBooks stops at the first playbook that leaves a host failed.
func (e *Engine) runBooks(ctx context.Context, run *strategy.Run, books []*playbook.Playbook) (int, error) {
	for _, book := range books {
		e.announce(book)
		for _, play := range book.Plays {
			err := run.Play(ctx, book.Path, play)
			if errors.Is(err, strategy.ErrStopped) {
				break
			} else if _, inPlaybook := errors.AsType[*strategy.RefusedError](err); inPlaybook {
				return ExitBadPlaybook, errors.Unwrap(err)
			} else if errors.Is(err, inventory.ErrEmptyPattern) || errors.Is(err, yaml.ErrSyntax) {
				return ExitBadPlaybook, err
			} else if err != nil {
				return ExitError, err
			}
		}
		summary := run.Summary()
		e.writeRetryFile(book, slices.Concat(summary.Failed, summary.Unreachable))
		if len(summary.Unreachable) > 0 {
			return ExitUnreachable, nil
		} else if len(summary.Failed) > 0 {
			return ExitFailed, nil
		}
	}
	if run.StartAt != "" && !e.deps.Journal.Rehearsing() {
		return ExitError, diag.Errorf(diag.Pos{}, "no task is named '%s', so nothing was run", run.StartAt).
			WithHint("--start-at-task can't see into include_tasks or include_role; --list-tasks shows what it can")
	}
	return ExitOK, nil
}

// announce names a playbook at -vv, and counts its plays.
func (e *Engine) announce(book *playbook.Playbook) {
	if e.deps.Config.Verbosity < 2 || e.options.AdHoc != nil || e.deps.Journal.Rehearsing() {
		return
	}
	name := filepath.Base(book.Path)
	e.events.Notify(eventsv1.Level_LEVEL_BANNER, "", "PLAYBOOK: "+name)
	e.events.Notify(eventsv1.Level_LEVEL_INFO, "", fmt.Sprintf("%d plays in %s", len(book.Plays), name))
}

func (e *Engine) writeRetryFile(book *playbook.Playbook, hosts []string) {
	if !e.deps.Config.RetryFilesEnabled || len(hosts) == 0 || e.options.AdHoc != nil || e.deps.Journal.Rehearsing() {
		return
	}
	dir, name := cmp.Or(e.deps.Config.RetryFilesSavePath, book.Dir), filepath.Base(book.Path)
	path := filepath.Join(dir, strings.TrimSuffix(name, filepath.Ext(name))+".retry")
	slices.Sort(hosts)
	var err error
	if e.deps.Keep != nil {
		err = e.deps.Keep(path)
	}
	if err == nil {
		err = cmp.Or(os.MkdirAll(dir, 0o777), os.WriteFile(path, []byte(strings.Join(hosts, "\n")+"\n"), 0o666))
	}
	if err != nil {
		e.events.Warn(diag.Pos{}, "the retry file could not be written: "+err.Error())
		return
	}
	e.events.Notify(eventsv1.Level_LEVEL_INFO, "", "to retry, use: --limit @"+path)
}
