package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

const (
	forwardTimeout = 30 * time.Second
	maxTarget      = 300
)

type forwardStream = grpc.BidiStreamingServer[agentv1.ForwardRequest, agentv1.ForwardResponse]

func (s *sessionService) Forward(stream forwardStream) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	start := first.GetStart()
	if _, _, err := net.SplitHostPort(start.GetTarget()); err != nil || len(start.GetTarget()) > maxTarget {
		return status.Error(codes.InvalidArgument, "the first request must name a target, as HOST:PORT")
	}
	info := TaskInfo{Session: identity.ActionForward, User: start.GetUser(), Detail: "connection to " + start.GetTarget()}
	if start.GetStandby() {
		info.Detail = "listening for " + start.GetTarget()
	}
	return s.serveSession(stream.Context(), info, func(session *liveSession) (string, error) {
		if err := s.users.checkExpiry(session.user, true); err != nil {
			return "", status.Error(codes.PermissionDenied, err.Error())
		}
		if start.GetStandby() {
			return "ok", s.standBy(session, stream)
		}
		dialer := net.Dialer{Timeout: forwardTimeout}
		conn, err := dialer.DialContext(session.ctx, "tcp", start.GetTarget())
		if err != nil {
			return "", status.Error(codes.FailedPrecondition, err.Error())
		}
		defer conn.Close()
		return "ok", session.await(func() error { return relayConnection(stream, conn.(*net.TCPConn)) })
	})
}

// standBy ends well when the caller leaves, or when this agent steps down and the caller should find the next.
func (s *Server) standBy(session *liveSession, stream forwardStream) error {
	if err := stream.Send(&agentv1.ForwardResponse{}); err != nil {
		return err
	}
	select {
	case <-s.steppedDown.Done():
	case <-session.ctx.Done():
	}
	if cause := context.Cause(session.ctx); errors.Is(cause, errRevoked) {
		return cause
	}
	return nil
}

// relayConnection returns when both sides have ended their sending, or one has failed.
func relayConnection(stream forwardStream, conn *net.TCPConn) error {
	if err := stream.Send(&agentv1.ForwardResponse{}); err != nil {
		return err
	}
	ended := make(chan error, 2)
	go func() {
		err := wire.Pump(conn, func(data []byte) error { return stream.Send(&agentv1.ForwardResponse{Data: data}) })
		if err == nil {
			err = stream.Send(&agentv1.ForwardResponse{End: true})
		}
		ended <- err
	}()
	go func() { ended <- feedConnection(stream, conn) }()
	for range 2 {
		if err := <-ended; err != nil {
			return status.Error(codes.Aborted, err.Error())
		}
	}
	return nil
}

func feedConnection(stream forwardStream, conn *net.TCPConn) error {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			_ = conn.CloseWrite() // The target may have gone, and its answer is still to be sent.
			return nil
		}
		if err != nil {
			return err
		}
		_, _ = conn.Write(request.GetData()) // Reading tells of a failure, after the target's last words.
	}
}
