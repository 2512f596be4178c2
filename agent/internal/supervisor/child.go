package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/drover-project/drover/internal/sys/worker"
)

const (
	startTime = 20 * time.Second
	// closeTime is how long a worker may take to let go of the port. One that
	// is stuck would take connections and never answer them.
	closeTime = 10 * time.Second
	// suspectCloseTime is closeTime for a worker that has failed its trial.
	suspectCloseTime = 2 * time.Second
)

// child is a worker process.
type child struct {
	process *os.Process
	link    *worker.Link
	closed  chan struct{} // It no longer holds the port.
	ended   chan struct{}
	status  syscall.WaitStatus
}

// event is a child's request, or its end.
type event struct {
	worker.Message
	from  *child
	ended bool
}

// start returns once the worker serves.
func (s *supervisor) start(program string, flags ...string) (*child, error) {
	cmd := exec.Command(program, slices.Concat([]string{worker.Mode}, s.Args, []string{"--" + StagingFlag, s.staged}, flags)...)
	cmd.Args[0] = s.installed
	cmd.Stderr = os.Stderr
	c := &child{closed: make(chan struct{}), ended: make(chan struct{})}
	exit, err := s.reaper.watch(func() (int, error) {
		var err error
		if c.link, err = worker.Start(cmd, s.listener); err != nil {
			return 0, err
		}
		c.process = cmd.Process
		return c.process.Pid, nil
	})
	if err != nil {
		return nil, err
	}
	s.children++
	go func() {
		c.status = <-exit
		close(c.ended)
		s.events <- event{from: c, ended: true}
	}()
	late := time.AfterFunc(startTime, c.link.Close)
	err = c.link.AwaitReady()
	if !late.Stop() {
		err = fmt.Errorf("the agent was not ready within %v", startTime)
	}
	if err != nil {
		c.kill()
		c.link.Close()
		return nil, err
	}
	go c.relay(s.events)
	return c, nil
}

func (c *child) relay(events chan<- event) {
	defer close(c.closed)
	defer c.link.Close()
	for m, ok := c.link.Receive(); ok && m.Verb != worker.Closed; m, ok = c.link.Receive() {
		events <- event{Message: m, from: c}
	}
}

func (c *child) answer(err error) {
	if err != nil {
		c.link.Send(worker.Failed, err.Error())
	} else {
		c.link.Send(worker.OK, "")
	}
}

// drain returns once the worker takes no more connections.
func (c *child) drain(patience time.Duration) {
	c.link.Send(worker.Drain, "")
	select {
	case <-c.closed:
	case <-time.After(patience):
		c.kill()
	}
}

func (c *child) kill() {
	select {
	case <-c.ended:
	default:
		_ = c.process.Kill()
	}
}

// outcome describes a child that has ended.
func (c *child) outcome() string {
	if c.status.Signaled() {
		return "signal: " + c.status.Signal().String()
	}
	return fmt.Sprintf("exit status %d", c.status.ExitStatus())
}
