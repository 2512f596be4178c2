package session

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

type connectStream = grpc.BidiStreamingClient[controllerv1.ConnectRequest, controllerv1.ConnectResponse]

// Server is the transport for a caller whose rights come from a server's rules. It leads to sessions of one action.
type Server struct {
	// Connect starts the server's call of that name.
	Connect func(ctx context.Context, first *controllerv1.ConnectRequest) (connectStream, error)
	Action  identity.Action

	refusal atomic.Pointer[remote.Error]
}

// Route implements dial.Transport.
func (s *Server) Route(target remote.Target) (dial.Route, error) {
	open := func(ctx context.Context, _ dial.Options) (dial.Socket, error) {
		conn, err := s.open(ctx, target.Name)
		return dial.Socket{Conn: conn}, err
	}
	return dial.Route{Key: target.Name, Place: target.Name + " through the server", Open: open}, nil
}

// Close implements dial.Transport.
func (s *Server) Close() {}

// Refusal says why the server has ended a connection, if it did so on purpose. A call on that connection sees only a cut.
func (s *Server) Refusal() *remote.Error { return s.refusal.Load() }

func (s *Server) open(ctx context.Context, host string) (net.Conn, error) {
	lasting, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, hangUp)()
	stream, err := s.Connect(lasting, &controllerv1.ConnectRequest{Host: host, Action: string(s.Action)})
	if err != nil {
		hangUp()
		return nil, serverFailure(err)
	}
	ours, theirs := net.Pipe()
	go func() {
		defer hangUp()
		_ = wire.Pump(ours, func(data []byte) error {
			_ = stream.Send(&controllerv1.ConnectRequest{Data: data}) // A failure shows on receiving.
			return nil
		})
	}()
	go func() {
		defer ours.Close()
		for {
			response, err := stream.Recv()
			if code := status.Code(err); code == codes.PermissionDenied || code == codes.Unauthenticated {
				s.refusal.Store(serverFailure(err))
			}
			if err != nil || write(ours, response.GetData()) != nil {
				return
			}
		}
	}()
	return theirs, nil
}

func serverFailure(err error) *remote.Error {
	failure := &remote.Error{Class: remote.Denied, Err: errors.New(status.Convert(err).Message())}
	switch status.Code(err) {
	case codes.Unavailable:
		failure.Class = remote.Transient
	case codes.Unimplemented:
		failure.Err = errors.New("the server is too old for drover shell, cp and forward")
		failure.Hint = "upgrade it"
	}
	return failure
}
