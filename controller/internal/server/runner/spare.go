package runner

import (
	"bytes"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// spare keeps one process ready for the next job, since starting it takes as long as a short job's work.
// It has seen nothing of any job.
type spare struct {
	mu      sync.Mutex
	process *process
	// mounts are the server's as they were at its start. Its own namespace may not follow later changes.
	mounts []byte
	// starting says that a process is on its way, and stopped that no more are wanted.
	starting, stopped bool
}

func mountsNow() []byte {
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	return mounts
}

// take gives nil if no process is ready.
func (s *spare) take() *process {
	s.check()
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.process
	s.process = nil
	return p
}

// check discards a process that has died, or that sees the machine as it no longer is.
func (s *spare) check() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil && (s.stopped || !s.process.waits() || !bytes.Equal(s.mounts, mountsNow())) {
		_ = s.process.discard() // It has no files to leave behind.
		s.process = nil
	}
}

// refill calls start, unless there is a process already. After an error, the next job starts its own and says why it can't.
func (s *spare) refill(start func() (*process, error)) {
	if !s.beginStart() {
		return
	}
	defer s.check()
	mounts := mountsNow()
	p, err := start()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starting = false
	if err == nil {
		s.process = p
		s.mounts = mounts
	}
}

func (s *spare) beginStart() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := s.process == nil && !s.starting && !s.stopped
	s.starting = s.starting || wanted
	return wanted
}

func (s *spare) stop() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.check()
}

// waits says whether a process is still there for its order.
func (p *process) waits() bool {
	events, err := unix.Poll([]unix.PollFd{{Fd: int32(p.orders.Fd()), Events: unix.POLLIN}}, 0)
	return err == nil && events == 0
}

// startSpare expects the next job to be like the last, which has shared files or not.
func (r *Runner) startSpare(last *process) {
	r.spare.refill(func() (*process, error) {
		p, err := r.startProcess()
		if err == nil && last != nil && last.tree != nil {
			_ = p.borrower.Prepare() // Lend tries again.
		}
		return p, err
	})
}
