package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"go.uber.org/zap"
	"google.golang.org/grpc/test/bufconn"

	"github.com/drover-project/drover/agent/internal/pool"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// Local is an agent inside the controller's own process, for tasks on its
// machine. It listens on no socket, so it needs no certificate.
type Local struct {
	dir string
	// stateParent is where the state folder goes.
	stateParent string
	// adapt, if set, changes the server before it serves.
	adapt func(*Server)

	mu       sync.Mutex
	server   *Server
	listener *bufconn.Listener
	closed   bool

	// These are for the agents that DialHelper and DialAs start.
	helperMu    sync.Mutex
	helperConns []net.Conn
	helpers     sync.WaitGroup
	refused     map[[2]string]error
}

// NewLocal makes an agent whose tasks start in dir, with this process's
// environment. It does nothing until it is dialled. Always Close it.
func NewLocal(dir string) *Local {
	return &Local{dir: dir, stateParent: os.TempDir(), refused: map[[2]string]error{}}
}

// Dial connects to the agent.
func (l *Local) Dial(ctx context.Context) (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, errors.New("the run has ended")
	}
	if l.server == nil {
		dir, err := filepath.Abs(l.dir)
		if err != nil {
			return nil, err
		}
		// The state folder is made only if a task runs in the background.
		state := filepath.Join(l.stateParent, "drover-"+rand.Text())
		l.server = newServer(Config{StateDir: state, Env: os.Environ(), Logger: zap.NewNop()}, pool.New(zap.NewNop(), false, ""))
		l.server.users.ownDir = dir
		if l.adapt != nil {
			l.adapt(l.server)
		}
		l.listener = bufconn.Listen(256 << 10)
		go func() { _ = l.server.Serve(l.listener) }() // It fails only once closed.
	}
	return l.listener.DialContext(ctx)
}

// Close ends the tasks that still run, and leaves nothing behind. The error, a
// warning for the user, says that background jobs were among them.
func (l *Local) Close() error {
	l.helperMu.Lock()
	defer l.helperMu.Unlock()
	for _, conn := range l.helperConns {
		_ = conn.Close()
	}
	l.helpers.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.server == nil {
		return nil
	}
	jobs := len(l.keepOnlyJobs())
	l.server.Close()
	_ = os.RemoveAll(l.server.config.StateDir)
	if jobs > 0 {
		return fmt.Errorf("%d background job(s) on localhost ended with the run; wait for them with async_status", jobs)
	}
	return nil
}

// keepOnlyJobs ends the tasks that are not in the background, and returns those that are and still run.
func (l *Local) keepOnlyJobs() (jobs []*task) {
	for _, t := range l.server.tasks.all() {
		if !t.async {
			t.stop(modulev1.Ending_ENDING_ABANDONED)
		} else if t.ctx.Err() == nil {
			jobs = append(jobs, t)
		}
	}
	return jobs
}
