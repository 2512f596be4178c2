// Package tunnels holds the tunnels of the agents that dial a server, and connects controllers to
// them. It passes on ciphertext: each controller still proves itself to the agent, and the agent to it.
package tunnels

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/tunnel"
	"github.com/drover-project/drover/internal/wire"
)

const (
	// certificateLife is that of the certificate that is shown to other replicas. It is replaced at half of it.
	certificateLife = 48 * time.Hour
	// maxPerHost leaves room for agents that finish their tasks beside their successors, and for tunnels that are dead.
	maxPerHost = 8
	storeTime  = 10 * time.Second
)

// Options is all that a Hub is made from.
type Options struct {
	Store *store.Store
	CA    *ca.Authority
	Log   *zap.Logger
	// PeerAddress is where other replicas reach this one. By default, it is where each agent did.
	PeerAddress string
	// Arrived hears of each new tunnel.
	Arrived func(host string)
}

// Hub is safe for concurrent use. Always Close it.
type Hub struct {
	Options
	replica  string // Tells this life of this server from every other.
	self     *identity.Store
	callers  tunnel.Server
	peers    *tunnel.Pool
	lifetime context.Context
	end      context.CancelFunc

	mu   sync.Mutex
	held map[string][]*tunnel.Client // By host, the newest last.
}

// New makes a Hub. It does not use the database.
func New(options Options) (*Hub, error) {
	h := &Hub{Options: options, replica: rand.Text(), peers: tunnel.NewPool(), held: map[string][]*tunnel.Client{}}
	h.lifetime, h.end = context.WithCancel(context.Background())
	minted, err := h.mint()
	if err != nil {
		return nil, err
	}
	h.self, err = identity.NewStore(minted)
	return h, err
}

func (h *Hub) mint() (identity.Credentials, error) {
	return h.CA.Mint(identity.Grant{ID: identity.ID{Role: identity.RoleServer, Name: identity.ServerName}, Life: certificateLife})
}

// Refresh follows the CAs, and so ends the tunnels of whoever has been revoked.
func (h *Hub) Refresh() error {
	sameTrust := bytes.Equal(h.self.Credentials().Trust.Bundle(), h.CA.Trust().Bundle())
	if sameTrust && !h.self.Self().RenewalDue(time.Now()) {
		return nil
	}
	return h.self.Update(func(c *identity.Credentials) (err error) {
		*c, err = h.mint()
		return err
	})
}

// Close ends every tunnel.
func (h *Hub) Close() {
	h.end()
	h.peers.Close()
	h.forget(func(ctx context.Context) error { return h.Store.DropTunnelsOf(ctx, h.replica) })
}

// Count says how many hosts have a tunnel to this replica.
func (h *Hub) Count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.held)
}

// Serve takes over a connection whose client has asked for a tunnel, and returns when it has ended.
// Secured is TLS over socket.
func (h *Hub) Serve(secured *tls.Conn, socket *wire.Socket) {
	h.catchUpFor(secured.ConnectionState().PeerCertificates)
	admitted, peer, err := h.self.Admit(secured, identity.Accept{
		Roles: append(identity.Controllers(), identity.RoleAgent, identity.RoleServer),
		OnRefusal: func(from net.Addr, why *identity.Refusal) {
			h.Log.Warn("tunnel refused", zap.Stringer("from", from), zap.Error(why))
		},
	})
	if err != nil {
		return
	}
	conn := socket.Under(admitted)
	switch peer.Role {
	case identity.RoleAgent:
		h.hold(peer.Name, conn)
	case identity.RoleServer:
		h.serve(conn, peer, h.openHere)
	default:
		h.serve(conn, peer, h.Open)
	}
}

// catchUpFor reads the CAs again for a stranger, whose own CA a rotation may have made a moment ago.
func (h *Hub) catchUpFor(chain []*x509.Certificate) {
	if len(chain) == 0 {
		return
	}
	if caller, err := identity.Describe(chain); err == nil && h.self.Distrusts(caller) && h.CA.Refresh() == nil {
		_ = h.Refresh() // It is also a chore, which reports its failures.
	}
}

// ServeJob serves one of this server's jobs on a socket that only it has, until that is closed.
func (h *Hub) ServeJob(conn net.Conn) { h.serve(conn, nil, h.Open) }

type opener func(context.Context, tunnel.Request) (net.Conn, error)

func (h *Hub) serve(conn net.Conn, caller *identity.Peer, open opener) {
	_ = h.callers.Serve(h.lifetime, conn, func(ctx context.Context, request tunnel.Request) (func(net.Conn), error) {
		if caller != nil && h.self.Check(caller) != nil {
			return nil, tunnel.Fail(tunnel.Stopping, "the caller's certificate has expired") // A new handshake says it properly.
		}
		if caller != nil && caller.Role == identity.RoleServer && request.Name == "" {
			return h.serveFetched(request.Address)
		}
		if err := identity.ValidateName(request.Name); err != nil {
			return nil, tunnel.Fail(tunnel.Forbidden, "it connects only to agents that have dialled it")
		}
		onward, err := open(ctx, request)
		return tunnel.Splice(onward), err
	})
}

// hold keeps an agent's tunnel for as long as it lasts.
func (h *Hub) hold(host string, conn net.Conn) {
	client := tunnel.NewClient(conn)
	defer client.Close()
	h.add(host, client)
	defer h.remove(host, client)
	record := store.Tunnel{ID: rand.Text(), Host: host, Replica: h.replica, Address: cmp.Or(h.PeerAddress, conn.LocalAddr().String())}
	if err := h.announce(record); err != nil {
		h.Log.Warn("a tunnel could not be recorded; its agent will dial again", zap.String("host", host), zap.Error(err))
		return
	}
	h.Arrived(host)
	select {
	case <-client.Done():
		h.forget(func(ctx context.Context) error { return h.Store.DropTunnel(ctx, record.ID) })
	case <-h.lifetime.Done():
	}
}

func (h *Hub) announce(record store.Tunnel) error {
	if h.Store.Shared() {
		ctx, cancel := context.WithTimeout(h.lifetime, storeTime)
		defer cancel()
		if err := h.Store.AddTunnel(ctx, record); err != nil {
			return err
		}
	}
	h.Store.Changes.Publish(topic(record.Host))
	return nil
}

// forget drops records. One that stays costs only a wasted try, as those of a replica that died do.
func (h *Hub) forget(drop func(context.Context) error) {
	if h.Store.Shared() {
		ctx, cancel := context.WithTimeout(context.Background(), peerTime)
		defer cancel()
		_ = drop(ctx)
	}
}

func topic(host string) string { return "tunnel/" + host }

func (h *Hub) add(host string, client *tunnel.Client) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.held[host] = append(h.held[host], client)
	if held := h.held[host]; len(held) > maxPerHost {
		go held[0].Close()
		h.held[host] = held[1:]
	}
}

func (h *Hub) remove(host string, client *tunnel.Client) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.held[host] = slices.DeleteFunc(h.held[host], func(other *tunnel.Client) bool { return other == client })
	if len(h.held[host]) == 0 {
		delete(h.held, host)
	}
}

func (h *Hub) newest(host string) *tunnel.Client {
	h.mu.Lock()
	defer h.mu.Unlock()
	if held := h.held[host]; len(held) > 0 {
		return held[len(held)-1]
	}
	return nil
}
