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
	"strings"
	"syscall"
)

const (
	sudoMode = "__local-agent"
	// sudo and the agent say these on stderr, each as a line.
	sudoPrompt = "[drover] password"
	sudoReady  = "[drover] ready"
)

// DialAs starts a Local agent as another user through sudo, and connects to it.
// That agent ends with the connection. The program must call ServeSudoIfAsked.
func (l *Local) DialAs(ctx context.Context, user, password string) (net.Conn, error) {
	l.sudoMu.Lock()
	defer l.sudoMu.Unlock()
	// Many hosts that each tried a wrong password would lock the account.
	attempt := [2]string{user, password}
	if err := l.refused[attempt]; err != nil {
		return nil, err
	}
	conn, err := l.startAs(ctx, user, password)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("can't become %s on this machine: %w", user, err)
		l.refused[attempt] = err
	}
	return conn, err
}

func (l *Local) startAs(ctx context.Context, user, password string) (net.Conn, error) {
	program, err := os.Executable()
	dir, dirErr := filepath.Abs(l.dir)
	if err = cmp.Or(err, dirErr); err != nil {
		return nil, err
	}
	cmd := exec.Command("sudo", "-H", "-S", "-p", sudoPrompt+"\n", "-u", user, "--", program, sudoMode, dir) //nolint:noctx // It outlives the dial.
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
	if err := authenticate(stderr, stdin, password); err != nil {
		_ = stdin.Close()
		_ = cmd.Wait() // Its own words say more than its status.
		return nil, cmp.Or(ctx.Err(), err)
	}
	ours, theirs := net.Pipe()
	l.sudoers.Go(func() {
		relay(theirs, stdout, stdin)
		_ = cmd.Wait()
	})
	l.sudoConns = append(l.sudoConns, ours)
	return ours, nil
}

// authenticate answers sudo's prompt, at most once, and returns when the agent has started.
func authenticate(stderr io.Reader, stdin io.Writer, password string) error {
	var said []string
	answered := false
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		switch line := lines.Text(); {
		case line == sudoReady:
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

// relay joins conn to a pair of pipes, until from ends. It closes to when conn ends.
func relay(conn net.Conn, from io.Reader, to io.WriteCloser) {
	go func() {
		_, _ = io.Copy(to, conn)
		_ = to.Close()
	}()
	_, _ = io.Copy(conn, from)
	_ = conn.Close()
}

// ServeSudoIfAsked serves a Local agent on stdin and stdout, and exits, if DialAs started this process.
func ServeSudoIfAsked() {
	if len(os.Args) != 3 || os.Args[1] != sudoMode {
		return
	}
	// A closed stdout must not end the process before it has ended its tasks.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	local := NewLocal(os.Args[2])
	conn, err := local.Dial(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Fprintln(os.Stderr, sudoReady)
	relay(conn, os.Stdin, os.Stdout)
	_ = local.Close() // Nobody is left to warn.
	os.Exit(0)
}
