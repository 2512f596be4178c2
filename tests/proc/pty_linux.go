package proc

import (
	"io"
	"os"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Terminal is a command on a pseudo-terminal of its own.
type Terminal struct {
	*Process
	keyboard, tty *os.File
	before        unix.Termios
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
	term := &Terminal{keyboard: keyboard, tty: tty, Process: &Process{t: d.T}}
	term.before = term.modes()
	term.Process = Start(d.T, cmd)
	go func() { _, _ = io.Copy(term.Process, keyboard) }()
	return term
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
