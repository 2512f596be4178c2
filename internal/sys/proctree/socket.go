package proctree

import (
	"os"
	"syscall"
)

// SocketPair makes two connected, blocking sockets that children don't inherit.
func SocketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock() // Not every system can set the flag as it makes them.
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return os.NewFile(uintptr(ends[0]), "socket"), os.NewFile(uintptr(ends[1]), "socket"), nil
}
