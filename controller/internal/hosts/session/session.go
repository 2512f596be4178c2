// Package session is the controller's end of drover shell and drover forward, and the way to a host through a server.
package session

import (
	"context"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// Host is where a session takes place, and as whom.
type Host struct {
	Dialer dial.Dialer
	Target remote.Target
	// User is empty for the agent's default user.
	User string
}

// link is one connection to a host.
type link struct {
	agentv1.SessionServiceClient
	conn  *dial.Conn
	route dial.Route
}

func (h Host) dial(ctx context.Context) (*link, error) {
	route, err := h.Dialer.Route(h.Target)
	if err != nil {
		return nil, err
	}
	conn, err := route.Dial(ctx, dial.Options{})
	if err != nil {
		return nil, err
	}
	return &link{SessionServiceClient: agentv1.NewSessionServiceClient(conn), conn: conn, route: route}, nil
}

// endCause explains the end of a session. An agent hangs up on whoever is revoked, and only a new handshake says so.
func (l *link) endCause(ctx context.Context, err error) error {
	const patience = 2 * time.Second
	failure := l.route.CallFailure(err)
	if failure.Class != remote.Transient || l.conn.Peer == nil {
		return failure
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	socket, err := l.route.Open(ctx, dial.Options{})
	if err == nil {
		_ = socket.Close()
	} else if remote.AsError(err).Class == remote.Identity {
		return err
	}
	return failure
}
