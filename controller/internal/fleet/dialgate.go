package fleet

import (
	"context"
	"sync"
	"time"
)

const (
	maxDials = 256
	slowDial = 2 * time.Second
)

// dialGate bounds the handshakes under way. A slow one stops counting, so that
// frozen hosts don't hold up healthy ones. But if those that succeed are slow
// too, the cause is load, and letting more in would only time them all out.
type dialGate struct {
	places chan struct{}

	mu        sync.Mutex
	congested time.Time // When a handshake last succeeded slowly.
}

// enter waits for a place, and returns how to give it up.
func (g *dialGate) enter(ctx context.Context) (leave func(succeeded bool), err error) {
	select {
	case g.places <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	began, free := time.Now(), sync.OnceFunc(func() { <-g.places })
	g.mu.Lock()
	defer g.mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(slowDial, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if time.Since(g.congested) > slowDial {
			free()
		} else {
			timer.Reset(slowDial)
		}
	})
	return func(succeeded bool) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if succeeded && time.Since(began) > slowDial/2 {
			g.congested = time.Now()
		}
		timer.Stop()
		free()
	}, nil
}
