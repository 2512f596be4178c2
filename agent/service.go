package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/agent/internal/spool"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/version"
	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

type runStream = grpc.BidiStreamingServer[agentv1.RunRequest, agentv1.RunResponse]

// service answers the agent's RPCs.
type service struct {
	agentv1.UnimplementedAgentServiceServer
	*Server
}

func refuse(reason agentv1.Reason, format string, args ...any) *agentv1.Refusal {
	return &agentv1.Refusal{Reason: reason, Message: fmt.Appendf(nil, format, args...)}
}

func (s *service) Hello(context.Context, *agentv1.HelloRequest) (*agentv1.HelloResponse, error) {
	return &agentv1.HelloResponse{
		Protocol: wire.Protocol, Version: version.String(), Epoch: s.epoch, UptimeMs: s.turn.held().Milliseconds(),
	}, nil
}

func (s *service) Ack(_ context.Context, request *agentv1.AckRequest) (*agentv1.AckResponse, error) {
	if t := s.tasks.get(request.GetId()); t != nil {
		t.spool.Ack(request.GetOffset())
	}
	return &agentv1.AckResponse{}, nil
}

func (s *service) Cancel(_ context.Context, request *agentv1.CancelRequest) (*agentv1.CancelResponse, error) {
	if len(request.GetId()) != len(taskID{}) {
		return nil, status.Error(codes.InvalidArgument, "a task's id is 16 bytes")
	}
	if t := s.tasks.bar(taskID(request.GetId())); t != nil {
		t.stop(modulev1.Ending_ENDING_CANCELLED)
	}
	return &agentv1.CancelResponse{}, nil
}

func (s *service) Run(stream runStream) error { return s.runTask(stream, "") }

func (s *service) RunAfter(stream runStream) error { return s.runTask(stream, "") }

// runTask serves a task. One that is part of a session ends with its stream.
func (s *Server) runTask(stream runStream, session identity.Action) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	t, refusal := s.find(originOf(stream.Context(), session), first)
	if refusal != nil {
		return stream.Send(&agentv1.RunResponse{Refusal: refusal})
	}
	defer s.tasks.detach(t)
	defer s.config.Firewall.Attach()()
	if t.origin.session != "" {
		defer t.stop(modulev1.Ending_ENDING_ABANDONED)
	}
	if start := first.GetStart(); start != nil && len(start.GetEpoch()) == 0 {
		if err := stream.Send(&agentv1.RunResponse{Epoch: s.epoch, DefaultUser: s.users.defaultName()}); err != nil {
			return err
		}
	}
	return follow(stream, t, first.GetAttach().GetOffset())
}

// find attaches to the task that a stream's first request names, starting it if that is asked and safe.
func (s *Server) find(from origin, first *agentv1.RunRequest) (*task, *agentv1.Refusal) {
	start, id, epoch := first.GetStart(), first.GetAttach().GetId(), first.GetAttach().GetEpoch()
	var create func() *task
	if start != nil {
		if start.GetProtocol() != wire.ProtocolFor(start.GetDir()) {
			return nil, refuse(agentv1.Reason_REASON_PROTOCOL, "the agent (version %s) speaks protocol %d, and the controller protocol %d",
				version.String(), wire.Protocol, start.GetProtocol())
		}
		s.tasks.release(start.GetRelease())
		if id, epoch = start.GetId(), start.GetEpoch(); start.GetAgeMs() < keepID.Milliseconds()/2 {
			create = func() *task { return newTask(s, taskID(id), from, start.GetAsyncMs() > 0) }
		}
	}
	if len(id) != len(taskID{}) || start != nil && start.GetTask() == nil {
		return nil, refuse(agentv1.Reason_REASON_INVALID, "the first request must start a task or attach to one, with an id of 16 bytes")
	}
	if from.session != "" && start != nil && !onlyCopies(start) {
		return nil, refuse(agentv1.Reason_REASON_INVALID, "a copy can only copy files")
	}
	if len(epoch) > 0 && !bytes.Equal(epoch, s.epoch) {
		return nil, refuse(agentv1.Reason_REASON_LOST, "the agent restarted during the task")
	}
	t, isNew, refusal := s.tasks.attach(taskID(id), create)
	if isNew {
		go t.run(start)
	}
	return t, refusal
}

// follow sends a task's events until the last.
func follow(stream runStream, t *task, offset uint64) error {
	t.spool.Ack(offset)
	reader := t.spool.From(offset)
	for listening := false; ; {
		response, payload, err := reader.Next(stream.Context())
		if errors.Is(err, spool.ErrGone) {
			response, err = &agentv1.RunResponse{Refusal: refuse(agentv1.Reason_REASON_LOST, "%v", err)}, nil
		}
		if err != nil {
			return status.FromContextError(err).Err()
		}
		if err := stream.SendMsg(&wire.Frame{Message: response, Payload: payload}); err != nil || spool.IsLast(response) {
			return err
		}
		if response.GetPull() != nil && !listening {
			listening = true
			go listen(stream, t)
		}
	}
}

// listen takes a controller's content.
func listen(stream runStream, t *task) {
	for {
		var request agentv1.RunRequest
		frame := wire.Frame{Message: &request}
		if stream.RecvMsg(&frame) != nil {
			return
		}
		t.feed(request.GetChunk(), frame.Payload)
	}
}
