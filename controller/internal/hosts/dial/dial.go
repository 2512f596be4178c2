// Package dial connects to agents. It has a transport for each way to reach one, and it says what each failure means.
package dial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
)

const (
	// DefaultTimeout bounds one attempt to connect, unless the target sets another.
	DefaultTimeout = 10 * time.Second
	// receiveWindow is what one call may have in flight to the controller.
	receiveWindow = 4 << 20
)

// Transport is one way to reach agents. It is safe for concurrent use.
type Transport interface {
	// Route says how target is reached. It opens nothing, and is called for every task.
	Route(target remote.Target) (Route, error)
	// Close ends whatever the transport's connections share.
	Close()
}

// Route is the way to one agent.
type Route struct {
	// Key is the same for the routes that may share a connection.
	Key string
	// Place says where the agent is, for messages.
	Place string
	// Open connects, and proves who answers if the way is open to others.
	Open func(ctx context.Context, options Options) (Socket, error)
}

// Socket is a stream of bytes to an agent.
type Socket struct {
	net.Conn
	// Self and Peer are nil on a transport that needs no certificates.
	Self, Peer *identity.Peer
	// Handshake is the quickest round trip of those that it took to prove who is at each end.
	Handshake time.Duration

	admission *admission // Nil if the agent is known to have let us in.
}

// Options adjust one connection.
type Options struct {
	// AllowExpired accepts an agent whose certificate has expired, in order to renew it.
	AllowExpired bool
	// Hurry lets calls go out over a slow link before the agent has said that it lets us in. See Conn.Admitted.
	Hurry bool
	// WriteBuffer is how many bytes are gathered for one write.
	WriteBuffer int
	// OnCut, if set, is called when the connection has ended. It must not block.
	OnCut func()
}

// Dialer has the transport for each kind of connection. Always Close it.
type Dialer map[remote.Connection]Transport

// Route says how target is reached. An error is a *remote.Error.
func (d Dialer) Route(target remote.Target) (Route, error) {
	transport := d[target.Connection]
	if transport == nil {
		err := fmt.Errorf("the connection '%s' can't be used here", target.Connection)
		return Route{}, &remote.Error{Host: target.Name, Class: remote.Denied, Err: err}
	}
	route, err := transport.Route(target)
	route.Key = string(target.Connection) + " " + route.Key
	return route, err
}

// Close closes every transport.
func (d Dialer) Close() {
	for _, transport := range d {
		transport.Close()
	}
}

// Timeout is how long one attempt to connect to target may take.
func Timeout(target remote.Target) time.Duration {
	return cmp.Or(target.ConnectTimeout, DefaultTimeout)
}

// Conn is one gRPC connection, and so one life of one agent. It never reconnects, so Peer stays true.
type Conn struct {
	*grpc.ClientConn
	// Self and Peer are nil on a transport that needs no certificates.
	Self, Peer *identity.Peer
	Handshake  time.Duration // As in Socket.

	socket    net.Conn
	admission *admission
}

// Dial connects to the route's agent.
func (r Route) Dial(ctx context.Context, options Options) (*Conn, error) {
	socket, err := r.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	// gRPC gets the connection already secured: its own dialling would turn a refusal into mere text.
	var used atomic.Bool
	handOver := func(context.Context, string) (net.Conn, error) {
		if used.Swap(true) {
			return nil, errors.New("the connection was closed")
		}
		return &watchedConn{Conn: socket.Conn, onClose: options.OnCut}, nil
	}
	client, err := grpc.NewClient("passthrough:///agent",
		grpc.WithContextDialer(handOver),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(wire.ClientCodec(),
			grpc.MaxCallRecvMsgSize(wire.MaxResponse), grpc.MaxCallSendMsgSize(wire.MaxRequest)),
		grpc.WithMaxHeaderListSize(64<<10),
		grpc.WithDisableRetry(),
		grpc.WithDisableServiceConfig(),
		grpc.WithIdleTimeout(0),
		grpc.WithReadBufferSize(0), // TLS has its own.
		grpc.WithWriteBufferSize(cmp.Or(options.WriteBuffer, 64<<10)),
		grpc.WithStaticStreamWindowSize(receiveWindow),
		grpc.WithStaticConnWindowSize(wire.Window),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{
			Time: wire.PingEvery, Timeout: wire.PingTimeout, PermitWithoutStream: true,
		}),
	)
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	if socket.admission != nil {
		client.Connect() // It is gRPC that reads the agent's answer.
	}
	return &Conn{
		ClientConn: client, Self: socket.Self, Peer: socket.Peer, Handshake: socket.Handshake,
		socket: socket.Conn, admission: socket.admission,
	}, nil
}

// Close ends the connection and its calls.
func (c *Conn) Close() {
	_ = c.ClientConn.Close()
	_ = c.socket.Close() // gRPC has it only from the first call on.
}

// watchedConn tells when gRPC has given a connection up.
type watchedConn struct {
	net.Conn
	onClose func()
}

func (w *watchedConn) Close() error {
	if w.onClose != nil {
		w.onClose()
	}
	return w.Conn.Close()
}
