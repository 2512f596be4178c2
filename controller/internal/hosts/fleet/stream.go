package fleet

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// follow opens one stream for the task, and reads it to its outcome or to a cut.
func (r *run) follow(ctx context.Context, c *conn) (*remote.Reply, error) {
	first, err := r.opening(ctx, c)
	if err != nil {
		return nil, err
	}
	// The stream outlives ctx, in order to hear that the task's processes have ended.
	streamCtx, hangUp := context.WithCancel(context.Background())
	told := make(chan bool, 1)
	disarm := context.AfterFunc(ctx, func() {
		defer time.AfterFunc(stopPatience, hangUp).Stop()
		_, err := c.client.Cancel(streamCtx, &agentv1.CancelRequest{Id: r.id})
		told <- err == nil
		<-streamCtx.Done()
	})
	content := &sender{sources: r.call.Sources, turns: r.fleet.transfers}
	var reply *remote.Reply
	defer func() {
		gaveUp := streamCtx.Err() != nil
		hangUp()
		content.stop()
		if !disarm() && <-told {
			if r.stopping = true; gaveUp && r.call.Watcher != nil {
				r.call.Watcher.Warn("the task is still ending on the host; a package manager is left to finish")
			}
		}
	}()

	defer r.lendSSHAgent(c)()
	open := c.client.Run
	if r.call.Copy {
		open = agentv1.NewSessionServiceClient(c.link).Copy
	}
	if r.call.After != nil {
		open = c.client.RunAfter
	}
	stream, err := open(streamCtx)
	if err != nil {
		return nil, r.route.CallFailure(err)
	}
	content.stream = stream
	fresh := r.sentAt.IsZero()
	if fresh {
		r.sentAt = time.Now()
	}
	err = stream.Send(first)
	if fresh && r.call.OnSent != nil && !r.announced {
		r.announced = true
		isSlow := func(limit time.Duration) bool { return r.fleet.isSlow(c, limit) }
		r.call.OnSent(remote.Sent{ID: r.id, RoundTrip: r.fleet.roundTrip(c), IsSlow: isSlow})
	}
	if err == nil || errors.Is(err, io.EOF) { // The cause of an EOF shows on receiving.
		reply, err = r.receive(streamCtx, c, content)
	} else {
		err = r.route.CallFailure(err)
	}
	var failure *remote.Error
	if !errors.As(err, &failure) {
		return reply, err
	}
	turnedAway := failure.Class == remote.Identity || failure.Class == remote.Denied || errors.Is(err, errBusy)
	if fresh && turnedAway && r.replies.count == 0 {
		r.sentAt, r.known, r.heard = time.Time{}, false, false
	}
	if failure.Class == remote.Failed && !r.replies.ended { // Nobody will follow the task from here.
		stopCtx, cancel := context.WithTimeout(streamCtx, time.Second)
		defer cancel()
		_, _ = c.client.Cancel(stopCtx, &agentv1.CancelRequest{Id: r.id})
	}
	return nil, err
}

func (r *run) receive(ctx context.Context, c *conn, content *sender) (*remote.Reply, error) {
	for unacked := 0; ; {
		var response agentv1.RunResponse
		frame := wire.Frame{Message: &response}
		err := content.stream.RecvMsg(&frame)
		switch {
		case r.call.After != nil && !r.known && status.Code(err) == codes.Unimplemented:
			return nil, remote.ErrCannotFollow
		case err != nil:
			return nil, r.route.CallFailure(err)
		case response.GetRefusal().GetReason() == agentv1.Reason_REASON_NOT_RUN:
			r.finish(c)
			return nil, remote.ErrNotRun
		}
		if refusal := response.GetRefusal(); refusal != nil {
			return nil, refusalFailure(refusal)
		}
		r.known, r.heard = true, true
		if epoch := response.GetEpoch(); len(epoch) > 0 && r.epoch == nil {
			r.epoch = epoch
			if r.call.OnDefaultUser != nil {
				r.call.OnDefaultUser(response.GetDefaultUser())
			}
			r.warnOnce(r.fleet.learnEpoch(c, epoch))
		}
		if pull := response.GetPull(); pull != nil {
			if err := content.start(pull); err != nil {
				return nil, err
			}
		}
		event := response.GetEvent()
		if event == nil {
			continue
		}
		unacked += wire.EventCost(event, frame.Payload)
		if err := r.replies.add(event, frame.Payload); err != nil {
			return nil, err
		}
		if r.replies.ended {
			r.finish(c)
			if err := r.proveFirewall(c, response.GetFirewall()); err != nil {
				return nil, err
			}
			return r.replies.reply(event.GetOutcome(), response.GetUser())
		}
		if unacked >= wire.AckEvery {
			unacked = 0
			ack := &agentv1.AckRequest{Id: r.id, Offset: r.replies.count}
			go func() { _, _ = c.client.Ack(ctx, ack) }() // If it fails, so does the stream.
		}
	}
}

// finish lets the agent forget the task, and notes how fast the connection can be.
func (r *run) finish(c *conn) {
	r.fleet.noteExchange(c, time.Since(r.sentAt))
	r.fleet.mu.Lock()
	defer r.fleet.mu.Unlock()
	c.finished = append(c.finished, r.id)
}
