package identity

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/drover-project/drover/internal/wire"
)

// Expect says who must answer at an address.
type Expect struct {
	Role  Role     // Empty means RoleAgent.
	Names []string // Any one will do. The first is used in messages.
	// AllowExpired accepts a peer past its expiry, in order to renew it.
	AllowExpired bool
	// Tunnel asks for a tunnel in place of gRPC.
	Tunnel bool
	// Place says where the peer is, in messages. By default that is the connection's address.
	Place string
	// Proved, if set, hears how long the peer took to prove itself, which is one round trip. If it returns a
	// function, Connect spares the next one, and calls may go out at once. The function then hears whether the peer let us in.
	Proved func(took time.Duration) (admitted func(error))
}

// Connect secures raw as its client, and says who answered. After an error, which may be a *Refusal, raw is closed.
func (s *Store) Connect(ctx context.Context, raw net.Conn, expect Expect) (net.Conn, *Peer, error) {
	socket := &wire.Socket{Conn: raw}
	c, err := s.connect(ctx, socket, expect)
	if err != nil {
		_ = raw.Close()
		return nil, nil, err
	}
	return socket.Under(c), c.peer, nil
}

// ClientCredentials is Connect for a gRPC client, which keeps only the text of an error.
func (s *Store) ClientCredentials(expect Expect) credentials.TransportCredentials {
	return &transport{store: s, expect: expect}
}

func (t *transport) ClientHandshake(ctx context.Context, _ string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, peer, err := t.store.Connect(ctx, raw, t.expect)
	return secured, newAuthInfo(peer, false), err
}

func (s *Store) connect(ctx context.Context, raw net.Conn, expect Expect) (*conn, error) {
	state := s.current.Load()
	c := &conn{}
	config := state.tlsConfig()
	if expect.Tunnel {
		config.NextProtos = Protocols()
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &state.certificate, nil }
	config.InsecureSkipVerify = true //nolint:gosec // Names are not DNS names: VerifyConnection checks the chain and the name.
	config.VerifyConnection = func(cs tls.ConnectionState) error {
		var refusal *Refusal
		if c.peer, refusal = s.judgeServer(state, cs, expect, cmp.Or(expect.Place, raw.RemoteAddr().String())); refusal != nil {
			return refusal
		}
		return nil
	}
	c.Conn = tls.Client(raw, config)
	began := time.Now()
	if err := c.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	if expect.Proved != nil {
		if admitted := expect.Proved(time.Since(began)); admitted != nil {
			deadline, _ := ctx.Deadline()
			c.verdict = func() error {
				_ = raw.SetReadDeadline(deadline)
				err := s.awaitVerdict(c, state)
				_ = raw.SetReadDeadline(time.Time{})
				admitted(err)
				return err
			}
			return c, nil
		}
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	err := s.awaitVerdict(c, state)
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil || !expect.Tunnel {
		return c, err
	}
	if !isTunnel(c.ConnectionState()) {
		return nil, refuse(NoTunnels, "upgrade it", "%s runs a release that carries no connections for others", c.peer.ID)
	}
	c.unread = nil // That was the welcome.
	return c, nil
}

func (s *Store) judgeServer(state *snapshot, cs tls.ConnectionState, expect Expect, addr string) (*Peer, *Refusal) {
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

// awaitVerdict returns a *Refusal if the server does not let us in.
func (s *Store) awaitVerdict(c *conn, state *snapshot) error {
	refusal, err := c.readVerdict()
	if refusal == nil {
		return err
	}
	refusal.Text = fmt.Sprintf("the %s refused us: %s", c.peer.Role, refusal.Text)
	if refusal.Reason == Expired || refusal.Reason == NotYetValid {
		refusal.Text += fmt.Sprintf(", and %s reads %s", state.whose(), stamp(s.Now()))
	}
	return refusal
}
