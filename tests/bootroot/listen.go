//go:build linux

package bootroot

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Listen opens a port at ControllerAddress, for a service that the test itself provides.
func (n *Network) Listen() net.Listener {
	n.t.Helper()
	// The thread must go home and live on: if it ended, so would every host that it has started.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		n.t.Fatal(err)
	}
	defer home.Close()
	if err := enterNetworkOf(n.holder); err != nil {
		n.t.Fatal(err)
	}
	listener, err := net.Listen("tcp", ControllerAddress+":0")
	if err := errors.Join(err, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET)); err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// enterNetworkOf moves the calling thread to the network of a process.
func enterNetworkOf(pid int) error {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return err
	}
	defer namespace.Close()
	return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
}
