package identity

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
)

// Accept says whom a listener lets in.
type Accept struct {
	Roles     []Role
	OnRefusal func(from net.Addr, why *Refusal) // Optional.
	// Tunnels lets clients ask for a tunnel in place of gRPC. TunnelCaller tells them apart.
	Tunnels bool
}

// ServerCredentials secures a gRPC server. A refused client is told why, and gRPC never reads from it.
func (s *Store) ServerCredentials(accept Accept) credentials.TransportCredentials {
	return &transport{store: s, accept: accept}
}

// PeerFrom gives the caller of a gRPC handler, or nil.
func PeerFrom(ctx context.Context) *Peer {
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(authInfo); ok {
			return info.peer
		}
	}
	return nil
}

// lingerTime is how long a refused client has to read the reason.
const lingerTime = 2 * time.Second

func (t *transport) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	state := t.store.current.Load()
	config := state.tlsConfig()
	if t.accept.Tunnels {
		config.NextProtos = Protocols()
	}
	config.Certificates = []tls.Certificate{state.certificate}
	// TLS proves that the client holds its certificate's key. The certificate
	// is judged just after, because a TLS alert has no room for a reason.
	config.ClientAuth = tls.RequestClientCert
	secured := tls.Server(raw, config)
	if err := secured.HandshakeContext(context.Background()); err != nil { // gRPC has set a deadline on raw.
		return nil, nil, errors.Join(err, raw.Close())
	}
	c, peer, err := t.store.Admit(secured, t.accept)
	return c, newAuthInfo(peer, isTunnel(secured.ConnectionState())), err
}

// Admit judges the client of a handshake that is complete. One that is refused is told why, and secured is closed.
func (s *Store) Admit(secured *tls.Conn, accept Accept) (net.Conn, *Peer, error) {
	c, raw := &conn{Conn: secured}, secured.NetConn()
	refusal := s.admit(c, accept.Roles)
	if refusal == nil {
		if isTunnel(secured.ConnectionState()) {
			_, _ = io.WriteString(secured, tunnelWelcome) // If it fails, so does the first read.
		}
		return c, c.peer, nil
	}
	if accept.OnRefusal != nil {
		accept.OnRefusal(raw.RemoteAddr(), refusal)
	}
	defer raw.Close()
	defer time.AfterFunc(lingerTime, func() { _ = raw.Close() }).Stop()
	if _, err := secured.Write(encodeRefusal(refusal)); err == nil {
		// Closing with unread input would reset the connection, and lose the reason.
		_, _ = io.CopyN(io.Discard, raw, 1<<16)
	}
	return nil, nil, refusal
}

// admit judges the client of c and, if it is let in, watches c for revocation.
func (s *Store) admit(c *conn, roles []Role) *Refusal {
	for {
		state := s.current.Load()
		var refusal *Refusal
		if c.peer, refusal = state.judgeClient(c.ConnectionState(), roles, s.Now()); refusal != nil {
			return refusal
		}
		if s.watch(c, state) {
			return nil
		}
	}
}

// watch fails if an update has come since c was judged, for that update missed c.
func (s *Store) watch(c *conn, judgedBy *snapshot) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.Load() != judgedBy {
		return false
	}
	s.accepted[c] = struct{}{}
	c.onClose = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.accepted, c)
	}
	return true
}

func (s *snapshot) judgeClient(cs tls.ConnectionState, roles []Role, now time.Time) (*Peer, *Refusal) {
	client, refusal := s.vouch(cs.PeerCertificates, now)
	if refusal != nil {
		return nil, refusal
	}
	if !slices.Contains(roles, client.Role) {
		return nil, refuse(WrongRole, "use a certificate from `drover init`, or from `drover issue --role operator`",
			"the certificate of %s has the role %s, which can't command this %s", client.ID, client.Role, s.side())
	}
	// An agent that dials out and has expired can be renewed only through its tunnel.
	if refusal := checkDates(client, now, s.whose()); refusal != nil && client.Role != RoleAgent {
		return nil, refusal
	}
	// A tunnel runs nothing on its relay, so the hosts behind one need not share their callers with it.
	if s.self.Role == RoleAgent && !isTunnel(cs) && !client.Limits.AllowsHost(s.self.Name) {
		return nil, refuse(OutsideLimits, "ask for a certificate whose --hosts covers it",
			"the certificate of %s is limited to the hosts %s, and this is %s", client.ID, abridge(client.Limits.Hosts), s.self.Name)
	}
	return client, nil
}

func abridge(names []string) string {
	const most = 8
	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and others"
	}
	return strings.Join(names, ", ")
}
