package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/registry"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

var errCallerLeft = status.Error(codes.Canceled, "the caller left")

type (
	connectReceiver = func() (*controllerv1.ConnectRequest, error)
	connectSender   = func(*controllerv1.ConnectResponse) error
)

// Connect carries a caller's shell, copy or forwarded port to a host's agent, which holds it to what the rules grant.
func (s *Service) Connect(ctx context.Context, c *access.Caller, receive connectReceiver, send connectSender) error {
	if !c.May(access.Shell, access.Copy, access.Forward) {
		return denied(c, "use drover shell, cp or forward")
	}
	first, err := receive()
	if err != nil {
		return err
	}
	host, action := first.GetHost(), identity.Action(first.GetAction())
	if err := errors.Join(identity.ValidateName(host), identity.ValidateActions([]identity.Action{action}, identity.Sessions())); err != nil {
		return invalid("%.300v", err)
	}
	what := fmt.Sprintf("use drover %s on %s", action, host)
	users := c.UsersOn(host, access.Action(action))
	if len(users) == 0 {
		return denied(c, what)
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	// The host's audit log has this name as the caller's.
	session := "session-" + strings.ToLower(rand.Text()[:12])
	agent, err := s.Registry.Connect(ctx, session, host, action, users)
	if err != nil {
		return connectFailure(host, err)
	}
	log := s.Registry.Log.With(zap.String("session", session), zap.String("caller", c.Name), zap.String("serial", c.Serial),
		zap.String("action", string(action)), zap.String("host", host))
	log.Info("session started", zap.Strings("users", users))
	if err := send(&controllerv1.ConnectResponse{}); err != nil {
		end(err)
	}
	go func() { end(toAgent(receive, agent)) }()
	go func() {
		_ = wire.Pump(agent, func(data []byte) error { return send(&controllerv1.ConnectResponse{Data: data}) })
		end(status.Errorf(codes.Unavailable, "the server's connection to %s was closed", host))
	}()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(recheckInterval):
		}
		if !c.Current().KeepsUsersOn(host, access.Action(action), users) {
			end(denied(c, what+" any longer"))
		}
	}
	err = context.Cause(ctx)
	if errors.Is(err, context.Canceled) {
		err = errCallerLeft
	}
	log.Info("session ended", zap.String("cause", status.Convert(err).Message()))
	return err
}

func toAgent(receive connectReceiver, agent net.Conn) error {
	for {
		request, err := receive()
		if err != nil {
			return errCallerLeft
		}
		_, _ = agent.Write(request.GetData()) // Reading tells of a failure.
	}
}

func connectFailure(host string, err error) error {
	if errors.Is(err, registry.ErrNoHost) {
		return status.Errorf(codes.NotFound, "the server has no host %q; `drover hosts` lists them", host)
	}
	failure, ok := errors.AsType[*remote.Error](err)
	if !ok {
		return err
	}
	code := codes.FailedPrecondition
	if failure.Class == remote.Transient {
		code = codes.Unavailable
	}
	return status.Errorf(code, "the server can't reach the host: %s", strings.TrimSuffix(failure.Err.Error()+"; "+failure.Hint, "; "))
}
