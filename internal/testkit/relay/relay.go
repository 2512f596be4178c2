// Package relay is a loopback TCP forwarder that a test can cut or freeze.
package relay

import (
	"net"
	"sync"
	"testing"
)

// Relay forwards its own port to a target.
type Relay struct {
	listener net.Listener
	running  sync.WaitGroup

	mu      sync.Mutex
	thawed  *sync.Cond
	target  string
	conns   map[net.Conn]bool
	refuse  int
	frozen  bool
	muted   bool
	closed  bool
	budget  int64 // Bytes until the next cut, if positive.
	every   int64
	dialled int
}

// New starts a relay, which ends with the test.
func New(t testing.TB, target string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{listener: listener, target: target, conns: map[net.Conn]bool{}}
	r.thawed = sync.NewCond(&r.mu)
	r.running.Go(r.accept)
	t.Cleanup(func() {
		_ = listener.Close()
		r.change(func() { r.closed, r.frozen = true, false; r.cut() })
		r.running.Wait()
	})
	return r
}

// Address is where to dial.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// Port is the port of Address.
func (r *Relay) Port() int { return r.listener.Addr().(*net.TCPAddr).Port }

// Retarget sends later connections elsewhere.
func (r *Relay) Retarget(target string) { r.change(func() { r.target = target }) }

// CloseNext closes the next n connections as soon as they are accepted.
func (r *Relay) CloseNext(n int) { r.change(func() { r.refuse = n }) }

// Cut closes every open connection, and ends a Mute.
func (r *Relay) Cut() { r.change(r.cut) }

// CutEvery cuts whenever that many more bytes are about to pass, in either direction. Zero stops it.
func (r *Relay) CutEvery(bytes int64) { r.change(func() { r.budget, r.every = bytes, bytes }) }

// Mute loses all that the target sends, until the next cut.
func (r *Relay) Mute() { r.change(func() { r.muted = true }) }

// Freeze holds all traffic, while connections stay open, until it is called with false.
func (r *Relay) Freeze(frozen bool) { r.change(func() { r.frozen = frozen }) }

// Connections counts those accepted so far.
func (r *Relay) Connections() (n int) {
	r.change(func() { n = r.dialled })
	return n
}

func (r *Relay) change(apply func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	apply()
	r.thawed.Broadcast()
}

func (r *Relay) cut() {
	for conn := range r.conns {
		_ = conn.Close()
	}
	clear(r.conns)
	r.muted = false
}

func (r *Relay) accept() {
	for {
		near, err := r.listener.Accept()
		if err != nil {
			return
		}
		r.change(func() {
			r.dialled++
			var far net.Conn
			if r.refuse > 0 {
				r.refuse--
			} else if !r.closed {
				far, _ = net.Dial("tcp", r.target)
			}
			if far == nil {
				_ = near.Close()
				return
			}
			r.conns[near], r.conns[far] = true, true
			r.running.Go(func() { r.forward(far, near, false) })
			r.running.Go(func() { r.forward(near, far, true) })
		})
	}
}

func (r *Relay) forward(to, from net.Conn, fromTarget bool) {
	defer r.change(func() {
		_, _ = to.Close(), from.Close()
		delete(r.conns, to)
		delete(r.conns, from)
	})
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if r.admit(n, fromTarget) {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
		if err != nil {
			return
		}
	}
}

func (r *Relay) admit(n int, fromTarget bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.frozen {
		r.thawed.Wait()
	}
	if r.budget -= int64(n); r.every > 0 && r.budget <= 0 {
		r.budget = r.every
		r.cut()
	}
	return !r.muted || !fromTarget
}
