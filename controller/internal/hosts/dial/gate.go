package dial

import (
	"context"
	"sync"
	"time"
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
	places chan struct{}

	mu        sync.Mutex
	withheld  int       // Places that are filled in order to lower the bound.
	congested time.Time // When a handshake last succeeded slowly.
}

func newDialGate() *dialGate {
	g := &dialGate{places: make(chan struct{}, maxDials), withheld: maxDials - firstDials}
	for range g.withheld {
		g.places <- struct{}{}
	}
	return g
}

// enter waits for a place, and returns how to give it up.
func (g *dialGate) enter(ctx context.Context) (leave func(succeeded bool), err error) {
	select {
	case g.places <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	began, counted := time.Now(), true
	free := func(grow bool) {
		if !counted {
			return
		}
		counted = false
		<-g.places
		if grow && g.withheld > 0 {
			g.withheld--
			<-g.places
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
