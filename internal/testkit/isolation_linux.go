package testkit

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// HasLandlock says whether a server that is not root can confine its jobs here.
func HasLandlock() bool {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && version >= 3
}

// NeedIsolation is for tests that start a server.
func NeedIsolation(t testing.TB) {
	t.Helper()
	Need(t, HasLandlock() || os.Geteuid() == 0 && canUnshare(), "Landlock, or root with the right to make namespaces")
}
