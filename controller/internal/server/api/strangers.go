package api

import (
	"context"
	"net"
	"sync"

	"google.golang.org/grpc/peer"
)

// strangerRoom is how much is read from a connection for calls that have shown no credentials.
// gRPC has one limit for all messages, and that must have room for the list of a bundle's files.
const strangerRoom = 256 << 10

// WaryListener gives connections that can't fill the server's memory before they are trusted.
type WaryListener struct{ net.Listener }

// Accept implements net.Listener.
func (l WaryListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	wary := &waryConn{Conn: conn}
	wary.changed.L = &wary.mu
	return wary, nil
}

// waryConn stops reading past strangerRoom, until it is trusted or its calls have ended.
// If neither happens, it hears no answer to its pings, and gRPC closes it.
type waryConn struct {
	net.Conn

	mu          sync.Mutex
	changed     sync.Cond
	calls, read int
	unlimited   bool
}

func (c *waryConn) Read(into []byte) (int, error) {
	c.mu.Lock()
	for !c.unlimited && c.calls > 0 && c.read > strangerRoom {
		c.changed.Wait()
	}
	c.mu.Unlock()
	n, err := c.Conn.Read(into)
	c.update(func() { c.read += n })
	return n, err
}

func (c *waryConn) Close() error {
	c.trust() // A waiting Read must find it closed.
	return c.Conn.Close()
}

func (c *waryConn) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.changed.Broadcast()
}

func (c *waryConn) trust() { c.update(func() { c.unlimited = true }) }

func (c *waryConn) beginCall() (end func()) {
	c.update(func() { c.calls++ })
	return func() {
		c.update(func() {
			if c.calls--; c.calls == 0 {
				c.read = 0
			}
		})
	}
}

// waryAddr leads from a call back to its connection, of which gRPC passes on only the addresses.
type waryAddr struct {
	net.Addr
	conn *waryConn
}

func (c *waryConn) LocalAddr() net.Addr { return waryAddr{c.Conn.LocalAddr(), c} }

func connOf(ctx context.Context) *waryConn {
	from, _ := peer.FromContext(ctx)
	return from.LocalAddr.(waryAddr).conn
}
