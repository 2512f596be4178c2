package proctree

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

var procDir = "/proc"

// ProcDir is where this process finds /proc.
func ProcDir() string { return procDir }

// Find reports whether there is a /proc that shows this process. With lent, it first tries descriptor 3,
// which a chroot need not mount. That becomes the working folder, since no path from the root leads to it.
// Call it before anything else in this package.
func Find(lent bool) bool {
	const descriptor = 3
	if lent && unix.Fchdir(descriptor) == nil {
		_ = unix.Close(descriptor)
		if showsSelf(".") {
			procDir = "."
			return true
		}
	}
	return os.Chdir("/") == nil && showsSelf(procDir)
}

func showsSelf(dir string) bool {
	pid, _ := os.Readlink(dir + "/self")
	return pid == strconv.Itoa(os.Getpid())
}
