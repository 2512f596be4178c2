package proctree

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// AdoptOrphans fails: on macOS, launchd gets every orphan.
func AdoptOrphans() error { return errors.ErrUnsupported }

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

// Reap has nothing to do where orphans can't be adopted.
func Reap(func(pid int) bool) (left bool) { return false }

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
