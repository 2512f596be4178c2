package sdk

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/proctree"
)

// Helper is a child that stays between tasks, such as a warm interpreter. Reads
// and writes go to a socket, which is its descriptor 3. It must exit when that
// closes, since that is how it learns that the plugin is gone.
type Helper struct {
	io.ReadWriter
	family         *family
	pid            int
	socket, output *os.File
}

// StartHelper starts a Helper in /, with the task's environment.
func (t *Task) StartHelper(ctx context.Context, argv ...string) (*Helper, error) {
	path, err := lookPath(argv[0], "", searchPath(t.env))
	if err != nil {
		return nil, err
	}
	null, err := devNull()
	if err != nil {
		return nil, err
	}
	output, printed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer printed.Close()
	socket, theirs, err := proctree.SocketPair()
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	defer theirs.Close()
	files := []uintptr{null.Fd(), printed.Fd(), printed.Fd(), theirs.Fd()}
	pid, err := t.family.start(ctx, path, t.env, &Command{Argv: argv, Dir: "/"}, files)
	if err != nil {
		return nil, errors.Join(err, socket.Close(), output.Close())
	}
	return &Helper{ReadWriter: socket, family: t.family, pid: pid, socket: socket, output: output}, nil
}

// StopWith stops the helper and its process group if ctx ends before release is called.
func (h *Helper) StopWith(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), errStopped) {
			_ = unix.Kill(-h.pid, unix.SIGTERM)
		}
	})
}

// Close ends the helper, and returns the start of what it has printed.
func (h *Helper) Close() (printed []byte) {
	_ = h.socket.Close()
	_ = unix.Kill(h.pid, unix.SIGKILL)
	(&child{pid: h.pid}).wait(0)
	h.family.forget(h.pid, &Command{})
	defer h.output.Close()
	_ = h.output.SetReadDeadline(time.Now().Add(linger)) // Its children may hold the pipe.
	printed, _ = io.ReadAll(io.LimitReader(h.output, pipeBuffer))
	return printed
}
