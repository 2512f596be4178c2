package job

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// maxAddress is the size of struct sockaddr_storage.
	maxAddress = 128
	// maxMessages is how many messages of one sendmmsg the kernel reads, and messageSize the size of each.
	maxMessages, messageSize = 1024, unix.SizeofMsghdr + 8
)

// CheckNetworkGuard says why jobs can't be kept from this machine's local addresses.
func CheckNetworkGuard() error {
	const advice = `or give the rule local_addresses: ["*"] in server.yml`
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err == nil {
		defer unix.Close(self)
		var copied int
		if copied, err = unix.PidfdGetfd(self, self, 0); err == nil {
			_ = unix.Close(copied)
		}
	}
	if err != nil {
		return fmt.Errorf("the server can't keep jobs from its local addresses (pidfd_getfd: %w); "+
			"run it on Linux 5.7 or later, in a container with CAP_SYS_PTRACE, %s", err, advice)
	}
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); len(scope) > 0 && scope[0] > '1' {
		return errors.New("the server can't keep jobs from its local addresses; set kernel.yama.ptrace_scope to 1, " + advice)
	}
	return nil
}

// networkGuard decides the network calls of the job's process and of all that it starts, which the kernel hands it.
// It needs no privilege, and once it is gone those calls fail.
type networkGuard struct {
	policy   *networkPolicy
	listener int
	pass     uint64 // No command can read it, since this process is not dumpable.
}

// notification is struct seccomp_notif.
type notification struct {
	id            uint64
	thread, flags uint32
	number        int32
	arch          uint32
	instruction   uint64
	args          [6]uint64
}

// verdict is struct seccomp_notif_resp.
type verdict struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

func guardNetwork(policy *networkPolicy) (err error) {
	if err := CheckNetworkGuard(); err != nil {
		return err
	}
	var secret [8]byte
	_, _ = rand.Read(secret[:])
	g := &networkGuard{policy: policy, pass: binary.NativeEndian.Uint64(secret[:])}
	if g.listener, err = networkFilter(g.pass).install(); err != nil {
		return fmt.Errorf("keep the job from the server's local addresses, which needs Linux 5.7: %w", err)
	}
	go g.serve()
	return nil
}

func (g *networkGuard) ioctl(request uintptr, data unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(g.listener), request, uintptr(data)); errno != 0 {
		return errno
	}
	return nil
}

func (g *networkGuard) serve() {
	defer unix.Close(g.listener)
	for {
		call := &notification{}
		switch err := g.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(call)); {
		case err == nil:
			go g.decide(call) // A connect may take minutes.
		case !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT):
			return
		}
	}
}

func (g *networkGuard) decide(call *notification) {
	reply := verdict{id: call.id}
	var err error
	if call.number == unix.SYS_CONNECT {
		err = g.connect(call)
	} else if err = g.checkSend(call); err == nil {
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	if err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		reply.errno = -int32(cmp.Or(errno, unix.EPERM))
	}
	_ = g.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // The caller may have been killed.
}

// connect makes the call itself, with its own copy of the address: the caller could change the original after a check.
func (g *networkGuard) connect(call *notification) error {
	address, err := call.address(call.args[1], call.args[2])
	if err != nil {
		return err
	}
	socket, err := call.socket()
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	// While the call is still waiting, its thread's id has not passed to another.
	if err := g.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&call.id)); err != nil {
		return err
	}
	switch familyOf(address) {
	case unix.AF_UNIX:
		address = call.fromItsFolder(address)
	case unix.AF_UNSPEC: // It disconnects.
	default:
		if to, ok := parseAddress(address); ok && !g.policy.allows(to) {
			// Resolvers connect datagram sockets only to sort addresses.
			if kind, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_TYPE); kind == unix.SOCK_STREAM {
				g.policy.explain(to)
			}
			return unix.EPERM
		}
	}
	_, _, errno := unix.Syscall6(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(address))),
		uintptr(len(address)), uintptr(g.pass), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// checkSend looks at the addresses of datagrams.
func (g *networkGuard) checkSend(call *notification) error {
	if call.number == unix.SYS_SENDTO {
		return g.checkDatagram(call, call.args[4], call.args[5])
	}
	count := uint32(1)
	if call.number == unix.SYS_SENDMMSG {
		count = min(uint32(call.args[2]), maxMessages)
	}
	for i := range uint64(count) {
		header, err := call.read(call.args[1]+i*messageSize, unix.SizeofMsghdr)
		if err != nil {
			return err
		}
		name, length := binary.NativeEndian.Uint64(header), binary.NativeEndian.Uint32(header[8:])
		if err := g.checkDatagram(call, name, uint64(length)); err != nil {
			return err
		}
	}
	return nil
}

func (g *networkGuard) checkDatagram(call *notification, pointer, length uint64) error {
	if pointer == 0 {
		return nil
	}
	address, err := call.address(pointer, length)
	if to, ok := parseAddress(address); ok && !g.policy.allows(to) {
		g.policy.explain(to)
		return unix.EPERM
	}
	return err
}

func (n *notification) address(pointer, length uint64) ([]byte, error) {
	if uint32(length) > maxAddress {
		return nil, unix.EINVAL
	}
	return n.read(pointer, int(uint32(length)))
}

// read copies from the caller's memory.
func (n *notification) read(pointer uint64, length int) ([]byte, error) {
	if length == 0 {
		return nil, nil
	}
	data := make([]byte, length)
	local := []unix.Iovec{{Base: &data[0], Len: uint64(length)}}
	got, err := unix.ProcessVMReadv(int(n.thread), local, []unix.RemoteIovec{{Base: uintptr(pointer), Len: length}}, 0)
	if err == nil && got < length {
		err = unix.EFAULT
	}
	return data, err
}

// socket gives a descriptor of the call's socket.
func (n *notification) socket() (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.thread))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "\nTgid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	pid, err := strconv.Atoi(number)
	if err != nil {
		return 0, err
	}
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, int(int32(n.args[0])), 0)
}

// fromItsFolder makes the path of a Unix socket mean here what it means to the caller.
func (n *notification) fromItsFolder(address []byte) []byte {
	path, _, _ := bytes.Cut(address[2:], []byte{0})
	if rest, ok := bytes.CutPrefix(path, []byte("/proc/self/")); ok {
		return fmt.Appendf(bytes.Clone(address[:2]), "/proc/%d/%s", n.thread, rest)
	}
	if len(path) == 0 || path[0] == '/' {
		return address
	}
	return fmt.Appendf(bytes.Clone(address[:2]), "/proc/%d/cwd/%s", n.thread, path)
}

func familyOf(address []byte) uint16 {
	if len(address) < 2 {
		return unix.AF_UNSPEC
	}
	return binary.NativeEndian.Uint16(address)
}

// parseAddress reads a sockaddr_in or sockaddr_in6. UDP takes an address of no family for the first.
func parseAddress(address []byte) (to netip.AddrPort, ok bool) {
	var ip netip.Addr
	switch family := familyOf(address); {
	case (family == unix.AF_INET || family == unix.AF_UNSPEC) && len(address) >= 8:
		ip = netip.AddrFrom4([4]byte(address[4:8]))
	case family == unix.AF_INET6 && len(address) >= 24:
		ip = netip.AddrFrom16([16]byte(address[8:24]))
	default:
		return to, false
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(address[2:])), true
}
