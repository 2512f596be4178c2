package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// follower shows a server's job as if it ran here, and passes on the answers to its prompts.
type follower struct {
	session
	client  *client.Client
	id      string
	console *console

	asking  bool // The prompt that has just come goes to the terminal.
	dismiss context.CancelFunc
	askers  sync.WaitGroup
}

func newFollower(s session, c *client.Client, options report.Options) (f *follower, err error) {
	f = &follower{session: s, client: c, dismiss: func() {}}
	options.Asking = func() bool { return f.asking }
	f.console, err = openConsole(s, options)
	return f, err
}

// follow returns the job's exit code, or else an error. It lasts as long as ctx, which may outlast the session's.
func (f *follower) follow(ctx context.Context, offset uint64) (int, error) {
	defer f.askers.Wait()
	defer func() { f.dismiss() }()
	f.console.peekOnKey(f.session, f.peek)
	req := &controllerv1.WatchRequest{JobId: f.id, Offset: offset, Interactive: f.term.Interactive()}
	end, err := f.client.Watch(ctx, req, func(e *eventsv1.Event) {
		if e.GetPromptClosed() != nil || e.GetRunEnded() != nil {
			f.dismiss()
		}
		f.asking = e.GetPrompt() != nil && f.term.Interactive() && f.stillOpen(e.GetPrompt())
		if f.console.Emit(e); f.asking {
			f.ask(e.GetPrompt())
		}
	})
	if err == nil {
		return int(end.GetExitCode()), nil
	}
	code := store.ExitLost
	if f.ctx.Err() != nil {
		code, err = engine.ExitCancelled, errors.New("stopped watching before the job ended")
	}
	return code, &diag.Error{Err: err, Hint: "the job may still be running; see `drover jobs watch " + f.id + "`"}
}

func (f *follower) peek(ctx context.Context, hosts []string) ([]*eventsv1.Tail, error) {
	response, err := f.client.API.Peek(ctx, &controllerv1.PeekRequest{JobId: f.id, Hosts: hosts})
	return response.GetTails(), err
}

func (f *follower) stillOpen(prompt *eventsv1.Prompt) bool {
	got, _ := f.client.API.GetJob(f.ctx, &controllerv1.GetJobRequest{JobId: f.id})
	return got.GetJob().GetPrompt().GetId() == prompt.GetId()
}

func (f *follower) ask(prompt *eventsv1.Prompt) {
	ctx, dismiss := context.WithCancel(f.ctx)
	f.dismiss = dismiss
	f.askers.Go(func() {
		defer dismiss()
		answer, err := ask(ctx, f.term, prompt)
		if err == nil {
			_, err = f.client.API.Answer(ctx, &controllerv1.AnswerRequest{JobId: f.id, PromptId: prompt.GetId(), Answer: []byte(answer)})
		}
		if err != nil && ctx.Err() == nil {
			f.warn(fmt.Errorf("the prompt was not answered from here: %w", err))
		}
	})
}

func watchJob(s session, server *serverFlag, display *displayFlags, id string, offset uint64) error {
	cfg, err := project.LoadConfig(s.warn)
	if err != nil {
		return err
	}
	if err := display.check(); err != nil {
		return err
	}
	c, err := server.dial(s.warn)
	if err != nil {
		return err
	}
	defer c.Close()
	got, err := c.API.GetJob(s.ctx, &controllerv1.GetJobRequest{JobId: id})
	if err != nil {
		return err
	}
	job := got.GetJob()
	if job.ExitCode != nil && offset >= job.GetEvents() {
		return exitWith(int(job.GetExitCode()), nil)
	}
	display.adHoc = job.GetKind() == "run"
	options := display.reportOptions(cfg, s.warn)
	options.Server = server.address
	options.Check = job.GetRequest().GetCheck()
	f, err := newFollower(s, c, options)
	if err != nil {
		return err
	}
	f.id = job.GetId()
	return f.console.finish(f.follow(s.ctx, offset))
}
