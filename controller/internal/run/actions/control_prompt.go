package actions

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/emit"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Prompter gets a line of text from whoever watches the run.
type Prompter interface {
	// Ask waits for an answer until ctx ends, which it does at the prompt's timeout.
	Ask(ctx context.Context, prompt *eventsv1.Prompt) (string, error)
}

// ErrNobodyToAsk is a Prompter's answer where there is no terminal or client.
var ErrNobodyToAsk = errors.New("there is no terminal to ask on")

// Prompts puts questions one at a time.
type Prompts struct {
	Events   *emit.Stream
	Prompter Prompter

	turn *semaphore.Weighted
	last uint32
}

// NewPrompts makes the Prompts of a run.
func NewPrompts(events *emit.Stream, prompter Prompter) *Prompts {
	return &Prompts{Events: events, Prompter: prompter, turn: semaphore.NewWeighted(1)}
}

// Ask puts a question. With a timeout it returns "" when that has passed, and
// waits it out if nobody can answer.
func (p *Prompts) Ask(ctx context.Context, text string, secret bool, timeout time.Duration) (string, error) {
	if err := p.turn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer p.turn.Release(1)
	p.last++
	prompt := &eventsv1.Prompt{Id: p.last, Text: text, Secret: secret}
	asking := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		asking, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
		prompt.Timeout = durationpb.New(timeout)
	}
	p.Events.Send(&eventsv1.Event{Kind: &eventsv1.Event_Prompt{Prompt: prompt}})
	defer p.Events.Send(&eventsv1.Event{Kind: &eventsv1.Event_PromptClosed{PromptClosed: &eventsv1.PromptClosed{Id: prompt.GetId()}}})
	answer, err := p.Prompter.Ask(asking, prompt)
	if secret {
		p.Events.Secrets().Add(answer)
	}
	if timeout > 0 && (errors.Is(err, ErrNobodyToAsk) || errors.Is(err, context.DeadlineExceeded)) {
		<-asking.Done()
		return "", ctx.Err()
	}
	return answer, err
}

func pause(ctx context.Context, t *Task) (*value.Dict, error) {
	echo, err := t.flag("echo", true)
	if err != nil {
		return nil, err
	}
	length, err := pauseLength(t)
	if err != nil {
		return nil, err
	}
	text := "Press Enter to go on, or Ctrl-C to stop"
	if length > 0 {
		text = fmt.Sprintf("Pausing for %d seconds (Enter goes on at once, Ctrl-C stops)", int(length.Seconds()))
	}
	if prompt := t.Args.Value("prompt"); prompt != nil && length > 0 {
		text = value.Str(prompt) + "\n" + text
	} else if prompt != nil {
		text = value.Str(prompt)
	}
	t.Host.DoneRendering()
	start := time.Now()
	answer, err := t.Prompts.Ask(ctx, text, !echo, length)
	if errors.Is(err, ErrNobodyToAsk) {
		t.Host.Warn("Not waiting for an answer to the prompt, as there is no terminal to ask on")
	} else if err != nil {
		return nil, err
	}
	stop := time.Now()
	took, unit := stop.Sub(start).Minutes(), "minutes"
	if t.Args.Has("seconds") {
		took, unit = stop.Sub(start).Seconds(), "seconds"
	}
	if length > 0 {
		answer = ""
	}
	const layout = time.DateTime + ".000000"
	return value.DictOf("rc", 0, "stderr", "", "stdout", "Paused for "+value.Str(math.Round(took*100)/100)+" "+unit,
		"start", start.Format(layout), "stop", stop.Format(layout), "delta", int(stop.Sub(start).Seconds()),
		"echo", echo, "user_input", answer), nil
}

// pauseLength is zero for a pause that waits for an answer.
func pauseLength(t *Task) (time.Duration, error) {
	name, unit := "seconds", time.Second
	if t.Args.Value("minutes") != nil {
		if t.Args.Value(name) != nil {
			return 0, t.Errorf(name, "pause takes minutes or seconds, not both")
		}
		name, unit = "minutes", time.Minute
	}
	if t.Args.Value(name) == nil {
		return 0, nil
	}
	count, err := t.number(name, 0)
	return max(time.Second, time.Duration(count)*unit), err
}
