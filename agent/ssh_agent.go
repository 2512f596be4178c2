package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/drover-project/drover/internal/sys/login"
	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// lenderPatience is how long a task's program waits for a controller that is connecting again.
const lenderPatience = 30 * time.Second

type sshAgentStream = grpc.BidiStreamingServer[agentv1.SSHAgentRequest, agentv1.SSHAgentResponse]

// sshAgents connects tasks to the SSH agents that their controllers lend them. The zero value is ready.
type sshAgents struct {
	lenders sync.Map // Of *lender, by id.
	clients atomic.Uint64

	mu      sync.Mutex
	sockets map[string]*agentSocket
}

// lender is one controller's stream.
type lender struct {
	sender[agentv1.SSHAgentResponse]
	gone    <-chan struct{}
	waiting sync.Map // Of chan []byte, by client.
}

func (s *sessionService) SSHAgent(stream sshAgentStream) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	lent, end := context.WithCancel(stream.Context())
	defer end()
	l := &lender{gone: lent.Done()}
	l.send = stream.Send
	id := string(first.GetId())
	s.sshAgents.lenders.Store(id, l)
	defer s.sshAgents.lenders.CompareAndDelete(id, l)
	go func() {
		l.receive(stream)
		end() // A controller that has closed its side can sign nothing more.
	}()
	// An agent that steps down has no use for the stream once its tasks are over.
	select {
	case <-l.gone:
	case <-s.steppedDown.Done():
		select {
		case <-l.gone:
		case <-s.tasks.drain():
		}
	}
	return nil
}

func (l *lender) receive(stream sshAgentStream) {
	for {
		answer, err := stream.Recv()
		if err != nil {
			return
		}
		if answers, ok := l.waiting.LoadAndDelete(answer.GetClient()); ok {
			answers.(chan []byte) <- answer.GetMessage()
		}
	}
}

// ask returns nothing if there is no answer.
func (l *lender) ask(ctx context.Context, client uint64, message []byte) []byte {
	answers := make(chan []byte, 1)
	l.waiting.Store(client, answers)
	defer l.waiting.Delete(client)
	_ = l.Send(&agentv1.SSHAgentResponse{Client: client, Message: message}) // After a failure the lender is gone.
	select {
	case answer := <-answers:
		return answer
	case <-l.gone:
	case <-ctx.Done():
	}
	return nil
}

// offer gives a task's user a socket that leads to the lender with that id, until takeBack. With no id it does nothing.
func (a *sshAgents) offer(id []byte, to login.Process) (env [][]byte, takeBack func(), err error) {
	if len(id) == 0 {
		return nil, func() {}, nil
	}
	// A run's tasks get one path, so that a fact or a shell's environment from an earlier one still holds.
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %d", id, to.UID))
	dir := fmt.Sprintf("/tmp/drover-ssh-%x", sum[:10])
	a.mu.Lock()
	defer a.mu.Unlock()
	socket := a.sockets[dir]
	if socket == nil {
		socket, err = listenAs(dir, to.UID)
		if err != nil {
			return nil, nil, fmt.Errorf("make SSH_AUTH_SOCK: %w", err)
		}
		if a.sockets == nil {
			a.sockets = map[string]*agentSocket{}
		}
		a.sockets[dir] = socket
		go a.accept(socket, string(id))
	}
	socket.tasks++
	takeBack = sync.OnceFunc(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		socket.tasks--
		if socket.tasks == 0 {
			delete(a.sockets, dir)
			socket.close()
		}
	})
	return [][]byte{[]byte("SSH_AUTH_SOCK=" + socket.Addr().String())}, takeBack, nil
}

// agentSocket is an SSH_AUTH_SOCK, which lasts while one of its tasks runs.
type agentSocket struct {
	net.Listener
	dir   string
	tasks int
}

// listenAs makes a socket that only uid can use. Its folder stays the agent's, so that nobody can put another in its place.
func listenAs(dir string, uid uint32) (*agentSocket, error) {
	err := os.Mkdir(dir, 0o700)
	if errors.Is(err, fs.ErrExist) {
		dir, err = os.MkdirTemp(filepath.Split(dir))
	}
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "agent")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	socket := &agentSocket{Listener: listener, dir: dir}
	err = cmp.Or(os.Chmod(path, 0o600), os.Chown(path, int(uid), -1))
	if err == nil {
		err = os.Chmod(dir, 0o711)
	}
	if err != nil {
		socket.close()
		return nil, err
	}
	return socket, nil
}

func (s *agentSocket) close() {
	_ = s.Close()
	_ = os.Remove(s.dir)
}

// accept hangs up on its clients when the socket is closed.
func (a *sshAgents) accept(socket net.Listener, id string) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for {
		conn, err := socket.Accept()
		if err != nil {
			return
		}
		go a.serve(ctx, id, conn)
	}
}

// serve passes on one program's questions, each when the one before has its answer.
func (a *sshAgents) serve(ctx context.Context, id string, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	l := a.find(ctx, id)
	if l == nil {
		return
	}
	client := a.clients.Add(1)
	defer func() { _ = l.Send(&agentv1.SSHAgentResponse{Client: client}) }()
	for {
		question, err := wire.ReadSSHAgentMessage(conn)
		if err != nil {
			return
		}
		answer := l.ask(ctx, client, question)
		if len(answer) == 0 || wire.WriteSSHAgentMessage(conn, answer) != nil {
			return
		}
	}
}

// find waits a while, since the lender's stream may come after the task's.
func (a *sshAgents) find(ctx context.Context, id string) *lender {
	ctx, cancel := context.WithTimeout(ctx, lenderPatience)
	defer cancel()
	for {
		if l, ok := a.lenders.Load(id); ok {
			return l.(*lender)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(20 * time.Millisecond):
		}
	}
}
