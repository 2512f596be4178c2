package tunnel

import (
	"cmp"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-yamux/v5"

	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// requestTime is how long a new stream has to say where it leads.
const requestTime = 30 * time.Second

// Handler decides on a request before ctx ends. If it agrees, carry is given the stream, and must close it.
type Handler func(ctx context.Context, request Request) (carry func(stream net.Conn), err error)

// Server is the end of tunnels that takes requests. Its zero value is ready, and safe for concurrent use.
type Server struct {
	mu       sync.Mutex
	draining bool
	streams  sync.WaitGroup
}

// Serve takes over conn, and returns why it ended. Ending ctx ends it too.
func (s *Server) Serve(ctx context.Context, conn net.Conn, handle Handler) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, _ := yamux.Server(conn, settings(MaxStreams), nil) // Only bad settings make it fail.
	context.AfterFunc(ctx, func() { _ = session.Close() })
	for {
		accepted, err := session.AcceptStream()
		if err != nil {
			return err
		}
		go s.answer(ctx, &stream{Conn: accepted, closed: func() {}}, handle)
	}
}

func (s *Server) answer(ctx context.Context, stream net.Conn, handle Handler) {
	var asked agentv1.TunnelRequest
	_ = stream.SetReadDeadline(time.Now().Add(requestTime))
	if err := receive(stream, &asked); err != nil {
		_ = stream.Close()
		return
	}
	_ = stream.SetReadDeadline(time.Time{})
	if !s.admit() {
		refuse(stream, Fail(Stopping, "it is stopping"))
		return
	}
	defer s.streams.Done()
	timeout := time.Duration(min(asked.GetTimeoutMs(), maxTimeout.Milliseconds())) * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, timeout)
	carry, err := handle(ctx, Request{Address: asked.GetAddress(), Name: asked.GetName(), Timeout: timeout})
	cancel()
	if err != nil {
		refuse(stream, FailureOf(err))
		return
	}
	_ = send(stream, &agentv1.TunnelResponse{}) // If it fails, so does carry's first read.
	carry(stream)
}

func refuse(stream net.Conn, why *Failure) {
	_ = send(stream, &agentv1.TunnelResponse{Failure: why.Kind, Message: []byte(why.Text)})
	_ = stream.Close()
}

func (s *Server) admit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.draining {
		s.streams.Add(1)
	}
	return !s.draining
}

// Drain refuses further requests. The function that it returns waits for the streams that are being carried.
func (s *Server) Drain() (wait func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draining = true
	return s.streams.Wait
}

// Splice carries a stream to onward and back, until either ends. It then closes both.
func Splice(onward net.Conn) (carry func(stream net.Conn)) {
	return func(stream net.Conn) {
		var both sync.WaitGroup
		pass := func(to, from net.Conn) {
			pump(to, from)
			_ = to.Close()
			_ = from.Close()
		}
		both.Go(func() { pass(onward, stream) })
		pass(stream, onward)
		both.Wait()
	}
}

// pump copies until an error. It holds a large buffer only while bulk data flows, since most streams are idle.
func pump(to io.Writer, from io.Reader) {
	small := make([]byte, 4<<10)
	for flowing := false; ; {
		var n int
		var err error
		if flowing {
			large := wire.Buffers().Get(wire.ChunkSize)
			n, err = copyOnce(to, from, *large)
			wire.Buffers().Put(large)
		} else {
			n, err = copyOnce(to, from, small)
		}
		if err != nil {
			return
		}
		flowing = n >= len(small)
	}
}

func copyOnce(to io.Writer, from io.Reader, buffer []byte) (int, error) {
	n, readErr := from.Read(buffer)
	if n == 0 {
		return 0, readErr
	}
	_, err := to.Write(buffer[:n])
	return n, cmp.Or(err, readErr)
}
