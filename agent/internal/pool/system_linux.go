package pool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func peerPID(fd int) int {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(peer.Pid)
}

const cgroupPrefix = "drover-plugin-"

// cgroupHome returns the agent's own v2 cgroup, or "" if children can't be born in one below it.
func cgroupHome() string {
	mounts, _ := procfs.GetMounts()
	self, err := procfs.Self()
	if err != nil {
		return ""
	}
	groups, _ := self.Cgroups()
	for _, mount := range mounts {
		for _, group := range groups {
			below, ok := strings.CutPrefix(group.Path, mount.Root)
			if home := filepath.Join(mount.MountPoint, below); ok && mount.FSType == "cgroup2" && group.HierarchyID == 0 && canUse(home) {
				sweep(home)
				return home
			}
		}
	}
	return ""
}

// canUse tries it: old kernels and container profiles refuse a birth in a cgroup.
func canUse(home string) bool {
	var attr syscall.SysProcAttr
	probe := newCgroup(home, &attr)
	if probe == nil {
		return false
	}
	defer probe.dissolve()
	_, err := syscall.ForkExec("/dev/null/none", nil, &syscall.ProcAttr{Sys: &attr})
	return errors.Is(err, syscall.ENOTDIR)
}

// sweep removes the empty cgroups that a killed agent left. A new one may be about to get its plugin.
func sweep(home string) {
	entries, _ := os.ReadDir(home)
	for _, entry := range entries {
		var born int64
		if _, err := fmt.Sscanf(entry.Name(), cgroupPrefix+"%d-", &born); err == nil && time.Since(time.Unix(born, 0)) > startTimeout {
			_ = os.Remove(filepath.Join(home, entry.Name()))
		}
	}
}

// cgroup holds a plugin and all that it starts, even after the plugin has died. It may be nil.
type cgroup struct{ dir *os.File }

func newCgroup(home string, attr *syscall.SysProcAttr) *cgroup {
	if home == "" {
		return nil
	}
	path, err := os.MkdirTemp(home, fmt.Sprintf("%s%d-", cgroupPrefix, time.Now().Unix()))
	if err != nil {
		return nil
	}
	_ = os.Chmod(path, 0o755) // Programs read their own cgroup's limits.
	dir, err := os.Open(path)
	if err != nil {
		_ = os.Remove(path)
		return nil
	}
	attr.UseCgroupFD, attr.CgroupFD = true, int(dir.Fd())
	return &cgroup{dir}
}

func (c *cgroup) members() []int {
	if c == nil {
		return nil
	}
	text, _ := os.ReadFile(filepath.Join(c.dir.Name(), "cgroup.procs"))
	var pids []int
	for field := range strings.FieldsSeq(string(text)) {
		if pid, _ := strconv.Atoi(field); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// dissolve moves any daemons up to the agent's own cgroup, and removes this one.
func (c *cgroup) dissolve() {
	if c == nil {
		return
	}
	defer c.dir.Close()
	above := filepath.Join(filepath.Dir(c.dir.Name()), "cgroup.procs")
	for try := 0; try < 10 && errors.Is(unix.Rmdir(c.dir.Name()), unix.EBUSY); try++ {
		time.Sleep(time.Duration(try) * time.Millisecond)
		for _, pid := range c.members() {
			_ = os.WriteFile(above, []byte(strconv.Itoa(pid)), 0)
		}
	}
}
