package task

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/emit"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// watcher turns what a running module does into events.
type watcher struct {
	*attempt
	stdout, stderr emit.Chunks
}

func (w *watcher) Output(stderr bool, data []byte) { w.output(stderr, data, false) }

func (w *watcher) flush() {
	w.output(false, nil, true)
	w.output(true, nil, true)
}

func (w *watcher) output(stderr bool, data []byte, final bool) {
	if !w.Stream || w.noLog {
		return
	}
	chunks := &w.stdout
	if stderr {
		chunks = &w.stderr
	}
	if shown := chunks.Next(w.Events.Mask(), data, final); len(shown) > 0 {
		w.send(&eventsv1.Event{Kind: &eventsv1.Event_Output{Output: &eventsv1.Output{Stderr: stderr, Data: shown}}})
	}
}

func (w *watcher) Progress(label string, done, total int64) {
	if !w.noLog {
		w.send(&eventsv1.Event{Kind: &eventsv1.Event_Progress{Progress: &eventsv1.Progress{Label: w.Events.Text(label), Done: done, Total: total}}})
	}
}

func (w *watcher) Retry(attempt int, wait time.Duration, cause *remote.Error) {
	failure := w.Events.Failure(cause)
	w.send(&eventsv1.Event{Kind: &eventsv1.Event_Retry{Retry: &eventsv1.Retry{
		Class: failure.GetClass(), Cause: failure.GetMessage(), Attempt: uint32(attempt), Wait: durationpb.New(wait),
	}}})
}
