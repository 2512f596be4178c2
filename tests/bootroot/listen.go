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
	listener, err := inside(n, net.Listen, ControllerAddress+":0")
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Dial connects from the controller to an IP address and port of the network.
func (n *Network) Dial(address string) (net.Conn, error) { return inside(n, net.Dial, address) }

// inside opens a TCP socket in the controller's network namespace.
func inside[Socket any](n *Network, open func(network, address string) (Socket, error), address string) (Socket, error) {
	var none Socket
	// The thread must go home and live on: if it ended, so would every host that it has started.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return none, err
	}
	defer home.Close()
	if err := enterNetworkOf(n.holder); err != nil {
		return none, err
	}
	socket, err := open("tcp", address)
	return socket, errors.Join(err, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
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
