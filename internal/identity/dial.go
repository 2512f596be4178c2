package identity

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"

	"google.golang.org/grpc/credentials"
)

// Expect says who must answer at an address.
type Expect struct {
	Role  Role     // Empty means RoleAgent.
	Names []string // Any one will do. The first is used in messages.
	// AllowExpired accepts a peer past its expiry, in order to renew it.
	AllowExpired bool
}

// ClientCredentials secures a gRPC client. gRPC turns a handshake's error into
// text, so observe, if set, hears the outcome of each: the peer, or an error that may be a *Refusal.
func (s *Store) ClientCredentials(expect Expect, observe func(*Peer, error)) credentials.TransportCredentials {
	return &transport{store: s, expect: expect, observe: observe}
}

func (t *transport) ClientHandshake(ctx context.Context, _ string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	c, err := t.store.connect(ctx, raw, t.expect)
	if err != nil {
		_ = raw.Close()
		if t.observe != nil {
			t.observe(nil, err)
		}
		return nil, nil, err
	}
	if t.observe != nil {
		t.observe(c.peer, nil)
	}
	return c, newAuthInfo(c.peer), nil
}

func (s *Store) connect(ctx context.Context, raw net.Conn, expect Expect) (*conn, error) {
	state := s.current.Load()
	c := &conn{}
	config := state.tlsConfig()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &state.certificate, nil }
	config.InsecureSkipVerify = true //nolint:gosec // Names are not DNS names: VerifyConnection checks the chain and the name.
	config.VerifyConnection = func(cs tls.ConnectionState) error {
		var refusal *Refusal
		if c.peer, refusal = s.judgeServer(state, cs, expect, raw.RemoteAddr()); refusal != nil {
			return refusal
		}
		return nil
	}
	c.Conn = tls.Client(raw, config)
	if err := c.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	// gRPC waits for the server's first frame anyway, so reading it here costs no round trip.
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	refusal, err := c.readVerdict()
	if !stop() {
		return nil, ctx.Err()
	}
	if refusal != nil {
		refusal.Text = fmt.Sprintf("the %s refused us: %s", c.peer.Role, refusal.Text)
		if refusal.Reason == Expired || refusal.Reason == NotYetValid {
			refusal.Text += fmt.Sprintf(", and %s reads %s", state.whose(), stamp(s.Now()))
		}
		return nil, refusal
	}
	return c, err
}

func (s *Store) judgeServer(state *snapshot, cs tls.ConnectionState, expect Expect, addr net.Addr) (*Peer, *Refusal) {
	now := s.Now()
	server, refusal := state.vouch(cs.PeerCertificates, now)
	if refusal != nil {
		return nil, refusal
	}
	role := expect.Role
	if role == "" {
		role = RoleAgent
	}
	if server.Role != role {
		return nil, refuse(WrongRole, "check the address and the port", "%s answers at %s, and its role is not %s", server.ID, addr, role)
	}
	if !slices.Contains(expect.Names, server.Name) {
		want, hint := "", ""
		if len(expect.Names) > 0 {
			want = expect.Names[0]
		}
		if role == RoleAgent {
			hint = fmt.Sprintf("if this is the right machine, set drover_agent_name=%s for it", server.Name)
		}
		return nil, refuse(WrongName, hint, "the %s at %s is %q, not %q", role, addr, server.Name, want)
	}
	refusal = checkDates(server, now, state.whose())
	if refusal != nil && refusal.Reason == Expired && expect.AllowExpired {
		refusal = nil
	}
	return server, refusal
}
