// Package dialout lets an agent be reached with no open port: it holds a tunnel to a server,
// and takes controllers' connections from that.
package dialout

import (
	"context"
	"math/rand/v2"
	"net"
	"net/url"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/pin"
	"github.com/drover-project/drover/internal/tunnel"
)

const (
	connectTimeout = 20 * time.Second
	// The pause before each try is random, and its bound doubles from firstPause to longestPause,
	// so that a fleet does not come back all at once.
	firstPause   = 2 * time.Second
	longestPause = 15 * time.Second
)

// Options say whom to dial.
type Options struct {
	Server   string   // HOST:PORT.
	Proxy    *url.URL // Or nil.
	Identity *identity.Store
	Log      *zap.Logger
}

// Listener is a net.Listener whose connections come through the tunnel.
type Listener struct {
	options Options
	server  tunnel.Server
	streams chan net.Conn
	open    context.Context
	close   context.CancelFunc
}

// Listen dials the server, and again whenever the tunnel ends, until Close.
func Listen(options Options) *Listener {
	l := &Listener{options: options, streams: make(chan net.Conn)}
	l.open, l.close = context.WithCancel(context.Background())
	go l.keepDialling()
	return l
}

func (l *Listener) keepDialling() {
	log := l.options.Log.With(zap.String("server", pin.Place(l.options.Server, l.options.Proxy)))
	var complained time.Time
	for tries := 0; l.open.Err() == nil; tries++ {
		conn, err := l.dial()
		if err == nil {
			log.Info("the tunnel is open")
			opened := time.Now()
			err = l.server.Serve(context.Background(), conn, l.handle) // It outlasts Close, for the tasks that still run.
			log.Warn("the tunnel has ended", zap.Error(err))
			complained = time.Time{}
			if time.Since(opened) > firstPause {
				tries = 0
			}
		} else if time.Since(complained) > 10*time.Minute && l.open.Err() == nil {
			log.Warn("there is no tunnel; trying on", zap.Error(err))
			complained = time.Now()
		}
		select {
		case <-l.open.Done():
		case <-time.After(pause(tries)):
		}
	}
}

func pause(tries int) time.Duration {
	bound := min(firstPause<<min(tries, 10), longestPause)
	return bound/10 + rand.N(bound*9/10)
}

func (l *Listener) dial() (net.Conn, error) {
	ctx, cancel := context.WithTimeout(l.open, connectTimeout)
	defer cancel()
	raw, err := pin.Dial(ctx, l.options.Server, l.options.Proxy)
	if err != nil {
		return nil, err
	}
	conn, _, err := l.options.Identity.Connect(ctx, raw, identity.ServerTunnel())
	return conn, err
}

// handle gives the server no more than an open port gives anybody: each stream must begin with a controller's handshake.
func (l *Listener) handle(context.Context, tunnel.Request) (func(net.Conn), error) {
	return func(stream net.Conn) {
		select {
		case l.streams <- stream:
		case <-l.open.Done():
			_ = stream.Close()
		}
	}, nil
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case stream := <-l.streams:
		return stream, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

// Close refuses new connections. Those that are open go on.
func (l *Listener) Close() error {
	l.server.Drain()
	l.close()
	return nil
}

// Addr implements net.Listener.
func (l *Listener) Addr() net.Addr { return &net.UnixAddr{Net: "tunnel", Name: l.options.Server} }
