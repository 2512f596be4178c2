package tunnel

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echo sends back what a stream is sent, but reads nothing of one that is called "deaf".
func echo(lifetime context.Context) Handler {
	return func(_ context.Context, request Request) (func(net.Conn), error) {
		if request.Name == "closed" {
			return nil, syscall.ECONNREFUSED
		}
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			if request.Name == "deaf" {
				<-lifetime.Done()
			}
			_, _ = io.Copy(far, far)
		}()
		return Splice(near), nil
	}
}

// site is a hop whose every tunnel leads to the server of the moment.
type site struct {
	*testing.T
	pool    *Pool
	server  atomic.Pointer[Server]
	dialled atomic.Int32
	serial  string
}

func newSite(t *testing.T) *site {
	s := &site{T: t, pool: NewPool()}
	s.server.Store(&Server{})
	t.Cleanup(s.pool.Close)
	return s
}

func (s *site) open(name string) (net.Conn, error) {
	hop := Hop{Key: "hop", Serial: s.serial, Connect: func(context.Context) (net.Conn, error) {
		s.dialled.Add(1)
		near, far := net.Pipe()
		server := s.server.Load()
		go func() { _ = server.Serve(s.Context(), far, echo(s.Context())) }()
		return near, nil
	}}
	return s.pool.Open(s.Context(), hop, Request{Name: name, Timeout: time.Minute})
}

func (s *site) mustOpen(name string) net.Conn {
	conn, err := s.open(name)
	if err != nil {
		s.Fatal(err)
	}
	return conn
}

// echoes checks that size random bytes come back whole.
func (s *site) echoes(conn net.Conn, seed, size int) {
	sent, got := make([]byte, size), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(sent)
	go func() { _, _ = conn.Write(sent) }()
	if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(sent, got) {
		s.Errorf("stream %d came back changed: %v", seed, err)
	}
}

func (s *site) wantTunnels(n int32) {
	s.Helper()
	if got := s.dialled.Load(); got != n {
		s.Errorf("%d tunnels were made, not %d", got, n)
	}
}

func TestManyStreamsShareOneTunnel(t *testing.T) {
	s := newSite(t)
	sizes := rand.New(rand.NewPCG(1, 2))
	var all sync.WaitGroup
	for i := range 1500 { // More than yamux's backlog, and than its default limit.
		size := 1 << sizes.IntN(16)
		all.Go(func() {
			conn, err := s.open("")
			if err != nil {
				t.Error(err)
				return
			}
			s.echoes(conn, i, size)
		})
	}
	all.Wait()
	if _, err := s.open("closed"); !Is(err, Refused) {
		t.Errorf("a refusal came back as %v", err)
	}
	s.wantTunnels(1)
}

func TestAStreamThatIsNotReadStallsNoOther(t *testing.T) {
	s := newSite(t)
	deaf := s.mustOpen("deaf")
	if _, err := deaf.Write(make([]byte, firstWindow/2)); err != nil {
		t.Fatal(err)
	}
	stalled := make(chan error)
	go func() {
		_, err := deaf.Write(make([]byte, 4*firstWindow))
		stalled <- err
	}()
	s.echoes(s.mustOpen(""), 1, 8*firstWindow)
	_ = deaf.Close()
	if <-stalled == nil {
		t.Error("the tunnel took more than a window of bytes that nobody read")
	}
}

func TestOpenStreamsOutlastTheirTunnelsReplacement(t *testing.T) {
	s := newSite(t)
	beforeDrain := s.mustOpen("")
	awaitStreams := s.server.Swap(&Server{}).Drain()
	beforeRenewal := s.mustOpen("")
	s.wantTunnels(2)
	s.serial = "renewed"
	s.echoes(s.mustOpen(""), 1, 100)
	s.wantTunnels(3)
	s.echoes(beforeRenewal, 2, 100)
	s.echoes(beforeDrain, 3, 100)
	_ = beforeDrain.Close()
	awaitStreams()
}
