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

// dialGate bounds the handshakes under way. The bound grows while they succeed
// quickly and shrinks while they succeed slowly, since under load more at once
// would only time them all out. Otherwise a slow one is a frozen host, and stops
// counting so that it doesn't hold up healthy ones.
type dialGate struct {
	places *semaphore.Weighted

	mu        sync.Mutex
	withheld  int       // Places that are filled in order to lower the bound.
	congested time.Time // When a handshake last succeeded slowly.
}

func newDialGate() *dialGate {
	g := &dialGate{places: semaphore.NewWeighted(maxDials), withheld: maxDials - firstDials}
	g.places.TryAcquire(int64(g.withheld))
	return g
}

// enter waits for a place, and returns how to give it up.
func (g *dialGate) enter(ctx context.Context) (leave func(succeeded bool), err error) {
	if err := g.places.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	began, counted := time.Now(), true
	free := func(grow bool) {
		if !counted {
			return
		}
		counted = false
		g.places.Release(1)
		if grow && g.withheld > 0 {
			g.withheld--
			g.places.Release(1)
		}
	}
	timer := time.AfterFunc(2*slowDial, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if time.Since(g.congested) > 10*slowDial {
			free(true)
		}
	})
	return func(succeeded bool) {
		timer.Stop()
		g.mu.Lock()
		defer g.mu.Unlock()
		took := time.Since(began)
		if succeeded && took > slowDial {
			if g.congested = time.Now(); counted && maxDials-g.withheld > minDials {
				g.withheld, counted = g.withheld+1, false
				return
			}
		}
		free(succeeded && took < slowDial/2)
	}, nil
}
