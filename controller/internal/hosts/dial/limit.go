package dial

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	minDials, firstDials, maxDials = 16, 64, 512

	slowDial = time.Second
)

// dialLimit bounds the handshakes under way. The bound grows while they succeed
// quickly and shrinks while they succeed slowly, since under load more at once
// would only time them all out. Otherwise a slow one is a frozen host, and stops
// counting so that it doesn't hold up healthy ones.
type dialLimit struct {
	places *semaphore.Weighted

	mu        sync.Mutex
	withheld  int       // Places that are filled in order to lower the bound.
	congested time.Time // When a handshake last succeeded slowly.
}

func newDialLimit() *dialLimit {
	l := &dialLimit{places: semaphore.NewWeighted(maxDials), withheld: maxDials - firstDials}
	l.places.TryAcquire(int64(l.withheld))
	return l
}

// awaitRoom goes through the queue, and keeps no place.
func (l *dialLimit) awaitRoom(ctx context.Context) {
	if l.places.Acquire(ctx, 1) == nil {
		l.places.Release(1)
	}
}

// enter waits for a place, and returns how to give it up.
func (l *dialLimit) enter(ctx context.Context) (leave func(succeeded bool), err error) {
	if err := l.places.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	began, counted := time.Now(), true
	free := func(grow bool) {
		if !counted {
			return
		}
		counted = false
		l.places.Release(1)
		if grow && l.withheld > 0 {
			l.withheld--
			l.places.Release(1)
		}
	}
	timer := time.AfterFunc(2*slowDial, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if time.Since(l.congested) > 10*slowDial {
			free(true)
		}
	})
	return func(succeeded bool) {
		timer.Stop()
		l.mu.Lock()
		defer l.mu.Unlock()
		took := time.Since(began)
		if succeeded && took > slowDial {
			if l.congested = time.Now(); counted && maxDials-l.withheld > minDials {
				l.withheld, counted = l.withheld+1, false
				return
			}
		}
		free(succeeded && took < slowDial/2)
	}, nil
}
