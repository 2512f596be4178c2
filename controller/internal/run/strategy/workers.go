package strategy

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// fewWorkers start without regard to the queue for connections, and manyWorkers without regard to their pace.
	fewWorkers, manyWorkers = 128, 1024
	// Workers are too few if, in one paceInterval, less than one in slowPace has got through a host.
	paceInterval = 250 * time.Millisecond
	slowPace     = 8
)

// workers takes hosts through a task. Each worker holds a stack and a rendered task, so
// there are only as many as keep the hosts moving: for a slow task, one for each host.
type workers struct {
	hosts int
	run   func(i int)

	taken, finished atomic.Int64
	allTaken        chan struct{}
}

// forEachHost calls run for each index below hosts, up to width at once, until a cancel.
func (b *batch) forEachHost(ctx context.Context, hosts, width int, run func(i int)) {
	w := &workers{hosts: hosts, run: run, allTaken: make(chan struct{})}
	var working sync.WaitGroup
	enough := manyWorkers
	for count := 1; count < width && w.wanted(ctx); count++ {
		if count == enough {
			w.awaitSlowPace(ctx, count)
			enough *= 2
		}
		if count >= fewWorkers {
			b.Fleet.AwaitRoom(ctx)
		}
		working.Go(func() { w.work(ctx) })
		// Each gets under way before the next is made, so that one whose host has answered can take a further host.
		runtime.Gosched()
	}
	w.work(ctx)
	working.Wait()
}

func (w *workers) wanted(ctx context.Context) bool {
	return ctx.Err() == nil && int(w.taken.Load()) < w.hosts
}

func (w *workers) work(ctx context.Context) {
	for w.wanted(ctx) {
		taken := int(w.taken.Add(1))
		if taken > w.hosts {
			return
		}
		if taken == w.hosts {
			close(w.allTaken)
		}
		w.run(taken - 1)
		w.finished.Add(1)
	}
}

func (w *workers) awaitSlowPace(ctx context.Context, count int) {
	for {
		before := w.finished.Load()
		select {
		case <-time.After(paceInterval):
		case <-w.allTaken:
			return
		case <-ctx.Done():
			return
		}
		if int(w.finished.Load()-before)*slowPace < count {
			return
		}
	}
}
