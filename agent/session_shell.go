package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/agent/internal/shell"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

type shellStream = grpc.BidiStreamingServer[agentv1.ShellRequest, agentv1.ShellResponse]

// clientVariable matches what a caller may set, as sshd allows on most systems.
var clientVariable = regexp.MustCompile(`^(TERM|LANG|LC_[A-Z]+)=[\w.@+-]*$`)

func (s *sessionService) Shell(stream shellStream) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	start := first.GetStart()
	if start == nil || bytes.ContainsRune(start.GetCommand(), 0) {
		return status.Error(codes.InvalidArgument, "the first request must start a shell, with no NUL in its command")
	}
	// The command itself may hold secrets, and stays off the record.
	info := TaskInfo{Session: identity.ActionShell, User: start.GetUser(), Detail: "login"}
	if len(start.GetCommand()) > 0 {
		info.Detail = "command"
	}
	var exit *agentv1.ShellExit
	err = s.serveSession(stream.Context(), info, func(session *liveSession) (string, error) {
		running, err := s.startShell(session, start)
		if err != nil {
			return "", err
		}
		defer running.Close()
		if err := session.await(func() error { return relayShell(stream, running) }); err != nil {
			return "", err
		}
		ended := running.Exit()
		exit = &agentv1.ShellExit{Status: int32(ended.Status), Signal: ended.Signal}
		return ended.String(), nil
	})
	if err != nil {
		return err
	}
	return stream.Send(&agentv1.ShellResponse{Exit: exit})
}

func (s *Server) startShell(session *liveSession, start *agentv1.ShellStart) (*shell.Shell, error) {
	entered, refusal := s.users.enter(session.origin.peer, session.user, nil)
	if refusal != nil {
		return nil, status.Error(codes.PermissionDenied, string(refusal.GetMessage()))
	}
	around, err := s.users.surround(session.ctx, entered, true)
	if err != nil {
		return nil, status.Error(codes.PermissionDenied, err.Error())
	}
	sent := slices.DeleteFunc(start.GetEnv(), func(entry []byte) bool { return !clientVariable.Match(entry) })
	// The host's own locale wins, as under sshd.
	spec := shell.Spec{
		Program: session.user.Shell, Command: start.GetCommand(), Dir: around.dir, As: s.users.process(entered.task),
		Env: slices.Concat(sent, around.entries, session.origin.env()),
	}
	if size := start.GetTerminal(); size != nil {
		spec.Terminal = new(windowSize(size))
	}
	running, err := shell.Start(spec)
	if err != nil {
		return nil, status.Errorf(codes.FailedPrecondition, "start the shell of %s: %v", session.user.Name, err)
	}
	return running, nil
}

func windowSize(size *agentv1.WindowSize) shell.Size {
	return shell.Size{Rows: uint16(size.GetRows()), Columns: uint16(size.GetColumns())}
}

// relayShell returns when the shell has exited and all its output is sent.
func relayShell(stream shellStream, running *shell.Shell) error {
	if err := stream.Send(&agentv1.ShellResponse{}); err != nil {
		return err
	}
	go feedShell(stream, running)
	out := sender[agentv1.ShellResponse]{send: stream.Send}
	var outputs errgroup.Group
	outputs.Go(func() error {
		return wire.Pump(running.Stdout, func(data []byte) error { return out.Send(&agentv1.ShellResponse{Stdout: data}) })
	})
	outputs.Go(func() error {
		return wire.Pump(running.Stderr, func(data []byte) error { return out.Send(&agentv1.ShellResponse{Stderr: data}) })
	})
	if err := outputs.Wait(); err != nil {
		return err
	}
	if err := running.Wait(); err != nil {
		return status.Error(codes.FailedPrecondition, fmt.Sprint("the shell was lost: ", err))
	}
	return nil
}

func feedShell(stream shellStream, running *shell.Shell) {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			running.EndInput()
		}
		if err != nil {
			return
		}
		if size := request.GetResize(); size != nil {
			running.Resize(windowSize(size))
		}
		if input := request.GetInput(); len(input) > 0 {
			_, _ = running.Stdin.Write(input) // A command need not read its input.
		}
	}
}
