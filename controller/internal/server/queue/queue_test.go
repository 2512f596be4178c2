package queue

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/server/store"
)

// backlog stands for the store: it knows what is due, and lets one worker take each.
type backlog struct {
	mu      sync.Mutex
	due     map[string]bool
	refused bool
	done    chan string
}

func (b *backlog) list(context.Context) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.due)), nil
}

func (b *backlog) do(_ context.Context, id string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if id == "refused" && !b.refused {
		b.refused = true
		return ErrTryAgain
	}
	if b.due[id] || id == "refused" {
		delete(b.due, id)
		b.done <- id
	}
	return nil
}

func TestWorkWithNoTicketIsPutBackInOrderAndARefusalIsTriedAgain(t *testing.T) {
	b := &backlog{due: map[string]bool{}, done: make(chan string)}
	for i := range 20 {
		b.due[fmt.Sprintf("%02d", i)] = true
	}
	want, _ := b.list(t.Context())
	q := &Queue{Patience: time.Hour, Log: zap.NewNop()}
	q.UseSQLite()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		q.Run(ctx, map[store.WorkKind]Worker{
			store.RunJob:  {Slots: 1, Due: new(backlog).list},
			store.Deliver: {Slots: 1, Poll: 100 * time.Millisecond, OnDemand: true, Due: b.list, Do: b.do},
		})
	})
	defer running.Wait()
	defer stop()
	for _, id := range want {
		if got := <-b.done; got != id {
			t.Errorf("%s came in place of %s", got, id)
		}
	}
	q.Add(ctx, []store.Work{{Kind: store.Deliver, ID: "refused"}})
	if got := <-b.done; got != "refused" {
		t.Errorf("then came %s", got)
	}
}
