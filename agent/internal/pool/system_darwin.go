package pool

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func peerPID(fd int) int {
	pid, _ := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return pid
}

// macOS has no cgroups.
type cgroup struct{}

func cgroupHome() string                             { return "" }
func newCgroup(string, *syscall.SysProcAttr) *cgroup { return nil }
func (*cgroup) members() []int                       { return nil }
func (*cgroup) dissolve()                            {}
