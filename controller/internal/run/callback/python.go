package callback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const (
	// afterCancel is how long callbacks may go on once the run is cancelled.
	afterCancel = 10 * time.Second
	// poll lets the worker pass on what its plugins' threads print while no event comes.
	poll = 250 * time.Millisecond
)

// plugins names callbacks in Python. Those that are found in a folder may turn out to need enabling.
type plugins struct {
	stdout         string
	enabled, found []string
}

func (p plugins) names() []string {
	return slices.DeleteFunc(slices.Concat([]string{p.stdout}, p.enabled, p.found), func(name string) bool { return name == "" })
}

// python runs all such callbacks in one worker, in turn, as Ansible does.
type python struct {
	Options
	plugins
	spool  *spool
	cancel context.CancelCauseFunc
	// loaded is closed when the plugins are ready, and done when the worker has ended.
	loaded, done chan struct{}
	// mayChangeRun makes each play and task wait until the plugins have heard of it.
	mayChangeRun bool
}

func startPython(ctx context.Context, options Options, wanted plugins) (*python, error) {
	queue, err := newSpool()
	if err != nil {
		return nil, fmt.Errorf("keep events for callback plugins: %w", err)
	}
	p := &python{Options: options, plugins: wanted, spool: queue, loaded: make(chan struct{}), done: make(chan struct{})}
	about := value.DictOf("stdout", wanted.stdout, "enabled", value.ListOf(wanted.enabled), "found", value.ListOf(wanted.found))
	about.Set("run", options.Events.Secrets().MaskValue(options.About()))
	working, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	p.cancel = cancel
	stopWatching := context.AfterFunc(ctx, func() {
		time.AfterFunc(afterCancel, func() { cancel(errors.New("the run was cancelled before they had caught up")) })
	})
	failed := make(chan error, 1)
	go func() {
		defer close(p.done)
		defer queue.close()
		defer stopWatching()
		err := p.Python.RunCallbacks(working, about, p.serve)
		if working.Err() != nil {
			err = context.Cause(working)
		}
		select {
		case <-p.loaded:
			p.noteEnd(err)
		default:
			failed <- err
		}
	}()
	select {
	case <-p.loaded:
		return p, nil
	case err := <-failed:
		return nil, fmt.Errorf("can't run the callback %s: %w", strings.Join(wanted.names(), ", "), err)
	}
}

func (p *python) noteEnd(err error) {
	if err == nil {
		return
	}
	p.Events.Warn(diag.Pos{}, fmt.Sprintf("callback plugins (%s) missed the rest of the run: %v", strings.Join(p.names(), ", "), err))
	if p.stdout != "" {
		p.Events.Notify(eventsv1.Level_LEVEL_SHOWN_BY, "", "")
	}
}

func (p *python) serve(question string, args *value.Dict) (value.Value, error) {
	text := value.Str(args.Value("text"))
	switch question {
	case "loaded":
		p.mayChangeRun = value.Truth(args.Value("may_change_run"))
		if p.stdout != "" {
			p.Events.Notify(eventsv1.Level_LEVEL_SHOWN_BY, "", p.stdout)
		}
		close(p.loaded)
	case "events":
		lines, err := p.spool.next(poll)
		return string(lines), err
	case "stdout":
		show(p.Events, eventsv1.Level_LEVEL_CALLBACK_STDOUT, text, value.Truth(args.Value("after_recap")))
	case "stderr":
		show(p.Events, eventsv1.Level_LEVEL_CALLBACK_STDERR, text, false)
	case "host_vars":
		return p.Events.Secrets().MaskValue(p.HostVars(text)), nil
	case "stop":
		p.Stop(&diag.Error{Err: errors.New(text), Hint: value.Str(args.Value("hint"))})
	}
	return nil, nil
}

func (p *python) take(e *eventsv1.Event) {
	if r := e.GetResult(); r.GetRevealedValues() != nil {
		revealed := r.GetRevealedValues()
		r.RevealedValues = nil
		defer func() { r.RevealedValues = revealed }()
	}
	line, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(e)
	if err == nil {
		err = p.spool.add(append(line, '\n'))
	}
	if err != nil {
		p.cancel(err)
	}
	if p.mayChangeRun && (e.GetPlayStarted() != nil || e.GetTaskStarted() != nil) {
		p.spool.awaitReader()
	}
}

func (p *python) flush() { <-p.done }
