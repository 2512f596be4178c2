package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/drover-project/drover/agent/internal/pool"
	"github.com/drover-project/drover/internal/sys/proctree"
	"github.com/drover-project/drover/internal/wire"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// finishLimit is how long a stopped task's package manager may take to finish.
const finishLimit = 15 * time.Minute

// relay runs a task in a plugin, hands its events to emit, and returns the last one.
func (t *task) relay(key pool.Key, request *modulev1.Task, emit sink) *modulev1.Event {
	plugins := t.server.pool
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	plugin, stream, err := t.open(ctx, key)
	if err != nil {
		return failure(err)
	}
	t.feeding.Lock()
	t.input = stream
	_ = stream.SendMsg(&modulev1.RunRequest{Task: request}) // A failure shows on receiving.
	t.feeding.Unlock()

	answered, ended := make(chan struct{}), make(chan struct{})
	disarm := context.AfterFunc(t.ctx, func() {
		defer close(ended)
		interrupt(plugin, answered)
	})
	last := t.receive(stream, emit)
	close(answered)
	interrupted := !disarm()
	if interrupted {
		<-ended
	} else {
		t.cancel(stopCause(modulev1.Ending_ENDING_RETURNED))
	}
	switch {
	case last == nil:
		cause, trace := plugin.ExplainCrash()
		last = failure(fmt.Errorf("the plugin died while running %s (%s); the task may have done part of its work", request.GetModule(), cause))
		last.Outcome.Ending, last.Outcome.Trace = modulev1.Ending_ENDING_CRASHED, []byte(trace)
	case interrupted || last.GetOutcome().GetEnding() != modulev1.Ending_ENDING_RETURNED:
		plugin.EndTree()
	case !last.GetOutcome().GetRetire():
		_ = stream.RecvMsg(new(modulev1.RunResponse)) // Reading the end spares a reset.
		plugins.Put(plugin)
		return last
	}
	plugins.Retire(plugin)
	return last
}

// open starts a stream on a plugin. Until the task is sent, passing over a dead one is safe.
func (t *task) open(ctx context.Context, key pool.Key) (*pool.Plugin, grpc.ClientStream, error) {
	for t.ctx.Err() == nil {
		plugin, err := t.server.pool.Get(t.ctx, key)
		if err != nil {
			return nil, nil, err
		}
		stream, err := plugin.Run(ctx)
		if err == nil {
			return plugin, stream, nil
		}
		t.server.pool.Retire(plugin)
		if !plugin.Used {
			return nil, nil, fmt.Errorf("reach the plugin: %w", err)
		}
	}
	return nil, nil, errors.New("the task was stopped before it began")
}

// receive returns the event with the outcome, or nil if the plugin broke off.
func (t *task) receive(stream grpc.ClientStream, emit sink) *modulev1.Event {
	for {
		var response modulev1.RunResponse
		frame := wire.Frame{Message: &response}
		switch err := stream.RecvMsg(&frame); {
		case err != nil:
			return nil
		case response.GetPull() != nil:
			t.spool.SetPull(response.GetPull())
		case response.GetEvent().GetOutcome() != nil:
			return response.GetEvent()
		case response.GetEvent() != nil:
			emit(response.GetEvent(), frame.Payload)
		}
	}
}

// feed passes a chunk of content on to the plugin, without decoding or copying it.
func (t *task) feed(chunk *modulev1.Chunk, payload mem.BufferSlice) {
	if chunk != nil {
		t.feeding.Lock()
		defer t.feeding.Unlock()
		if t.spool.TakeChunk(chunk, cmp.Or(int(chunk.GetUnpackedSize()), payload.Len())) {
			// If the module has ended, it doesn't need the rest.
			_ = t.input.SendMsg(&wire.Frame{Message: &modulev1.RunRequest{Chunk: chunk}, Payload: payload})
			return
		}
	}
	payload.Free()
}

// interrupt tells a module to stop and ends its processes. If it still doesn't answer, its plugin goes too.
func interrupt(plugin *pool.Plugin, answered <-chan struct{}) {
	within := func(limit time.Duration) bool {
		select {
		case <-answered:
			return true
		case <-time.After(limit):
			return false
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), proctree.Grace)
	defer cancel()
	if response, _ := plugin.Cancel(ctx, &modulev1.CancelRequest{}); response.GetFinishing() {
		within(finishLimit)
	}
	plugin.EndTree()
	if !within(proctree.Grace) {
		plugin.Kill()
	}
}
