package task

import (
	"bytes"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/emit"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// watcher turns what a running module does into events.
type watcher struct {
	*attempt
	tail *emit.Tail
}

func (a *attempt) newWatcher() *watcher {
	tail := &emit.Tail{Events: a.Events, Host: a.Host.Name, Task: a.ID}
	if a.noLog {
		tail.Hidden = "the task has no_log"
	} else if a.async > 0 {
		tail.Hidden = "a background job's output comes only at its end"
	}
	if a.delegate != nil {
		tail.DelegatedTo = a.delegate.Name
	}
	return &watcher{attempt: a, tail: tail}
}

func (w *watcher) Output(stderr bool, data []byte) {
	w.tail.Write(stderr, data)
	if w.Stream && !w.noLog && len(data) > 0 {
		output := &eventsv1.Output{Stderr: stderr, Data: bytes.Clone(data)}
		if w.delegate != nil {
			output.DelegatedTo = w.delegate.Name
		}
		w.emit(&eventsv1.Event{Kind: &eventsv1.Event_Output{Output: output}})
	}
}

func (w *watcher) Progress(label string, done, total int64) {
	if !w.noLog {
		w.emit(&eventsv1.Event{Kind: &eventsv1.Event_Progress{Progress: &eventsv1.Progress{Label: label, Done: done, Total: total}}})
	}
}

func (w *watcher) Retry(attempt int, wait time.Duration, cause *remote.Error) {
	failure := w.Events.Failure(cause)
	w.emit(&eventsv1.Event{Kind: &eventsv1.Event_Retry{Retry: &eventsv1.Retry{
		Class: failure.GetClass(), Cause: failure.GetMessage(), Attempt: uint32(attempt), Wait: durationpb.New(wait),
	}}})
}
