// Package fleet runs calls on agents: it keeps connections, retries what is safe to retry,
// and attaches again after a cut, so that no task runs twice.
package fleet

import (
	"cmp"
	"container/list"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
)

// Options configure a Fleet.
type Options struct {
	// Dialer reaches the agents. Close it after the Fleet.
	Dialer dial.Dialer
	// MaxConnections overrides what the descriptor limit allows.
	MaxConnections int
	// Patience overrides how long a cut task is sought before it counts as lost.
	Patience time.Duration
}

// Fleet implements remote.Fleet, with one connection for each agent.
type Fleet struct {
	options   Options
	slots     *semaphore.Weighted // One for each open connection.
	transfers *semaphore.Weighted // One for each pull being answered.
	warned    sync.Map
	firewalls sync.Map // Of *firewall, by the route's key.
	secret    string   // Makes the ids of lenders this run's own.

	mu      sync.Mutex
	conns   map[string]*conn
	byAgent map[string]*conn // By the name in the agent's certificate.
	idle    list.List        // Of *conn, the longest idle first.
	waiting int              // Callers that need a slot.
	closed  bool
}

var _ remote.Fleet = (*Fleet)(nil)

// New makes a Fleet, which connects to a host at its first call. Always Close it.
func New(options Options) *Fleet {
	options.Patience = cmp.Or(options.Patience, defaultPatience)
	return &Fleet{
		options:   options,
		secret:    rand.Text(),
		slots:     semaphore.NewWeighted(int64(cmp.Or(options.MaxConnections, connectionBudget()))),
		transfers: semaphore.NewWeighted(maxTransfers),
		conns:     map[string]*conn{},
		byAgent:   map[string]*conn{},
	}
}

// connectionBudget leaves each connection a descriptor for a file that it sends, and some for the rest of the program.
func connectionBudget() int {
	const reserve = 48
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return max(1, (int(min(limit.Cur, 1<<22))-reserve)/2)
}

// acquire returns a connection, and whether it was already open. Hand it back with release.
func (f *Fleet) acquire(ctx context.Context, r dial.Route) (c *conn, reused bool, err error) {
	c, reused, err = f.connect(ctx, r, false)
	if err != nil {
		return nil, false, err
	}
	if err := c.link.Admitted(ctx); err != nil {
		f.retire(c)
		f.release(c)
		return nil, false, err
	}
	return c, reused, nil
}

// connect is acquire, but the agent may yet refuse the connection. With hurry, a new one doesn't wait to hear.
func (f *Fleet) connect(ctx context.Context, r dial.Route, hurry bool) (c *conn, reused bool, err error) {
	for {
		f.mu.Lock()
		if f.closed {
			f.mu.Unlock()
			return nil, false, errClosed
		}
		c, shared := f.conns[r.Key]
		if !shared {
			c = &conn{Route: r, ready: make(chan struct{})}
			f.conns[r.Key] = c
		}
		if c.users++; c.idle != nil {
			f.idle.Remove(c.idle)
			c.idle = nil
		}
		f.mu.Unlock()
		if !shared {
			if c.err = f.dial(ctx, c, hurry); c.err != nil {
				c.abandoned = ctx.Err() != nil
				f.retire(c)
			}
			close(c.ready)
		}
		select {
		case <-c.ready:
		case <-ctx.Done():
			f.release(c)
			return nil, false, ctx.Err()
		}
		if c.err == nil {
			return c, shared, nil
		}
		if f.release(c); !shared || !c.abandoned {
			return nil, false, c.err
		}
	}
}

func (f *Fleet) release(c *conn) {
	f.mu.Lock()
	c.users--
	if c.users == 0 && !c.retired && f.waiting == 0 {
		c.idle = f.idle.PushBack(c)
	}
	unwanted := c.users == 0 && c.idle == nil
	if unwanted {
		f.unlist(c)
	}
	f.mu.Unlock()
	if unwanted {
		f.hangUp(c)
	}
}

// retire keeps further calls off a connection, which closes when its last one ends.
func (f *Fleet) retire(c *conn) {
	f.mu.Lock()
	f.unlist(c)
	unused := c.users == 0
	f.mu.Unlock()
	if unused {
		f.hangUp(c)
	}
}

func (f *Fleet) unlist(c *conn) {
	c.retired = true
	if f.conns[c.Key] == c {
		delete(f.conns, c.Key)
	}
	if f.byAgent[c.agent] == c {
		delete(f.byAgent, c.agent)
	}
	if c.idle != nil {
		f.idle.Remove(c.idle)
		c.idle = nil
	}
}

func (f *Fleet) hangUp(c *conn) {
	c.closing.Do(func() {
		if c.link != nil {
			c.link.Close()
			c.freeing.Do(f.freeSlot)
		}
	})
}

// takeSlot waits until another connection may be opened, closing an idle one if need be.
func (f *Fleet) takeSlot(ctx context.Context) error {
	if f.slots.TryAcquire(1) {
		return nil
	}
	f.mu.Lock()
	f.waiting++
	// Each task goes round the hosts in the same order, so the one used last is the one needed last.
	var spare *conn
	if latest := f.idle.Back(); latest != nil {
		spare = latest.Value.(*conn)
		f.unlist(spare)
	}
	f.mu.Unlock()
	if spare != nil {
		f.hangUp(spare)
	}
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.waiting--
	}()
	return f.slots.Acquire(ctx, 1)
}

func (f *Fleet) freeSlot() { f.slots.Release(1) }

// AwaitRoom implements remote.Fleet.
func (f *Fleet) AwaitRoom(ctx context.Context) { f.options.Dialer.AwaitRoom(ctx) }

// Reset implements remote.Fleet.
func (f *Fleet) Reset(target remote.Target) {
	r, err := f.options.Dialer.Route(target)
	if err != nil {
		return
	}
	f.mu.Lock()
	c := f.conns[r.Key]
	f.mu.Unlock()
	if c != nil {
		f.retire(c)
	}
}

// Close closes each connection once its calls have ended.
func (f *Fleet) Close() {
	const atOnce = 64 // A container's agent takes a while to end.
	f.mu.Lock()
	f.closed = true
	conns := slices.Collect(maps.Values(f.conns))
	f.mu.Unlock()
	var closing sync.WaitGroup
	for some := range slices.Chunk(conns, len(conns)/atOnce+1) {
		closing.Go(func() {
			for _, c := range some {
				f.retire(c)
			}
		})
	}
	closing.Wait()
}
