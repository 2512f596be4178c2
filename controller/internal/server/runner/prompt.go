package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// openPrompt comes before the prompt's event is stored, so that whoever sees that can answer.
func (r *recorder) openPrompt(prompt *eventsv1.Prompt) error {
	r.closePrompt()
	waits := r.claim.AnswerWait > 0 || prompt.GetTimeout() != nil
	if err := r.persist(func(ctx context.Context) (err error) {
		if !waits {
			if waits, err = r.Store.Attended(ctx, r.claim.GetId()); !waits {
				return err
			}
		}
		return r.Store.SetPrompt(ctx, r.claim, prompt)
	}); err != nil {
		return err
	}
	if !waits {
		r.reply(&controllerv1.Reply{PromptId: prompt.GetId(), Nobody: true})
		return nil
	}
	ctx, cancel := context.WithCancel(r.held)
	r.closePrompt = cancel
	r.helpers.Go(func() {
		defer cancel()
		if reply := r.awaitAnswer(ctx, prompt); reply != nil {
			reply.PromptId = prompt.GetId()
			r.reply(reply)
		}
	})
	return nil
}

// awaitAnswer fails a prompt that has been put to somebody and gets no answer: silence is no approval.
func (r *recorder) awaitAnswer(ctx context.Context, prompt *eventsv1.Prompt) *controllerv1.Reply {
	id, opened := r.claim.GetId(), time.Now()
	changes := r.Store.Changes.Subscribe(store.ControlTopic(id))
	defer changes.Close()
	for seen := opened; ; {
		if answer, by, err := r.Store.Answered(ctx, id); err == nil {
			r.tell(eventsv1.Level_LEVEL_INFO, "answered by %s", by)
			return &controllerv1.Reply{Answer: answer}
		}
		switch wait := r.claim.AnswerWait; {
		case prompt.GetTimeout() != nil: // The job ends a timed pause by itself.
		case wait > 0 && time.Since(opened) > wait:
			return &controllerv1.Reply{Error: fmt.Sprintf("nobody answered the prompt within %s", wait)}
		case wait == 0:
			if attended, err := r.Store.Attended(ctx, id); attended || err != nil {
				seen = time.Now()
			} else if time.Since(seen) > store.Attendance {
				return &controllerv1.Reply{Error: "the client that was asked has gone without answering; --wait-for-answers keeps a prompt open"}
			}
		}
		if changes.Wait(ctx) != nil {
			return nil
		}
	}
}
