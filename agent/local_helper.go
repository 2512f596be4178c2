package agent

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/drover-project/drover/internal/wire"
)

const (
	helperMode = "__local-agent"
	// sudoPrompt is a line that sudo says on stderr.
	sudoPrompt = "[drover] password"
)

// DialHelper starts a Local agent in a process of its own, and connects to it. That
// helper ends with the connection, or else with its last background job. The
// program must call ServeHelperIfAsked.
func (l *Local) DialHelper(ctx context.Context) (net.Conn, error) {
	l.helperMu.Lock()
	defer l.helperMu.Unlock()
	return l.startHelper(ctx, "")
}

// DialAs is DialHelper as another user, through sudo.
func (l *Local) DialAs(ctx context.Context, user, password string) (net.Conn, error) {
	l.helperMu.Lock()
	defer l.helperMu.Unlock()
	// Many hosts that each tried a wrong password would lock the account.
	attempt := [2]string{user, password}
	if err := l.refused[attempt]; err != nil {
		return nil, err
	}
	conn, err := l.startHelper(ctx, password, "sudo", "-H", "-S", "-p", sudoPrompt+"\n", "-u", user, "--")
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("can't become %s on this machine: %w", user, err)
		l.refused[attempt] = err
	}
	return conn, err
}

func (l *Local) startHelper(ctx context.Context, password string, sudo ...string) (net.Conn, error) {
	program, err := os.Executable()
	dir, dirErr := filepath.Abs(l.dir)
	if err = cmp.Or(err, dirErr); err != nil {
		return nil, err
	}
	argv := slices.Concat(sudo, []string{program, helperMode, dir})
	cmd := exec.Command(argv[0], argv[1:]...) //nolint:noctx // It outlives the dial.
	// Ctrl-C is for the controller, which then cancels the tasks.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := cmp.Or(inErr, outErr, errErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = stderr.Close() })()
	said := bufio.NewScanner(stderr)
	if err := authenticate(said, stdin, password); err != nil {
		_ = stdin.Close()
		_ = cmd.Wait() // Its own words say more than its status.
		return nil, cmp.Or(ctx.Err(), err)
	}
	ours, theirs := net.Pipe()
	go relay(theirs, stdout, stdin)
	l.helpers.Go(func() {
		for said.Scan() {
			if said.Text() == wire.StdioLingers {
				return
			}
		}
		_ = cmd.Wait()
	})
	l.helperConns = append(l.helperConns, ours)
	return ours, nil
}

// authenticate answers sudo's prompt, at most once, and returns when the agent has started.
func authenticate(lines *bufio.Scanner, stdin io.Writer, password string) error {
	var said []string
	answered := false
	for lines.Scan() {
		switch line := lines.Text(); {
		case line == wire.StdioReady:
			return nil
		case line != sudoPrompt:
			said = append(said, line)
		case password == "":
			return errors.New("sudo needs a password; give it with -K, --become-password-file or ansible_become_password")
		case answered:
			return errors.New("sudo did not accept the password")
		default:
			answered = true
			if _, err := io.WriteString(stdin, password+"\n"); err != nil {
				return err
			}
		}
	}
	return errors.New(cmp.Or(strings.TrimSpace(strings.Join(said, " ")), "sudo ended without saying why"))
}

// relay joins conn to a pair of pipes, until either side ends. It closes to when conn ends.
func relay(conn net.Conn, from io.Reader, to io.WriteCloser) {
	go func() {
		_, _ = io.Copy(conn, from)
		_ = conn.Close()
	}()
	_, _ = io.Copy(to, conn)
	_ = to.Close()
}

// ServeHelperIfAsked serves a Local agent on stdin and stdout, and exits, if DialHelper or DialAs started this process.
func ServeHelperIfAsked() {
	if len(os.Args) != 3 || os.Args[1] != helperMode {
		return
	}
	if err := NewLocal(os.Args[2]).serveStdio(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serveStdio serves one connection, waits for the background jobs, and closes the agent.
func (l *Local) serveStdio(in io.Reader, out io.WriteCloser) error {
	// A closed stdout must not end the process before it has ended its tasks.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	conn, err := l.Dial(context.Background())
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, wire.StdioReady)
	relay(conn, in, out)
	if jobs := l.keepOnlyJobs(); len(jobs) > 0 {
		fmt.Fprintln(os.Stderr, wire.StdioLingers)
		for _, job := range jobs {
			<-job.ctx.Done()
		}
	}
	_ = l.Close() // Nobody is left to warn.
	return nil
}
