package dial

import (
	"context"
	"net"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
)

// Local is the transport to agents on the controller's own machine. They have no port, and need no certificate.
type Local struct {
	// Own connects to the agent that runs as the controller's user.
	Own func(ctx context.Context) (net.Conn, error)
	// As, if set, connects to one that sudo starts as another user.
	As func(ctx context.Context, user, password string) (net.Conn, error)
	// Lasting, if set, connects to one whose background jobs may outlive the run.
	Lasting func(ctx context.Context) (net.Conn, error)
}

// Route implements Transport.
func (l Local) Route(target remote.Target) (Route, error) {
	const place = "this machine"
	switch {
	case target.SudoUser != "" && l.As != nil:
		asUser := func(ctx context.Context) (net.Conn, error) { return l.As(ctx, target.SudoUser, target.SudoPassword) }
		return Private("sudo:"+target.SudoUser, place, asUser), nil
	case target.ForJobs && l.Lasting != nil:
		return Private("lasting", place, l.Lasting), nil
	}
	return Private("own", place, l.Own), nil
}

// Close implements Transport. The agents belong to whoever started them.
func (Local) Close() {}

// Private is a route over a stream that nobody else can open, such as a pipe to a child process.
func Private(key, place string, open func(context.Context) (net.Conn, error)) Route {
	return Route{Key: key, Place: place, Open: func(ctx context.Context, _ Options) (Socket, error) {
		conn, err := open(ctx)
		return Socket{Conn: conn}, err
	}}
}
