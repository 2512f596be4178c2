// Package worker joins an agent's serving process to the parent that holds its
// port: the supervisor in `drover-agent serve`, or `drover lab`.
//
// The worker inherits the listener as descriptor 3, and as descriptor 4 a socket
// that carries lines of text. After an upgrade the parent is an older build
// than the worker, so these lines may be added to but never changed.
package worker

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/proctree"
)

// Mode is the first argument of a program that is started as a worker.
const Mode = "__worker"

// LabFlag tells a worker that it is a lab's.
const LabFlag = "lab"

// Verb begins a line.
type Verb string

// What a worker says.
const (
	Ready   Verb = "ready"   // It accepts connections.
	Closed  Verb = "closed"  // It has let go of the port, in answer to Drain.
	Try     Verb = "try"     // Start the staged program on trial, for the duration that follows.
	Confirm Verb = "confirm" // Keep the program that is on trial.
)

// What a parent says. If it goes away without saying Drain, the worker stops at once.
const (
	Drain  Verb = "drain"  // Accept nothing more, finish the running tasks, and exit.
	Reload Verb = "reload" // Read the credentials and the policy again.
	OK     Verb = "ok"     // The answer to Try or Confirm.
)

// Failed is a worker's last word if it can't start, and a parent's answer to a request that it can't meet.
const Failed Verb = "failed"

// Message is one line.
type Message struct {
	Verb Verb
	Text string
}

// Link is one end of the socket.
type Link struct {
	socket net.Conn
	lines  *bufio.Reader
}

// newLink takes over socket.
func newLink(socket *os.File) (*Link, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket) // So that Close interrupts Receive.
	if err != nil {
		return nil, err
	}
	return &Link{socket: conn, lines: bufio.NewReader(conn)}, nil
}

// Send writes one line. A peer that has gone shows in Receive, so Send reports nothing.
func (l *Link) Send(verb Verb, text string) {
	_, _ = fmt.Fprintf(l.socket, "%s %s\n", verb, strings.ReplaceAll(text, "\n", "; "))
}

// Receive waits for a line. It returns false once the peer has gone.
func (l *Link) Receive() (Message, bool) {
	line, err := l.lines.ReadString('\n')
	verb, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	return Message{Verb(verb), text}, err == nil
}

// Close ends the link.
func (l *Link) Close() { _ = l.socket.Close() }

// AwaitReady waits until the worker serves, or says why it never will.
func (l *Link) AwaitReady() error {
	switch m, ok := l.Receive(); {
	case !ok:
		return errors.New("the agent ended before it was ready")
	case m.Verb != Ready:
		return errors.New(m.Text)
	}
	return nil
}

// Start starts cmd as a worker, in a session of its own, out of the reach of a terminal's Ctrl-C.
func Start(cmd *exec.Cmd, listener *os.File) (*Link, error) {
	ours, theirs, err := proctree.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	link, err := newLink(ours)
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{listener, theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if proctree.StartRelaxed(func() { err = cmd.Start() }); err != nil {
		link.Close()
		return nil, err
	}
	return link, nil
}

// Listen opens a port as a file, for workers to inherit.
func Listen(address string) (*os.File, *net.TCPAddr, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	raw, err := listener.(*net.TCPListener).SyscallConn()
	if err != nil {
		return nil, nil, err
	}
	// Handing on the listener's own File would make the socket blocking, under a worker that is using it.
	var dup int
	var dupErr error
	err = raw.Control(func(fd uintptr) { dup, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(err, dupErr); err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(dup), "listener"), listener.Addr().(*net.TCPAddr), nil
}

// NoPort takes a listener's place for a worker that has none.
func NoPort() (*os.File, error) { return os.Open(os.DevNull) }

// Inherit takes up what Start passed on, and keeps it from tasks. The listener is nil after NoPort.
func Inherit() (net.Listener, *Link, error) {
	const listenerFD, linkFD = 3, 4
	file := os.NewFile(listenerFD, "listener")
	defer file.Close()
	listener, err := net.FileListener(file)
	if err != nil && !errors.Is(err, syscall.ENOTSOCK) {
		return nil, nil, fmt.Errorf("%s is only for Drover's own use: %w", Mode, err)
	}
	link, err := newLink(os.NewFile(linkFD, "link"))
	return listener, link, err
}
