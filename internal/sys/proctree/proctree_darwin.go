package proctree

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// AdoptOrphans has nothing to do: on macOS launchd gets every orphan, and only its session tells whose it was.
func AdoptOrphans() error { return nil }

// Pipe makes a blocking pipe that children don't inherit.
func Pipe(ends *[2]int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := unix.Pipe(ends[:]); err != nil {
		return err
	}
	unix.CloseOnExec(ends[0])
	unix.CloseOnExec(ends[1])
	return nil
}

// Reap reports whether any process is left in this one's session.
func Reap(func(pid int) bool) (left bool) { return len(Members(os.Getpid())) > 0 }

func list() []process {
	const zombie = 5 // SZOMB
	procs, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make([]process, 0, len(procs))
	for _, proc := range procs {
		pid := int(proc.Proc.P_pid)
		session, _ := unix.Getsid(pid)
		all = append(all, process{pid, int(proc.Eproc.Ppid), session, proc.Proc.P_stat == zombie})
	}
	return all
}

// StartRelaxed calls start: macOS has no timer slack to inherit.
func StartRelaxed(start func()) { start() }

// StartUsual calls start.
func StartUsual(start func()) { start() }

// HasAdopted is always false: orphans go to launchd.
func HasAdopted(func(pid int) bool) bool { return false }

// HeedReservedSignals has nothing to do: macOS reserves none.
func HeedReservedSignals() {}
