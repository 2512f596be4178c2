// Package relay connects controllers to the agents that only this host can reach.
package relay

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"

	"github.com/drover-project/drover/agent/internal/audit"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/tunnel"
)

// Relay serves the tunnels of controllers. It connects to nothing until Allow is called.
type Relay struct {
	Identity *identity.Store
	// Audit records each connection, and each refusal.
	Audit func(caller *identity.Peer, r audit.Record)

	server   tunnel.Server
	networks atomic.Pointer[Networks]
}

// Allow says what further connections may lead to.
func (r *Relay) Allow(networks Networks) { r.networks.Store(&networks) }

// Serve takes over a caller's tunnel, and returns when it has ended.
func (r *Relay) Serve(conn net.Conn, caller *identity.Peer) {
	_ = r.server.Serve(context.Background(), conn, func(ctx context.Context, request tunnel.Request) (func(net.Conn), error) {
		onward, err := r.connect(ctx, caller, request.Address)
		record := audit.Record{Event: "relay", Result: "ok", Detail: fmt.Sprintf("%.300s", request.Address)}
		if tunnel.Is(err, tunnel.Forbidden) {
			record.Result = "denied"
		} else if err != nil {
			record.Result = "failed"
		}
		r.Audit(caller, record)
		return tunnel.Splice(onward), err
	})
}

func (r *Relay) connect(ctx context.Context, caller *identity.Peer, address string) (net.Conn, error) {
	if err := r.Identity.Check(caller); err != nil {
		return nil, tunnel.Fail(tunnel.Stopping, "%v", err) // A new tunnel's handshake says it properly.
	}
	networks := r.networks.Load()
	if networks == nil || len(*networks) == 0 {
		return nil, tunnel.Fail(tunnel.Forbidden, "it has no relay_to")
	}
	// Control sees each address that a name resolves to, just before it is connected to.
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		if err != nil || !networks.Allows(to) {
			return tunnel.Fail(tunnel.Forbidden, "its relay_to does not allow %s", resolved)
		}
		return nil
	}}
	return dialer.DialContext(ctx, "tcp", address)
}

// Drain refuses further connections. The function that it returns waits for those that are open.
func (r *Relay) Drain() (wait func()) { return r.server.Drain() }
