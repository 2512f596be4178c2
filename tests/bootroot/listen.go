//go:build linux

package bootroot

import (
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Listen opens a port at ControllerAddress, for a service that the test itself provides.
func (n *Network) Listen() net.Listener {
	n.t.Helper()
	var listener net.Listener
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // For good, so that the thread ends with this goroutine.
		err := n.enter()
		if err == nil {
			listener, err = net.Listen("tcp", ControllerAddress+":0")
		}
		done <- err
	}()
	if err := <-done; err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// enter moves the calling thread to the controller's network.
func (n *Network) enter() error {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", n.holder))
	if err != nil {
		return err
	}
	defer namespace.Close()
	return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
}
