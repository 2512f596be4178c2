package tunnel

import (
	"context"
	"errors"
	"net"
	"sync"
)

// Hop is the other end of a tunnel.
type Hop struct {
	// Key is the same for the callers that may share a tunnel.
	Key string
	// Serial is that of the certificate that Connect shows. A new one gets a new tunnel, since the old may expire.
	Serial string
	// Connect must bound its own time, since it serves all who wait.
	Connect func(context.Context) (net.Conn, error)
}

// Pool keeps one tunnel to each hop. It is safe for concurrent use. Always Close it.
type Pool struct {
	lifetime context.Context
	end      context.CancelFunc

	mu      sync.Mutex
	tunnels map[string]*shared
}

type shared struct {
	serial string
	ready  chan struct{} // Closed once client or err is set.
	client *Client
	err    error
}

// NewPool makes a Pool.
func NewPool() *Pool {
	lifetime, end := context.WithCancel(context.Background())
	return &Pool{lifetime: lifetime, end: end, tunnels: map[string]*shared{}}
}

// Close ends every tunnel.
func (p *Pool) Close() { p.end() }

// Open connects through the hop's tunnel, which it makes if need be.
func (p *Pool) Open(ctx context.Context, hop Hop, request Request) (net.Conn, error) {
	conn, stale, err := p.open(ctx, hop, request)
	if stale {
		conn, _, err = p.open(ctx, hop, request)
	}
	return conn, err
}

// open reports a tunnel as stale if a new one may do better.
func (p *Pool) open(ctx context.Context, hop Hop, request Request) (_ net.Conn, stale bool, _ error) {
	tunnel := p.find(hop)
	select {
	case <-tunnel.ready:
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	if tunnel.err != nil {
		return nil, false, tunnel.err
	}
	conn, err := tunnel.client.Open(ctx, request)
	_, answered := errors.AsType[*Failure](err)
	if err == nil || ctx.Err() != nil || answered && !Is(err, Stopping) {
		return conn, false, err
	}
	p.forget(hop.Key, tunnel)
	tunnel.client.Retire()
	return nil, !errors.Is(err, ErrSilent), err
}

func (p *Pool) find(hop Hop) *shared {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.tunnels[hop.Key]
	if old != nil && old.serial == hop.Serial {
		return old
	}
	if old != nil {
		go old.retire()
	}
	tunnel := &shared{serial: hop.Serial, ready: make(chan struct{})}
	p.tunnels[hop.Key] = tunnel
	go p.keep(hop, tunnel)
	return tunnel
}

func (s *shared) retire() {
	<-s.ready
	if s.client != nil {
		s.client.Retire()
	}
}

// keep makes a tunnel, and lasts as long as it does.
func (p *Pool) keep(hop Hop, tunnel *shared) {
	conn, err := hop.Connect(p.lifetime)
	if err != nil {
		p.forget(hop.Key, tunnel)
		tunnel.err = err
		close(tunnel.ready)
		return
	}
	tunnel.client = NewClient(conn)
	close(tunnel.ready)
	select {
	case <-tunnel.client.Done():
	case <-p.lifetime.Done():
		tunnel.client.Close()
	}
	p.forget(hop.Key, tunnel)
}

func (p *Pool) forget(key string, tunnel *shared) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tunnels[key] == tunnel {
		delete(p.tunnels, key)
	}
}
