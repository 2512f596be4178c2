// Package fleet runs calls on agents: it dials, retries what is safe to retry,
// and attaches again after a cut, so that no task runs twice.
package fleet

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
)

// Directory says where hosts are, and who the controller is. *home.Home is one.
type Directory interface {
	Resolve(target remote.Target) (home.Endpoint, error)
	Identity() (*identity.Store, error)
}

// Options configure a Fleet.
type Options struct {
	Home Directory
	// Local connects to the agent for tasks on this machine.
	Local func(ctx context.Context) (net.Conn, error)
	// LocalAs connects to one that runs as another user.
	LocalAs func(ctx context.Context, user, password string) (net.Conn, error)
	// LocalJobs, if set, takes the place of Local for background jobs, which may outlive the run.
	LocalJobs func(ctx context.Context) (net.Conn, error)
	// MaxConnections overrides what the descriptor limit allows.
	MaxConnections int
	// Patience overrides how long a cut task is sought before it counts as lost.
	Patience time.Duration
}

// Fleet implements remote.Fleet, with one connection for each agent.
type Fleet struct {
	options   Options
	identity  func() (*identity.Store, error)
	slots     chan struct{} // One for each open connection.
	dials     *dialGate
	transfers chan struct{} // One for each pull being answered.
	warned    sync.Map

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
		identity:  sync.OnceValues(func() (*identity.Store, error) { return options.Home.Identity() }),
		slots:     make(chan struct{}, cmp.Or(options.MaxConnections, connectionBudget())),
		dials:     newDialGate(),
		transfers: make(chan struct{}, maxTransfers),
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

// route is a target, resolved.
type route struct {
	home.Endpoint
	key     string
	local   func(context.Context) (net.Conn, error) // Nil for another host.
	timeout time.Duration
}

func (f *Fleet) route(target remote.Target) (route, error) {
	r := route{timeout: cmp.Or(target.ConnectTimeout, defaultConnectTimeout)}
	if target.Local {
		if f.options.Local == nil {
			return r, &remote.Error{Host: target.Name, Class: remote.Denied, Err: errors.New("tasks can't run on this controller itself")}
		}
		if r.local = f.options.Local; target.SudoUser != "" && f.options.LocalAs != nil {
			r.key = "sudo:" + target.SudoUser
			r.local = func(ctx context.Context) (net.Conn, error) {
				return f.options.LocalAs(ctx, target.SudoUser, target.SudoPassword)
			}
		} else if target.ForJobs && f.options.LocalJobs != nil {
			r.key, r.local = "jobs", f.options.LocalJobs
		}
		return r, nil
	}
	var err error
	r.Endpoint, err = f.options.Home.Resolve(target)
	r.key = r.Address + " " + strings.Join(r.Names, " ")
	return r, err
}

// acquire returns a connection, and whether it was already open. Hand it back with release.
func (f *Fleet) acquire(ctx context.Context, r route) (c *conn, reused bool, err error) {
	for {
		f.mu.Lock()
		if f.closed {
			f.mu.Unlock()
			return nil, false, errClosed
		}
		c, shared := f.conns[r.key]
		if !shared {
			c = &conn{route: r, ready: make(chan struct{})}
			f.conns[r.key] = c
		}
		if c.users++; c.idle != nil {
			f.idle.Remove(c.idle)
			c.idle = nil
		}
		f.mu.Unlock()
		if !shared {
			if c.err = f.dial(ctx, c); c.err != nil {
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
	if f.conns[c.key] == c {
		delete(f.conns, c.key)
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
		if c.grpc != nil {
			_ = c.grpc.Close()
			_ = c.socket.Close()
			<-f.slots
		}
	})
}

// takeSlot waits until another connection may be opened, closing an idle one if need be.
func (f *Fleet) takeSlot(ctx context.Context) error {
	select {
	case f.slots <- struct{}{}:
		return nil
	default:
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
	select {
	case f.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Reset implements remote.Fleet.
func (f *Fleet) Reset(target remote.Target) {
	r, err := f.route(target)
	if err != nil {
		return
	}
	f.mu.Lock()
	c := f.conns[r.key]
	f.mu.Unlock()
	if c != nil {
		f.retire(c)
	}
}

// Close closes each connection once its calls have ended.
func (f *Fleet) Close() {
	var closing sync.WaitGroup
	f.mu.Lock()
	f.closed = true
	for _, c := range f.conns {
		closing.Go(func() { f.retire(c) })
	}
	f.mu.Unlock()
	closing.Wait()
}
