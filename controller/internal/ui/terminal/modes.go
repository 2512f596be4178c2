package terminal

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// modes are the terminal's settings before and during a question.
type modes struct {
	fd           int
	saved, asked unix.Termios
}

// lineModes leaves editing to the kernel, and Ctrl-C a signal that a wrapper program gets too.
func lineModes(fd int, hidden bool) (*modes, error) {
	saved, err := unix.IoctlGetTermios(fd, getModes)
	if err != nil {
		return nil, err
	}
	m := &modes{fd: fd, saved: *saved, asked: *saved}
	m.asked.Iflag |= unix.ICRNL
	m.asked.Lflag |= unix.ICANON | unix.ISIG | unix.ECHO
	if hidden {
		m.asked.Lflag &^= unix.ECHO
	}
	return m, nil
}

// keyModes passes on each key at once, and shows none.
func keyModes(fd int) (*modes, error) {
	m, err := lineModes(fd, true)
	if err != nil {
		return nil, err
	}
	m.asked.Lflag &^= unix.ICANON
	m.asked.Cc[unix.VMIN] = 0
	m.asked.Cc[unix.VTIME] = 0
	return m, nil
}

func (m *modes) apply() error { return unix.IoctlSetTermios(m.fd, setModes, &m.asked) }

// restore also works after a wrapper has died and left this process in the
// background, unless the shell has set modes of its own by then.
func (m *modes) restore() {
	now, err := unix.IoctlGetTermios(m.fd, getModes)
	if err != nil || *now != m.asked {
		return
	}
	withoutStopping(func() { _ = unix.IoctlSetTermios(m.fd, setModes, &m.saved) })
}

// inForeground is false only for a background job of the terminal's shell.
func inForeground(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	group, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	return err != nil || group == unix.Getpgrp()
}
