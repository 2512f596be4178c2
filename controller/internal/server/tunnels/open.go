package tunnels

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/pin"
	"github.com/drover-project/drover/internal/tunnel"
)

// peerTime bounds connecting to another replica, so that a dead one leaves time to try the next.
const peerTime = 3 * time.Second

var errNoTunnel = tunnel.Fail(tunnel.Absent, "it has no tunnel to the server")

// Open connects to an agent on any replica. For half of the request's time it waits for one that is dialling again.
func (h *Hub) Open(ctx context.Context, request tunnel.Request) (net.Conn, error) {
	arrivals := h.Store.Changes.Subscribe(topic(request.Name))
	defer arrivals.Close()
	waiting, cancel := context.WithTimeout(ctx, request.Timeout/2)
	defer cancel()
	for {
		conn, err := h.openAnywhere(ctx, request)
		if err == nil || arrivals.Wait(waiting) != nil {
			return conn, err
		}
	}
}

// openAnywhere tries the newest tunnel first, since older ones may be dead or lead to an agent that is stopping.
func (h *Hub) openAnywhere(ctx context.Context, request tunnel.Request) (net.Conn, error) {
	if !h.Store.Shared() {
		return h.openHere(ctx, request)
	}
	records, err := h.Store.Tunnels(ctx, request.Name)
	if err != nil || len(records) == 0 {
		return h.openHere(ctx, request) // Jobs go on through a database's restart.
	}
	var first error
	for _, record := range records {
		conn, err := h.openAt(ctx, record, request)
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func (h *Hub) openHere(ctx context.Context, request tunnel.Request) (net.Conn, error) {
	client := h.newest(request.Name)
	if client == nil {
		return nil, errNoTunnel
	}
	conn, err := client.Open(ctx, tunnel.Request{Timeout: request.Timeout})
	if err != nil {
		// The agent's own kind of failure is not passed on: the caller would take it for the server's.
		return nil, tunnel.Fail(tunnel.Absent, "its tunnel to the server takes no connection (%v)", err)
	}
	return conn, nil
}

func (h *Hub) openAt(ctx context.Context, record store.Tunnel, request tunnel.Request) (net.Conn, error) {
	if record.Replica == h.replica {
		return h.openHere(ctx, request)
	}
	conn, err := h.openAtPeer(ctx, record.Address, request)
	if err != nil && !tunnel.Is(err, tunnel.Absent) {
		err = tunnel.Fail(tunnel.Absent, "its last tunnel is to the replica at %s, which can't be reached (%v)", record.Address, err)
	}
	return conn, err
}

func (h *Hub) openAtPeer(ctx context.Context, address string, request tunnel.Request) (net.Conn, error) {
	connect := func(ctx context.Context) (net.Conn, error) { return h.dialPeer(ctx, address) }
	return h.peers.Open(ctx, tunnel.Hop{Key: address, Serial: h.self.Self().Serial(), Connect: connect}, request)
}

func (h *Hub) dialPeer(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, peerTime)
	defer cancel()
	raw, err := pin.Dial(ctx, address, nil)
	if err != nil {
		return nil, err
	}
	conn, _, err := h.self.Connect(ctx, raw, identity.ServerTunnel())
	return conn, err
}
