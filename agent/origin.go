package agent

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"

	"google.golang.org/grpc/peer"

	"github.com/drover-project/drover/internal/identity"
)

// origin says who asked for a task or a session, and over which connection.
type origin struct {
	peer          *identity.Peer
	remote, local net.Addr
	session       identity.Action // Empty for an ordinary task.
}

func originOf(ctx context.Context, session identity.Action) origin {
	from := origin{peer: identity.PeerFrom(ctx), session: session}
	if conn, ok := peer.FromContext(ctx); ok {
		from.remote = conn.Addr
		from.local = conn.LocalAddr
	}
	return from
}

// env has the connection's addresses as sshd gives them, since firewall roles read the controller's there.
func (o origin) env() [][]byte {
	remote, overTCP := o.remote.(*net.TCPAddr)
	local, _ := o.local.(*net.TCPAddr)
	if !overTCP || local == nil {
		return nil
	}
	return [][]byte{
		fmt.Appendf(nil, "SSH_CONNECTION=%s %d %s %d", remote.IP, remote.Port, local.IP, local.Port),
		fmt.Appendf(nil, "SSH_CLIENT=%s %d %d", remote.IP, remote.Port, local.Port),
	}
}

// taskEnv is env for a task. Below level 2, a bash that sees SSH_CLIENT would read ~/.bashrc, and no task reads a profile.
func (o origin) taskEnv() [][]byte {
	env := o.env()
	if env == nil {
		return nil
	}
	return append(env, []byte("SHLVL=1"))
}

// CheckLimits says why the caller's certificate does not allow this, or returns nil.
func (info TaskInfo) CheckLimits() error {
	if info.Peer == nil {
		return nil
	}
	limits := info.Peer.Limits
	action := cmp.Or(info.Session, identity.ActionTasks)
	if !limits.Allows(action) {
		return fmt.Errorf("the certificate of %s is limited, and lacks the action %s; ask for one whose --actions names it",
			info.Peer.ID, action)
	}
	if !limits.AllowsUser(info.User) {
		return fmt.Errorf("the certificate of %s allows %s only as %s, not as %s",
			info.Peer.ID, action, strings.Join(limits.Users, ", "), info.User)
	}
	return nil
}

// checkLimits comes before anything is done as the user. Authorize hears of a refusal, to put it on record.
func (s *Server) checkLimits(info TaskInfo) error {
	err := info.CheckLimits()
	if err != nil && info.Session != "" {
		_ = s.authorize(info)
	}
	return err
}

func (s *Server) authorize(info TaskInfo) error {
	if s.config.Authorize == nil {
		return nil
	}
	return s.config.Authorize(info.Peer, info)
}
