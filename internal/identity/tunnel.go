package identity

import (
	"crypto/tls"

	"google.golang.org/grpc/credentials"
)

// TunnelProtocol is the ALPN name of a connection that carries other connections, in place of gRPC.
const TunnelProtocol = "drover-tunnel/1"

// ServerName is the name in every server's certificate.
const ServerName = "server"

// tunnelWelcome tells a tunnel's client that it is let in. It is as long as the start of a refusal.
const tunnelWelcome = "welcome\r\n"

// Protocols lists what a port speaks that takes tunnels too, as ALPN names.
func Protocols() []string { return []string{TunnelProtocol, "h2"} }

// ServerTunnel is what to expect when asking a server for a tunnel.
func ServerTunnel() Expect {
	return Expect{Role: RoleServer, Names: []string{ServerName}, Tunnel: true}
}

// TunnelCaller gives the client of a handshake if it has asked for a tunnel, or else nil.
func TunnelCaller(info credentials.AuthInfo) *Peer {
	if own, ok := info.(authInfo); ok && own.tunnel {
		return own.peer
	}
	return nil
}

func isTunnel(state tls.ConnectionState) bool { return state.NegotiatedProtocol == TunnelProtocol }
