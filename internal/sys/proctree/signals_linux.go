package proctree

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// HeedReservedSignals stops ignoring the signals that C libraries keep for
// themselves, so that children don't inherit that. glibc's posix_spawn leaves
// them ignored, and Go won't touch them.
func HeedReservedSignals() {
	const ignore, maskSize = 1, 8
	type sigaction [4]uintptr // The handler comes first; all zeros is the default action.
	for signal := uintptr(32); signal <= 34; signal++ {
		var current, standard sigaction
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, 0, uintptr(unsafe.Pointer(&current)), maskSize, 0, 0)
		if current[0] == ignore {
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&standard)), 0, maskSize, 0, 0)
		}
	}
}
