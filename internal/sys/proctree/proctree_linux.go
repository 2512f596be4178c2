package proctree

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// AdoptOrphans makes this process the parent of any descendant that loses its own.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// Pipe makes a blocking pipe that children don't inherit.
func Pipe(ends *[2]int) error { return unix.Pipe2(ends[:], unix.O_CLOEXEC) }

// Reap collects the children that have ended, but for those that other code
// waits for: taking one of those would lose its exit status. It reports whether any child is left.
func Reap(awaited func(pid int) bool) (left bool) {
	peek := func() (ended, left bool) {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
		return info.Signo != 0, !errors.Is(err, unix.ECHILD)
	}
	if ended, left := peek(); !ended {
		return left
	}
	self := os.Getpid()
	for _, p := range list() {
		if p.parent == self && p.zombie && !awaited(p.pid) {
			_, _ = unix.Wait4(p.pid, nil, unix.WNOHANG, nil)
		}
	}
	_, left = peek()
	return left
}

// HasAdopted reports whether this process has taken in an orphan, which is a child that is not its own.
func HasAdopted(own func(pid int) bool) bool {
	self := os.Getpid()
	// Orphans go to the first thread. Not every kernel lists its children.
	children, err := os.ReadFile("/proc/self/task/" + strconv.Itoa(self) + "/children")
	if err != nil {
		return slices.ContainsFunc(list(), func(p process) bool { return p.parent == self && !own(p.pid) })
	}
	return slices.ContainsFunc(strings.Fields(string(children)), func(child string) bool {
		pid, _ := strconv.Atoi(child)
		return !own(pid)
	})
}

func list() []process {
	mount, err := procfs.NewFS(procDir)
	if err != nil {
		return nil
	}
	procs, _ := mount.AllProcs()
	all := make([]process, 0, len(procs))
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil {
			// A process whose first thread has ended reads as a zombie while the others run.
			all = append(all, process{stat.PID, stat.PPID, stat.Session, stat.State == "Z" && stat.NumThreads <= 1})
		}
	}
	return all
}

// Timer slack is how late the kernel may wake a sleeping thread. A child inherits its parent thread's.
const (
	usualSlack = 50 * time.Microsecond
	// relaxedSlack quiets the Go runtime's monitor, which otherwise wakes every
	// 70 µs while a program is busy, and costs a quarter of a short task's overhead.
	relaxedSlack = time.Millisecond
)

// StartRelaxed calls start, which starts one of Drover's own long-lived processes, with lenient timers.
func StartRelaxed(start func()) { withSlack(relaxedSlack, start) }

// StartUsual calls start, which starts a task's process, with the system's usual timers.
func StartUsual(start func()) { withSlack(usualSlack, start) }

func withSlack(slack time.Duration, start func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0) == nil {
		defer func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0) }() // Zero restores it.
	}
	start()
}
