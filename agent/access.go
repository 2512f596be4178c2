package agent

import (
	"context"
	"fmt"
	"net"
	"slices"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// Service is a gRPC service with its part of the table of who may call what.
type Service struct {
	Desc *grpc.ServiceDesc
	Impl any
	// Roles may call every method, but for those that Methods lists by full name.
	Roles   []identity.Role
	Methods map[string][]identity.Role
	// AfterExpiry keeps the service open once the agent's own certificate has expired.
	AfterExpiry bool
}

type access struct {
	roles       []identity.Role
	afterExpiry bool
}

// accessControl checks every call against one table. A method that is not in it is closed to all.
type accessControl struct {
	store  *identity.Store
	log    *zap.Logger
	table  map[string]access
	tunnel func(net.Conn, *identity.Peer)
}

func newAccessControl(config Config) *accessControl {
	g := &accessControl{store: config.Identity, log: config.Logger, table: map[string]access{}, tunnel: config.Tunnel}
	own := []Service{
		{Desc: &agentv1.AgentService_ServiceDesc, Roles: identity.Controllers()},
		{Desc: &agentv1.SessionService_ServiceDesc, Roles: identity.Controllers()},
	}
	for _, service := range append(own, config.Services...) {
		add := func(name string) {
			method := "/" + service.Desc.ServiceName + "/" + name
			roles, ok := service.Methods[method]
			if !ok {
				roles = service.Roles
			}
			g.table[method] = access{roles, service.AfterExpiry}
		}
		for _, method := range service.Desc.Methods {
			add(method.MethodName)
		}
		for _, stream := range service.Desc.Streams {
			add(stream.StreamName)
		}
	}
	return g
}

// interruptible lets a stopping agent end the handshakes under way, which gRPC would wait out.
type interruptible struct {
	credentials.TransportCredentials
	stopping context.Context
	tunnel   func(net.Conn, *identity.Peer)
}

func (c interruptible) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	defer context.AfterFunc(c.stopping, func() { _ = conn.Close() })()
	socket := &wire.Socket{Conn: conn}
	secured, info, err := c.TransportCredentials.ServerHandshake(socket)
	if err != nil {
		return nil, nil, err
	}
	if caller := identity.TunnelCaller(info); caller != nil {
		go c.tunnel(socket.Under(secured), caller)
		return nil, nil, credentials.ErrConnDispatched
	}
	return socket.Under(secured), info, nil
}

func (g *accessControl) options(stopping context.Context) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.Creds(interruptible{g.store.ServerCredentials(identity.Accept{
			Roles:   identity.Controllers(),
			Tunnels: g.tunnel != nil,
			OnRefusal: func(from net.Addr, why *identity.Refusal) {
				g.log.Warn("refused a connection", zap.Stringer("from", from), zap.Error(why))
			},
		}), stopping, g.tunnel}),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if err := g.check(ctx, info.FullMethod); err != nil {
				return nil, err
			}
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(impl any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := g.check(stream.Context(), info.FullMethod); err != nil {
				return err
			}
			return handle(impl, stream)
		}),
	}
}

func (g *accessControl) check(ctx context.Context, method string) error {
	peer, rule := identity.PeerFrom(ctx), g.table[method]
	if peer == nil {
		return &identity.Refusal{Reason: identity.NoCertificate, Text: "the caller gave no certificate"}
	}
	err := g.store.Check(peer)
	if err == nil && !slices.Contains(rule.roles, peer.Role) {
		err = &identity.Refusal{
			Reason: identity.WrongRole,
			Text:   fmt.Sprintf("%s may not call %s", peer.ID, method),
			Hint:   fmt.Sprintf("use a certificate with one of the roles %v", rule.roles),
		}
	}
	if err == nil && !rule.afterExpiry {
		err = g.store.CheckSelf()
	}
	if err != nil && inFlight(method) && onlyOutOfDate(err) && slices.Contains(rule.roles, peer.Role) {
		return nil
	}
	if err != nil {
		g.log.Warn("refused a call", zap.Stringer("caller", peer.ID), zap.String("method", method), zap.Error(err))
	}
	return err
}

// inFlight lists the calls that only see a running task to its end, which neither expiry nor a step of the clock may stop.
func inFlight(method string) bool {
	return method == agentv1.AgentService_Ack_FullMethodName || method == agentv1.AgentService_Cancel_FullMethodName
}

func onlyOutOfDate(err error) bool {
	reason := identity.RefusalFrom(err).Reason
	return reason == identity.Expired || reason == identity.NotYetValid
}
