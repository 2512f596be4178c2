package tunnel

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-yamux/v5"

	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// answerTime is how long after a request's timeout its answer may still come.
const answerTime = 2 * time.Second

// ErrSilent says that a tunnel's other end did not answer a request.
var ErrSilent = errors.New("it does not answer")

// Opener connects to where a request says.
type Opener interface {
	Open(ctx context.Context, request Request) (net.Conn, error)
}

// Client is the end of a tunnel that opens streams. It is safe for concurrent use.
type Client struct {
	session *yamux.Session

	mu      sync.Mutex
	streams int
	retired bool
}

// NewClient takes over conn.
func NewClient(conn net.Conn) *Client {
	session, _ := yamux.Client(conn, settings(0), nil) // Only bad settings make it fail.
	return &Client{session: session}
}

// Open connects through the tunnel. An error is a *Failure if the other end gave it.
func (c *Client) Open(ctx context.Context, request Request) (net.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, request.Timeout+answerTime, ErrSilent)
	defer cancel()
	c.count(1)
	opened, err := c.session.OpenStream(ctx)
	if err != nil {
		c.count(-1)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	conn := &stream{Conn: opened, closed: sync.OnceFunc(func() { c.count(-1) })}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = ask(conn, request)
	if !stop() {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func ask(conn net.Conn, request Request) error {
	err := send(conn, &agentv1.TunnelRequest{Address: request.Address, Name: request.Name, TimeoutMs: request.Timeout.Milliseconds()})
	if err != nil {
		return err
	}
	var response agentv1.TunnelResponse
	if err := receive(conn, &response); err != nil {
		return err
	}
	if kind := response.GetFailure(); kind != agentv1.TunnelFailure_TUNNEL_FAILURE_UNSPECIFIED {
		return Fail(kind, "%s", response.GetMessage())
	}
	return nil
}

func (c *Client) count(streams int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams += streams
	if c.retired && c.streams == 0 {
		go c.Close()
	}
}

// Retire closes the tunnel once its streams have ended.
func (c *Client) Retire() {
	c.mu.Lock()
	c.retired = true
	c.mu.Unlock()
	c.count(0)
}

// Done is closed when the tunnel has ended.
func (c *Client) Done() <-chan struct{} { return c.session.CloseChan() }

// Close ends the tunnel and its streams.
func (c *Client) Close() { _ = c.session.Close() }

// stream is one connection in a tunnel.
type stream struct {
	net.Conn
	closed func()
}

// Close ends reading and writing at once. Telling the other end may wait behind a dead link, so that goes on apart.
func (s *stream) Close() error {
	_ = s.SetDeadline(time.Unix(1, 0))
	go func() {
		_ = s.Conn.Close()
		s.closed()
	}()
	return nil
}
