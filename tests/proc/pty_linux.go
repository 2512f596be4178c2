package proc

import (
	"io"
	"os"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// drainTime bounds the wait for a terminal that a command's child has kept open.
const drainTime = 5 * time.Second

// Terminal is a command on a pseudo-terminal of its own.
type Terminal struct {
	*Process
	keyboard, tty *os.File
	before        unix.Termios
	drained       chan struct{} // Closed once nobody has the terminal open, and all has been read.
}

// StartOnTerminal starts a shell command line as the leader of a session. Its Output is the screen's bytes.
func (d Dir) StartOnTerminal(line string) *Terminal {
	d.T.Helper()
	keyboard, tty, err := pty.Open()
	Must(d.T, err)
	d.T.Cleanup(func() { _, _ = tty.Close(), keyboard.Close() })
	Must(d.T, pty.Setsize(keyboard, &pty.Winsize{Rows: 30, Cols: 100}))
	cmd := d.With("TERM=xterm").Command(line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term := &Terminal{keyboard: keyboard, tty: tty, drained: make(chan struct{}), Process: &Process{t: d.T}}
	term.before = term.modes()
	term.Process = Start(d.T, cmd)
	go func() {
		defer close(term.drained)
		_, _ = io.Copy(term.Process, keyboard)
	}()
	return term
}

// Exits is Process.Exits, with what was still on its way to the screen.
func (t *Terminal) Exits(code int) string {
	t.t.Helper()
	t.Process.Exits(code)
	_ = t.tty.Close()
	select {
	case <-t.drained:
	case <-time.After(drainTime):
	}
	return t.Output()
}

func (t *Terminal) modes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(t.keyboard.Fd()), unix.TCGETS)
	Must(t.t, err)
	return *modes
}

// Type presses keys.
func (t *Terminal) Type(keys string) {
	t.t.Helper()
	_, err := t.keyboard.WriteString(keys)
	Must(t.t, err)
}

// Restored says whether the terminal's modes are as they were at the start.
func (t *Terminal) Restored() bool { return t.modes() == t.before }

// Resize changes the size of the window.
func (t *Terminal) Resize(rows, columns uint16) {
	t.t.Helper()
	Must(t.t, pty.Setsize(t.keyboard, &pty.Winsize{Rows: rows, Cols: columns}))
}
