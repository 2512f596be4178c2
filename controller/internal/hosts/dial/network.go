package dial

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/pin"
	"github.com/drover-project/drover/internal/tunnel"
)

// Directory says where hosts are, and who the controller is. *home.Home is one.
type Directory interface {
	Resolve(target remote.Target) (home.Endpoint, error)
	Identity() (*identity.Store, error)
}

// Network is the transport to enrolled agents: direct, through relays, or through the server that
// an agent has dialled. On each of those ways, mutual TLS runs from the controller to the agent.
type Network struct {
	// OwnServer, if set before first use, takes the place of any server. A job has one to the server that runs it.
	OwnServer tunnel.Opener

	directory Directory
	identity  func() (*identity.Store, error)
	limit     *dialLimit
	tunnels   *tunnel.Pool
}

// NewNetwork makes a Network.
func NewNetwork(directory Directory) *Network {
	return &Network{
		directory: directory, identity: sync.OnceValues(directory.Identity), limit: newDialLimit(), tunnels: tunnel.NewPool(),
	}
}

// Route implements Transport.
func (n *Network) Route(target remote.Target) (Route, error) {
	at, err := n.directory.Resolve(target)
	if err != nil {
		return Route{}, err
	}
	open := func(ctx context.Context, options Options) (Socket, error) {
		return n.open(ctx, at, Timeout(target), options)
	}
	return Route{Key: at.Key(), Place: at.Place(), Open: open}, nil
}

// Close implements Transport.
func (n *Network) Close() { n.tunnels.Close() }

func (n *Network) open(ctx context.Context, at home.Endpoint, timeout time.Duration, options Options) (Socket, error) {
	self, err := n.identity()
	if err != nil {
		return Socket{}, &remote.Error{Class: remote.Identity, Err: err}
	}
	leave, err := n.limit.enter(ctx)
	if err != nil {
		return Socket{}, err
	}
	a := attempt{Network: n, self: self, timeout: timeout}
	socket := Socket{Self: self.Self()}
	expect := identity.Expect{Names: at.Names, AllowExpired: options.AllowExpired}
	var proved time.Time
	expect.Proved = func(took time.Duration) func(error) {
		proved = time.Now()
		socket.Handshake = took
		if !options.Hurry || took < worthHurrying {
			return nil
		}
		socket.admission = &admission{place: at.Place(), timeout: timeout, decided: make(chan struct{})}
		return socket.admission.decide
	}
	socket.Conn, socket.Peer, err = a.secure(ctx, at, expect)
	if socket.admission == nil { // Waiting to be let in was a round trip too.
		socket.Handshake = min(socket.Handshake, time.Since(proved))
	}
	leave(err == nil)
	return socket, err
}

// attempt is one try at connecting. Each step has the timeout to itself, so that an error names the step that was slow.
type attempt struct {
	*Network
	self    *identity.Store
	timeout time.Duration
}

// secure connects to an endpoint, and proves who answers.
func (a attempt) secure(ctx context.Context, at home.Endpoint, expect identity.Expect) (net.Conn, *identity.Peer, error) {
	raw, err := a.connect(ctx, at)
	if err != nil {
		return nil, nil, withUnusedProxy(err, at)
	}
	return a.handshake(ctx, raw, at.Place(), expect)
}

func (a attempt) handshake(ctx context.Context, raw net.Conn, place string, expect identity.Expect) (net.Conn, *identity.Peer, error) {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	expect.Place = place
	conn, peer, err := a.self.Connect(ctx, raw, expect)
	if err != nil {
		return nil, nil, handshakeFailure(place, a.timeout, errors.Join(err, ctx.Err()))
	}
	return conn, peer, nil
}

func (a attempt) connect(ctx context.Context, at home.Endpoint) (net.Conn, error) {
	switch {
	case at.DialsOut != nil:
		return a.throughServer(ctx, at)
	case at.Via != nil:
		return a.throughRelay(ctx, at)
	}
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	conn, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", at.Address)
	if err != nil {
		return nil, connectFailure(at, a.timeout, tunnel.FailureOf(err))
	}
	return conn, nil
}

func (a attempt) throughRelay(ctx context.Context, at home.Endpoint) (net.Conn, error) {
	relay := *at.Via
	connect := func(ctx context.Context) (net.Conn, error) {
		// A relay that has expired still carries only ciphertext, and the hosts behind it may need renewing too.
		conn, _, err := a.secure(ctx, relay, identity.Expect{Names: relay.Names, AllowExpired: true, Tunnel: true})
		return conn, err
	}
	hop := tunnel.Hop{Key: relay.Key(), Serial: a.self.Self().Serial(), Connect: connect}
	conn, err := a.tunnels.Open(ctx, hop, tunnel.Request{Address: at.Address, Timeout: a.timeout})
	return conn, a.tunnelFailure(at, "the relay "+relay.Names[0], err)
}

func (a attempt) throughServer(ctx context.Context, at home.Endpoint) (net.Conn, error) {
	request := tunnel.Request{Name: at.DialsOut.Name, Timeout: a.timeout}
	if a.OwnServer != nil {
		conn, err := a.OwnServer.Open(ctx, request)
		return conn, a.tunnelFailure(at, "the job's server", err)
	}
	server := at.DialsOut.Server
	connect := func(ctx context.Context) (net.Conn, error) { return a.secureServer(ctx, server) }
	conn, err := a.tunnels.Open(ctx, tunnel.Hop{Key: server, Serial: a.self.Self().Serial(), Connect: connect}, request)
	return conn, a.tunnelFailure(at, "the server that "+at.DialsOut.Name+" dials", err)
}

func (a attempt) secureServer(ctx context.Context, server string) (net.Conn, error) {
	address, err := pin.Address(server)
	if err != nil {
		return nil, err
	}
	proxy, err := pin.Proxy(address)
	if err != nil {
		return nil, err
	}
	place := pin.Place(address, proxy)
	connecting, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	raw, err := pin.Dial(connecting, address, proxy)
	if err != nil {
		return nil, Transient(err, "check that it is running, or set "+home.ServerEnvVar+" to its address", "%s: %v", place, err)
	}
	conn, _, err := a.handshake(ctx, raw, place, identity.ServerTunnel())
	return conn, err
}
