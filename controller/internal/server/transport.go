package server

import (
	"crypto/tls"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/tunnels"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
)

// certificateLife is that of the server's own certificate, which is replaced at half of it.
const certificateLife = 48 * time.Hour

func (s *Server) newAPI() (*grpc.Server, error) {
	own := &ownCertificate{ca: s.options.CA, names: s.options.Names}
	if _, err := own.get(nil); err != nil {
		return nil, err
	}
	if err := s.openHub(); err != nil {
		return nil, err
	}
	gate := &api.Gate{
		Policy: s.Policy, Service: s.Service, CA: s.options.CA, Log: s.options.Log, Calls: s.metrics.calls, Watchers: s.metrics.watchers,
	}
	server := gate.NewServer(s.health,
		// A caller with a token has no certificate, and the gate can tell any other why theirs was refused.
		grpc.Creds(s.tunnels.Credentials(&tls.Config{
			MinVersion: tls.VersionTLS13, GetCertificate: own.get, ClientAuth: tls.RequestClientCert, DynamicRecordSizingDisabled: true,
		})),
		grpc.MaxRecvMsgSize(bundle.MaxMessage), grpc.MaxHeaderListSize(64<<10), grpc.MaxConcurrentStreams(256),
		wire.ServerCodec(), grpc.WriteBufferSize(wire.ChunkSize/2),
		grpc.ConnectionTimeout(15*time.Second), grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 20 * time.Second, Timeout: 20 * time.Second, MaxConnectionIdle: 5 * time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second}),
	)
	return server, nil
}

// openHub makes the place for the tunnels of agents that dial out, which share the API's port.
func (s *Server) openHub() (err error) {
	hosts := s.Service.Registry
	s.tunnels, err = tunnels.New(tunnels.Options{
		Store: s.db.Store, CA: s.options.CA, Log: s.options.Log, PeerAddress: s.options.PeerAddress, Arrived: hosts.Expect,
	})
	if err != nil {
		return err
	}
	hosts.Tunnels = s.tunnels
	s.runner.ServeTunnel = s.tunnels.ServeJob
	s.metrics.countTunnels(s.tunnels.Count)
	return nil
}

// ownCertificate is what the server shows its clients. Its key is never written down.
type ownCertificate struct {
	ca    *ca.Authority
	names []string

	mu      sync.Mutex
	current *tls.Certificate
}

func (o *ownCertificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	signer := o.ca.Trust().OperatorCAs[0]
	if c := o.current; c != nil && time.Until(c.Leaf.NotAfter) > certificateLife/2 && string(c.Certificate[1]) == string(signer.Raw) {
		return c, nil
	}
	names := append([]string{"localhost", "127.0.0.1", "::1"}, o.names...)
	if machine, err := os.Hostname(); err == nil && identity.ValidateName(machine) == nil {
		names = append(names, machine)
	}
	minted, err := o.ca.Mint(identity.Grant{ID: identity.ID{Role: identity.RoleServer, Name: identity.ServerName}, Life: certificateLife, Addresses: names})
	if err != nil {
		return nil, err
	}
	// The CA goes along, for clients that know only its pin.
	o.current = &tls.Certificate{Certificate: [][]byte{minted.Chain[0].Raw, signer.Raw}, PrivateKey: minted.Key, Leaf: minted.Chain[0]}
	return o.current, nil
}
