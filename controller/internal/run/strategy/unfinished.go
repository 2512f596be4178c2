package strategy

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// noteUnfinished keeps what a batch leaves undone. With cut, it has ended before its last task.
func (b *batch) noteUnfinished(ctx context.Context, cut bool) {
	for _, h := range b.hosts {
		h.record.stopped = cut && h.phase != ended
		if !h.record.stopped && !h.record.out() {
			continue
		}
		b.takeTopics(ctx, []*host{h})
		for _, handler := range b.handlers.dueFrom(0, []*host{h}) {
			h.record.pending = append(h.record.pending, handler.Label(cmp.Or(handler.name, value.Str(handler.Title()))))
		}
	}
}

// Unfinished says what the run has left undone of these playbooks. No play may be running.
func (r *Run) Unfinished(ctx context.Context, books []*playbook.Playbook) *eventsv1.Unfinished {
	for _, play := range r.unplayed(books) {
		hosts, _ := Hosts(ctx, r.Store, r.Store.Play(play, nil), play) // They may rest on what the run would have learned.
		for _, host := range hosts {
			r.record(host).stopped = true
		}
	}
	u := &eventsv1.Unfinished{}
	pending := map[string]*eventsv1.PendingHandler{}
	for _, host := range slices.Sorted(maps.Keys(r.records)) {
		record := r.records[host]
		switch {
		case record.unreachable:
			u.Unreachable = append(u.Unreachable, host)
		case record.recap.GetFailed() > 0 && (record.failed || record.stopped):
			u.Failed = append(u.Failed, host)
		case record.waiting || record.stopped && record.recap == nil:
			u.NotStarted = append(u.NotStarted, host)
		case record.failed || record.stopped:
			u.Stopped = append(u.Stopped, host)
		}
		for _, name := range slices.Compact(record.pending) {
			if pending[name] == nil {
				pending[name] = &eventsv1.PendingHandler{Name: name}
				u.PendingHandlers = append(u.PendingHandlers, pending[name])
			}
			pending[name].Hosts = append(pending[name].Hosts, host)
		}
	}
	return u
}

func (r *Run) unplayed(books []*playbook.Playbook) (plays []*playbook.Play) {
	for _, book := range books {
		plays = append(plays, book.Plays...)
	}
	return plays[min(r.playsBegun, len(plays)):]
}
