package shell

import (
	"cmp"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Size is that of a terminal, in characters.
type Size struct{ Rows, Columns uint16 }

// terminal is the master side of a pseudo-terminal.
type terminal struct{ *os.File }

func openTerminal(size Size, owner uint32) (*terminal, *os.File, error) {
	master, device, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer master.Close()
	// The library's file blocks, so closing it would not end a read.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		_ = device.Close()
		return nil, nil, err
	}
	err = cmp.Or(unix.SetNonblock(fd, true), device.Chown(int(owner), -1))
	t := &terminal{os.NewFile(uintptr(fd), master.Name())}
	if err != nil {
		return nil, nil, errors.Join(err, device.Close(), t.Close())
	}
	t.resize(size)
	return t, device, nil
}

// Read takes the kernel's word that no process has the terminal open for the end.
func (t *terminal) Read(into []byte) (int, error) {
	n, err := t.File.Read(into)
	if errors.Is(err, syscall.EIO) {
		err = io.EOF
	}
	return n, err
}

// resize does nothing to a terminal that is closed.
func (t *terminal) resize(size Size) {
	if raw, err := t.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}
