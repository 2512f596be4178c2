package runner

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/controller/internal/server/store"
)

const (
	meterInterval = 250 * time.Millisecond
	// walkInterval bounds how long a job's files go unmeasured while others free as much of the disk as it takes.
	walkInterval = 30 * time.Second
	// threadsPerProcess turns a limit on processes into the kernel's, which counts threads.
	threadsPerProcess = 16
	// looksBeforeKill is how often a job may be found over a limit before it is killed, and not just cancelled.
	looksBeforeKill = 4
	// looksPerSearch spaces out the searches of all the machine's processes, which cost far more than a walk of the job's tree.
	looksPerSearch = 8
)

// Limits are what one job may use of its server.
type Limits struct {
	Memory, Disk uint64 // In bytes.
	Processes    int
}

// enforceLimits ends the job if it goes over a limit, until stop is called.
// It measures, since cgroups and quotas are not to be had in a container or without root.
func (r *run) enforceLimits() (stop func()) {
	ctx, cancel := context.WithCancel(r.held)
	done := make(chan struct{})
	go func() {
		defer close(done)
		disk := diskMeter{dir: r.proc.folder.Name(), limit: r.Limits.Disk}
		for look, timesOver := 1, 0; timesOver < looksBeforeKill; look++ {
			select {
			case <-ctx.Done():
				return
			case <-time.After(meterInterval):
			}
			commands := r.proc.commands(timesOver > 0 || look%looksPerSearch == 0)
			if cause := r.findExcess(commands, &disk); cause != "" {
				timesOver++
				r.stopForExcess(cause, commands)
			}
		}
		r.proc.kill()
	}()
	return func() {
		cancel()
		<-done
	}
}

func (r *run) findExcess(commands []int, disk *diskMeter) (cause string) {
	const format = "the job was stopped for using more than %s on its server; job_%s in server.yml sets that limit"
	if len(commands) >= r.Limits.Processes {
		return fmt.Sprintf(format, strconv.Itoa(r.Limits.Processes)+" processes", "processes")
	}
	memory := memoryOf(r.proc.cmd.Process.Pid)
	for _, pid := range commands {
		memory += memoryOf(pid)
	}
	if memory > r.Limits.Memory {
		return fmt.Sprintf(format, humanize.IBytes(r.Limits.Memory)+" of memory", "memory")
	}
	if disk.isOver() {
		return fmt.Sprintf(format, humanize.IBytes(r.Limits.Disk)+" of disk", "disk")
	}
	return ""
}

// stopForExcess kills the job's commands at once. Its own process is cancelled, so that it stops its tasks on the hosts.
func (r *run) stopForExcess(cause string, commands []int) {
	r.overLimit.CompareAndSwap(nil, &cause)
	r.Store.Changes.Wake(store.ControlTopic(r.claim.GetId()))
	for _, pid := range commands {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
}

// commands lists the processes that the job has started. Only a search, which needs a uid of the job's own, finds daemons.
func (p *process) commands(search bool) []int {
	own := p.cmd.Process.Pid
	if search && p.user != nil {
		pids, _ := p.user.processes()
		return slices.DeleteFunc(pids, func(pid int) bool { return pid == own })
	}
	pids := childrenOf(own)
	for i := 0; i < len(pids); i++ {
		pids = append(pids, childrenOf(pids[i])...)
	}
	return pids
}

func childrenOf(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// memoryOf leaves out mapped files, such as the program, which the kernel can drop.
func memoryOf(pid int) (bytes uint64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		name, amount, _ := strings.Cut(line, ":")
		if name == "RssAnon" || name == "RssShmem" || name == "VmSwap" {
			kibibytes, _ := strconv.ParseUint(strings.Trim(amount, " \t\nkB"), 10, 64)
			bytes += kibibytes << 10
		}
	}
	return bytes
}

// diskMeter walks a folder only when its file system has lost enough room that the folder could be over its limit.
type diskMeter struct {
	dir   string
	limit uint64

	// As of the last walk.
	walked     time.Time
	used, free uint64
}

func (m *diskMeter) isOver() bool {
	var disk unix.Statfs_t
	if unix.Statfs(m.dir, &disk) != nil {
		return false
	}
	free := disk.Bfree * uint64(disk.Bsize)
	if m.used+m.free > m.limit+free || time.Since(m.walked) > walkInterval {
		m.walked = time.Now()
		m.used = diskUsage(m.dir)
		m.free = free
	}
	return m.used > m.limit
}

func diskUsage(dir string) (bytes uint64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // The job may be removing it.
		}
		if info, err := entry.Info(); err == nil {
			bytes += uint64(info.Sys().(*syscall.Stat_t).Blocks) * 512
		}
		return nil
	})
	return bytes
}
