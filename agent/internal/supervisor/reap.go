package supervisor

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// reaper does all of this process's waiting. As PID 1 of a container, the
// supervisor inherits orphans, and two waiters would take each other's children.
type reaper struct {
	mu      sync.Mutex
	watched map[int]chan<- syscall.WaitStatus
}

func newReaper() *reaper {
	r := &reaper{watched: map[int]chan<- syscall.WaitStatus{}}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			r.reap()
		}
	}()
	return r
}

func (r *reaper) reap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if err != nil || pid <= 0 {
			return
		}
		if exit, ok := r.watched[pid]; ok {
			exit <- status
			delete(r.watched, pid)
		}
	}
}

// watch starts a child, and gives a channel that will carry its status.
func (r *reaper) watch(start func() (pid int, err error)) (<-chan syscall.WaitStatus, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pid, err := start()
	if err != nil {
		return nil, err
	}
	exit := make(chan syscall.WaitStatus, 1)
	r.watched[pid] = exit
	return exit, nil
}
