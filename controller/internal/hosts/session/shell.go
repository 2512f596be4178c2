package session

import (
	"cmp"
	"context"
	"io"
	"sync"

	"google.golang.org/grpc"

	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// Shell is a shell that has started on a host. Always Close it.
type Shell struct {
	link   *link
	stream grpc.BidiStreamingClient[agentv1.ShellRequest, agentv1.ShellResponse]

	sending sync.Mutex
	ended   bool // The input is.
}

// Shell starts one as the host's user. It lasts no longer than ctx.
func (h Host) Shell(ctx context.Context, start *agentv1.ShellStart) (*Shell, error) {
	l, err := h.dial(ctx)
	if err != nil {
		return nil, err
	}
	s := &Shell{link: l}
	start.User = h.User
	s.stream, err = l.Shell(ctx)
	if err == nil {
		s.send(&agentv1.ShellRequest{Start: start})
		_, err = s.stream.Recv()
	}
	if err != nil {
		s.Close()
		return nil, l.route.CallFailure(err)
	}
	return s, nil
}

// send reports whether the shell can take more. The cause of a failure shows on receiving.
func (s *Shell) send(request *agentv1.ShellRequest) bool {
	s.sending.Lock()
	defer s.sending.Unlock()
	return !s.ended && s.stream.Send(request) == nil
}

// Feed sends input until its end, and then closes the shell's.
func (s *Shell) Feed(input io.Reader) {
	_ = wire.Pump(input, func(data []byte) error {
		if !s.send(&agentv1.ShellRequest{Input: data}) {
			return io.ErrClosedPipe
		}
		return nil
	})
	s.sending.Lock()
	defer s.sending.Unlock()
	s.ended = true
	_ = s.stream.CloseSend()
}

// Resize gives the shell's terminal a new size.
func (s *Shell) Resize(size *agentv1.WindowSize) { s.send(&agentv1.ShellRequest{Resize: size}) }

// Wait copies the shell's output until it has exited.
func (s *Shell) Wait(ctx context.Context, stdout, stderr io.Writer) (*agentv1.ShellExit, error) {
	for {
		response, err := s.stream.Recv()
		if err != nil {
			return nil, s.link.endCause(ctx, err)
		}
		if exit := response.GetExit(); exit != nil {
			return exit, nil
		}
		if err := cmp.Or(write(stdout, response.GetStdout()), write(stderr, response.GetStderr())); err != nil {
			return nil, err
		}
	}
}

func write(to io.Writer, data []byte) (err error) {
	if len(data) > 0 {
		_, err = to.Write(data)
	}
	return err
}

// Close hangs up, at which the host ends the shell's processes.
func (s *Shell) Close() { s.link.conn.Close() }
