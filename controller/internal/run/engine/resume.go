package engine

import (
	"context"
	"errors"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/vars"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// checkResume refuses to resume, before any host is touched, if an outcome is unknown or a finished task would now differ.
func (e *Engine) checkResume(ctx context.Context) error {
	if !e.deps.Journal.Resumes() || e.deps.Journal.Rehearsing() {
		return nil
	}
	files, hosts, err := e.deps.Reopen()
	if err != nil {
		return err
	}
	journal := e.deps.Journal.Rehearsal()
	rehearsal := unloaded(e.options, Deps{
		Config: e.deps.Config, Files: files, Inventory: hosts, Journal: journal,
		Fleet: nobody{}, Prompter: nobody{}, Events: func(*eventsv1.Event) {},
	})
	defer rehearsal.Close()
	_, err = rehearsal.run(ctx, &eventsv1.RunEnded{})
	if err == nil {
		journal.EndRehearsal()
	}
	warnings, differences := journal.Differences()
	if differences != nil {
		err = differences
	} else if err != nil {
		err = errors.New(files.Secrets().Mask(err.Error())) // The rehearsal has secrets of its own.
	}
	if err := errors.Join(err, e.deps.Journal.Undecided()); err != nil {
		return err
	}
	for _, warning := range warnings {
		e.events.Warn(warning.Pos, warning.Err.Error())
	}
	return nil
}

// closeJournal adds to the end of a run how to resume it.
func (e *Engine) closeJournal(succeeded bool, ended *eventsv1.RunEnded) {
	id, err := e.deps.Journal.Close(succeeded)
	switch {
	case succeeded:
		ended.Unfinished = nil
	case ended.Unfinished != nil && err != nil:
		ended.Unfinished.NotResumable = err.Error()
	case ended.Unfinished != nil:
		ended.Unfinished.ResumeId = id
	}
}

// nobody is a rehearsal's hosts and user.
type nobody struct{}

func (nobody) Run(context.Context, remote.Target, *remote.Call) (*remote.Reply, error) {
	return nil, errors.New("a rehearsal reaches no host")
}

func (nobody) AwaitRoom(context.Context) {}

func (nobody) Reset(remote.Target) {}

func (nobody) Settle() []remote.Lockout { return nil }

func (nobody) Ask(context.Context, *eventsv1.Prompt) (string, error) { return "", ErrNobodyToAsk }

// unwrittenCache is a rehearsal's view of the fact cache.
type unwrittenCache struct{ vars.FactCache }

func (unwrittenCache) Set(string, *value.Dict) error { return nil }
func (unwrittenCache) Delete(string) error           { return nil }
