package job

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data. Both supported machines are little-endian, so an argument's low half comes first.
const (
	numberOffset, archOffset, argsOffset = 0, 4, 16
	// x32Calls is where the calls of amd64's other ABI start.
	x32Calls = 0x40000000
	// typeMask takes the flags off a socket's type.
	typeMask = 0xf
)

// program is a piece of a seccomp filter.
type program []bpf.Instruction

func load(offset uint32) program   { return program{bpf.LoadAbsolute{Off: offset, Size: 4}} }
func loadLow(arg uint32) program   { return load(argsOffset + 8*arg) }
func loadHigh(arg uint32) program  { return load(argsOffset + 8*arg + 4) }
func answer(action uint32) program { return program{bpf.RetConstant{Val: action}} }
func refuse(why unix.Errno) program {
	return answer(unix.SECCOMP_RET_ERRNO | uint32(why))
}

func join(parts ...program) (whole program) {
	for _, part := range parts {
		whole = append(whole, part...)
	}
	return whole
}

// when runs then only if the value that was last loaded passes the test.
func when(test bpf.JumpTest, value uint32, then ...program) program {
	body := join(then...)
	return join(program{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(body))}}, body)
}

// unlessAmong runs then only if the value that was last loaded is none of values.
func unlessAmong(values []uint32, then ...program) program {
	body := join(then...)
	for _, value := range values {
		body = when(bpf.JumpNotEqual, value, body)
	}
	return body
}

// networkFilter hands each call that names an address to the guard, and refuses the ways to name one that it can't see.
// A connect with pass as its fourth argument, which the kernel ignores, is the guard's own.
func networkFilter(pass uint64) program {
	arch := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		arch = unix.AUDIT_ARCH_AARCH64
	}
	allow, ask := answer(unix.SECCOMP_RET_ALLOW), answer(unix.SECCOMP_RET_USER_NOTIF)
	call := func(number uint32, then ...program) program { return when(bpf.JumpEqual, number, then...) }
	noFastOpen := func(flags uint32) program { // It connects as it sends.
		return join(loadLow(flags), when(bpf.JumpBitsSet, unix.MSG_FASTOPEN, refuse(unix.EOPNOTSUPP)))
	}
	protocols := []uint32{0, unix.IPPROTO_TCP, unix.IPPROTO_UDP, unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6}
	return join(
		load(archOffset), when(bpf.JumpNotEqual, arch, refuse(unix.ENOSYS)),
		load(numberOffset), when(bpf.JumpGreaterOrEqual, x32Calls, refuse(unix.ENOSYS)),
		call(unix.SYS_IO_URING_SETUP, refuse(unix.ENOSYS)),
		call(unix.SYS_CONNECT,
			loadLow(3), when(bpf.JumpNotEqual, uint32(pass), ask),
			loadHigh(3), when(bpf.JumpNotEqual, uint32(pass>>32), ask),
			allow),
		call(unix.SYS_SENDTO,
			noFastOpen(3),
			loadLow(4), when(bpf.JumpNotEqual, 0, ask),
			loadHigh(4), when(bpf.JumpNotEqual, 0, ask),
			allow),
		call(unix.SYS_SENDMSG, noFastOpen(2), ask),
		call(unix.SYS_SENDMMSG, noFastOpen(3), ask),
		call(unix.SYS_SOCKET,
			loadLow(0), when(bpf.JumpEqual, unix.AF_UNIX, allow), when(bpf.JumpEqual, unix.AF_NETLINK, allow),
			unlessAmong([]uint32{unix.AF_INET, unix.AF_INET6}, refuse(unix.EAFNOSUPPORT)),
			loadLow(1), program{bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: typeMask}},
			unlessAmong([]uint32{unix.SOCK_STREAM, unix.SOCK_DGRAM}, refuse(unix.EPERM)),
			loadLow(2), unlessAmong(protocols, refuse(unix.EPROTONOSUPPORT)),
			allow),
		allow,
	)
}

// install puts the filter on all threads and on all that they start, and gives the descriptor where its calls arrive.
func (p program) install() (listener int, err error) {
	raw, err := bpf.Assemble(p)
	if err != nil {
		return 0, err
	}
	filter := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH |
		unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW | // Or older kernels slow the whole job down.
		unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV // Or a signal repeats a connect that the guard has made.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter)))
	if errno == unix.EINVAL { // Before Linux 5.19. Programs expect that a repeated connect may have been made already.
		const older = flags &^ unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
		fd, _, errno = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, older, uintptr(unsafe.Pointer(&filter)))
	}
	if errno != 0 {
		return 0, fmt.Errorf("install a seccomp filter: %w", errno)
	}
	return int(fd), nil
}
