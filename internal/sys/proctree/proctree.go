// Package proctree finds, ends and reaps the processes that a task started.
package proctree

import (
	"syscall"
	"time"
)

// Grace is the time between asking a process to end and killing it.
const Grace = 2 * time.Second

const pollEvery = 10 * time.Millisecond

type process struct {
	pid, parent, session int
	zombie               bool
}

// Members lists the live processes in leader's session, and all that descend
// from it or them. The leader itself is left out.
func Members(leader int) []int {
	children := map[int][]process{}
	var queue []process
	for _, p := range list() {
		if p.pid == leader || p.session == leader {
			queue = append(queue, p)
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	var members []int
	for ; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		queue = append(queue, children[p.pid]...)
		delete(children, p.pid)
		if p.pid != leader && !p.zombie {
			members = append(members, p.pid)
		}
	}
	return members
}

// End asks the processes to end, and kills those that outlast Grace.
// It gives up on any that a second of killing does not end.
func End(members func() []int) {
	pids := members()
	signal(pids, syscall.SIGTERM)
	signal(pids, syscall.SIGCONT)
	for began := time.Now(); len(pids) > 0 && time.Since(began) < Grace+time.Second; {
		time.Sleep(pollEvery + time.Since(began)/10)
		if pids = members(); time.Since(began) >= Grace {
			signal(pids, syscall.SIGKILL)
		}
	}
}

func signal(pids []int, sig syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, sig) // It may have ended since it was listed.
	}
}
