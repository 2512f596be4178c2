package sdk

import (
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/drover-project/drover/internal/wire"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

const (
	// outputDelay lets a quick command's output share one message with its result.
	outputDelay   = 10 * time.Millisecond
	progressDelay = 200 * time.Millisecond
)

var errEnded = errors.New("the task has ended")

// emitter is the one sender on a task's stream. Its writers block while the controller is behind.
type emitter struct {
	stream grpc.ServerStream

	mu         sync.Mutex
	pending    *modulev1.Event
	timer      *time.Timer
	progressAt time.Time
	err        error
}

// event returns the event being gathered, which is sent within outputDelay.
func (e *emitter) event() *modulev1.Event {
	if e.pending == nil {
		e.pending = &modulev1.Event{}
		e.timer = time.AfterFunc(outputDelay, func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.flush()
		})
	}
	return e.pending
}

func (e *emitter) take() *modulev1.Event {
	event := e.pending
	if event != nil {
		e.timer.Stop()
		e.pending = nil
	}
	return event
}

func (e *emitter) flush() {
	if event := e.take(); event != nil {
		e.send(&modulev1.RunResponse{Event: event}, nil)
	}
}

func (e *emitter) send(message *modulev1.RunResponse, payload mem.BufferSlice) {
	if e.err == nil {
		e.err = e.stream.SendMsg(&wire.Frame{Message: message, Payload: payload})
	}
}

func (e *emitter) progress(label string, done, total int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.pending == nil && done != total && time.Since(e.progressAt) < progressDelay {
		return
	}
	e.progressAt = time.Now()
	e.event().Progress = &modulev1.Progress{Label: []byte(label), Done: done, Total: total}
}

func (e *emitter) pull(pull *modulev1.Pull) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.send(&modulev1.RunResponse{Pull: pull}, nil)
	return e.err
}

// addResult adds the next part of the result, which is sent within outputDelay.
func (e *emitter) addResult(part []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for chunk := range slices.Chunk(part, wire.ChunkSize/2) {
		if len(e.pending.GetResult())+len(chunk) > wire.ChunkSize/2 {
			e.flush()
		}
		event := e.event()
		event.Result = append(event.Result, chunk...)
	}
}

func (e *emitter) sendPending() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.flush()
}

// finish sends the rest of the result, and the outcome.
func (e *emitter) finish(result []byte, outcome *modulev1.Outcome) {
	e.mu.Lock()
	defer e.mu.Unlock()
	event := e.take()
	if event == nil {
		event = &modulev1.Event{}
	}
	if len(event.GetResult()) > 0 {
		result = append(event.Result, result...)
	}
	for ; len(result) > wire.ChunkSize; result = result[wire.ChunkSize:] {
		e.send(&modulev1.RunResponse{Event: &modulev1.Event{Result: result[:wire.ChunkSize]}}, nil)
	}
	event.Result, event.Outcome = result, outcome
	e.send(&modulev1.RunResponse{Event: event}, nil)
	e.err = errEnded
}

type outputWriter struct {
	*emitter
	stderr bool
}

func (w outputWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for part := range slices.Chunk(data, wire.ChunkSize/2) {
		event := w.event()
		if w.stderr {
			event.Stderr = append(event.Stderr, part...)
		} else {
			event.Stdout = append(event.Stdout, part...)
		}
		if len(event.Stdout)+len(event.Stderr) >= wire.ChunkSize/2 {
			w.flush()
		}
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(data), nil
}

type dataWriter struct{ *emitter }

func (w dataWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for part := range slices.Chunk(data, wire.ChunkSize) {
		w.send(&modulev1.RunResponse{Event: &modulev1.Event{}}, mem.BufferSlice{mem.Copy(part, wire.Buffers())})
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(data), nil
}
