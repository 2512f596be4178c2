package dial

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
)

// Directory says where hosts are, and who the controller is. *home.Home is one.
type Directory interface {
	Resolve(target remote.Target) (home.Endpoint, error)
	Identity() (*identity.Store, error)
}

// Network is the transport to enrolled agents, with mutual TLS from end to end.
type Network struct {
	directory Directory
	identity  func() (*identity.Store, error)
	gate      *dialGate
}

// NewNetwork makes a Network.
func NewNetwork(directory Directory) *Network {
	return &Network{directory: directory, identity: sync.OnceValues(directory.Identity), gate: newDialGate()}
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
	return Route{Key: at.Address + " " + strings.Join(at.Names, " "), Place: at.Address, Open: open}, nil
}

// Close implements Transport.
func (n *Network) Close() {}

func (n *Network) open(ctx context.Context, at home.Endpoint, timeout time.Duration, options Options) (_ Socket, err error) {
	self, err := n.identity()
	if err != nil {
		return Socket{}, &remote.Error{Class: remote.Identity, Err: err}
	}
	leave, err := n.gate.enter(ctx)
	if err != nil {
		return Socket{}, err
	}
	defer func() { leave(err == nil) }()

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	tcp, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", at.Address)
	if err != nil {
		return Socket{}, connectFailure(at.Address, timeout, err)
	}
	socket := &wire.Socket{Conn: tcp}
	secured, peer, err := self.Connect(ctx, socket, identity.Expect{Names: at.Names, AllowExpired: options.AllowExpired})
	if err != nil {
		return Socket{}, handshakeFailure(at.Address, timeout, errors.Join(err, ctx.Err()))
	}
	return Socket{Conn: socket.Under(secured), Self: self.Self(), Peer: peer}, nil
}
