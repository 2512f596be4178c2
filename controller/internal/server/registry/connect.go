package registry

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/internal/identity"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// sessionLife is that of a session's certificate, whose key never leaves this process and serves one connection.
const sessionLife = 30 * 24 * time.Hour

// ErrNoHost says that the server knows no host of that name.
var ErrNoHost = errors.New("no such host")

// literal makes a name a pattern that matches only itself.
var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Connect reaches a host's agent under a certificate that allows one action as those users, and nothing else.
// The connection is in plain text, and lasts until ctx ends. A failure to reach the host is a *remote.Error.
func (r *Registry) Connect(ctx context.Context, session, host string, action identity.Action, users []string) (net.Conn, error) {
	hosts, err := r.Hosts(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(hosts, func(h *controllerv1.Host) bool { return h.GetName() == host }) {
		return nil, ErrNoHost
	}
	known := job.HomeHosts(hosts)
	grant := identity.Grant{
		ID: identity.ID{Role: identity.RoleJob, Name: session}, Life: sessionLife,
		Limits: identity.Limits{Hosts: []string{literal.Replace(host)}, Users: users, Actions: []identity.Action{action}},
	}
	dialer, err := r.dialerAs(grant, known, r.CA.Trust().Revocations)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, dialer.Close)
	route, err := dialer.Route(remote.Target{Name: host})
	if err != nil {
		return nil, err
	}
	socket, err := route.Open(ctx, dial.Options{})
	if err != nil {
		return nil, remote.AsError(err)
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return socket.Conn, nil
}
