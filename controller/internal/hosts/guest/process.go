package guest

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/internal/wire"
)

// leaveTimeout is how long an agent whose connection is closed gets to end its tasks and clean up.
const leaveTimeout = 20 * time.Second

// start runs the agent at path, and returns once it has said that it is ready.
func (t *Transport) start(ctx context.Context, inside root, path, user string) (net.Conn, error) {
	cmd := inside.command(path, wire.GuestMode, user)
	if _, isChroot := inside.(*chroot); isChroot {
		proc, err := os.Open("/proc")
		if err != nil {
			return nil, err
		}
		defer proc.Close()
		cmd.Args = append(cmd.Args, wire.GuestLentProc)
		cmd.ExtraFiles = []*os.File{proc}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C is for the controller, which then cancels the tasks.
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := cmp.Or(inErr, outErr, errErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	kill := func() {
		_ = cmd.Process.Kill()
		_ = stderr.Close()
	}
	defer context.AfterFunc(ctx, kill)()
	lines := bufio.NewScanner(stderr)
	if said, ready := awaitLine(lines, wire.StdioReady); !ready {
		_ = stdin.Close()
		return nil, cmp.Or(ctx.Err(), failureOf(said, cmd.Wait()))
	}

	ours, theirs := net.Pipe()
	go func() {
		_, _ = io.Copy(stdin, theirs)
		_ = stdin.Close()
	}()
	go func() {
		_, _ = io.Copy(theirs, stdout)
		_ = theirs.Close()
		_, _ = io.Copy(io.Discard, stdout) // A runtime doesn't end while it has output to pass on.
	}()
	left := make(chan struct{})
	t.agents.Go(func() {
		defer close(left)
		if _, lingers := awaitLine(lines, wire.StdioLingers); lingers {
			go func() { _ = cmd.Wait() }()
		} else {
			_ = cmd.Wait()
		}
	})
	return &conn{Conn: ours, left: left, kill: kill}, nil
}

// awaitLine reads up to the wanted line, and returns the start of what came before.
func awaitLine(lines *bufio.Scanner, wanted string) (said string, found bool) {
	for lines.Scan() {
		if lines.Text() == wanted {
			return said, true
		}
		said = dial.Shorten(said + lines.Text() + "\n")
	}
	return said, false
}

// failureOf prefers a program's own words to its exit status.
func failureOf(said string, exit error) error {
	if said = strings.Join(strings.Fields(said), " "); said != "" {
		return errors.New(dial.Shorten(said))
	}
	return cmp.Or(exit, errors.New("it ended without saying why"))
}

// conn is the connection to an agent, which ends with it.
type conn struct {
	net.Conn
	left <-chan struct{}
	kill func()
}

// Close waits for the agent to leave, so that a task after `meta: reset_connection` finds nothing of it.
func (c *conn) Close() error {
	err := c.Conn.Close()
	select {
	case <-c.left:
	case <-time.After(leaveTimeout):
		c.kill()
	}
	return err
}
