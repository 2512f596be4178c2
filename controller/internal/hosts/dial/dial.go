// Package dial connects to agents. It has a transport for each way to reach one, and it says what each failure means.
package dial

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/hosts/rpc"
	"github.com/drover-project/drover/internal/identity"
)

// DefaultTimeout bounds one attempt to connect, unless the target sets another.
const DefaultTimeout = 10 * time.Second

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
	// OnCut, if set, is called if the connection ends by anything but Close. It must not block.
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

// AwaitRoom waits for the handshakes that are queuing now to begin. Only those over the network queue.
func (d Dialer) AwaitRoom(ctx context.Context) {
	if network, ok := d[remote.Agent].(*Network); ok {
		network.limit.awaitRoom(ctx)
	}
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
	*rpc.Conn
	// Self and Peer are nil on a transport that needs no certificates.
	Self, Peer *identity.Peer
	Handshake  time.Duration // As in Socket.

	admission *admission
}

// Dial connects to the route's agent.
func (r Route) Dial(ctx context.Context, options Options) (*Conn, error) {
	socket, err := r.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	return &Conn{
		Conn: rpc.New(socket.Conn, options.OnCut), Self: socket.Self, Peer: socket.Peer, Handshake: socket.Handshake,
		admission: socket.admission,
	}, nil
}
