package tunnels

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"google.golang.org/grpc/credentials"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
)

// Credentials secure the server's API with config, and give the hub the connections to its port that ask for a tunnel.
func (h *Hub) Credentials(config *tls.Config) credentials.TransportCredentials {
	config.NextProtos = identity.Protocols()
	return sharedPort{TransportCredentials: credentials.NewTLS(config), hub: h, config: config}
}

type sharedPort struct {
	credentials.TransportCredentials
	hub    *Hub
	config *tls.Config
}

func (p sharedPort) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	socket := &wire.Socket{Conn: raw}
	secured := tls.Server(socket, p.config)
	if err := secured.HandshakeContext(context.Background()); err != nil { // gRPC has set a deadline on raw.
		return nil, nil, errors.Join(err, raw.Close())
	}
	state := secured.ConnectionState()
	if state.NegotiatedProtocol == identity.TunnelProtocol {
		go p.hub.Serve(secured, socket)
		return nil, nil, credentials.ErrConnDispatched
	}
	secure := credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}
	return socket.Under(secured), credentials.TLSInfo{State: state, CommonAuthInfo: secure}, nil
}
