package runner

import (
	"errors"
	"os/exec"
	"sync"
	"testing"

	"github.com/drover-project/drover/internal/sys/proctree"
)

// standIns starts processes that wait for an order as a job's does, and remembers them.
type standIns struct {
	mu      sync.Mutex
	started []*process
}

func (s *standIns) start() (*process, error) {
	conn, theirLink, linkErr := jobSocket()
	orders, theirOrders, ordersErr := proctree.SocketPair()
	if err := errors.Join(linkErr, ordersErr); err != nil {
		return nil, err
	}
	defer theirLink.Close()
	defer theirOrders.Close()
	p := &process{cmd: exec.Command("cat"), conn: conn, orders: orders}
	p.cmd.Stdin = theirOrders
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = append(s.started, p)
	return p, p.cmd.Start()
}

func TestASpareProcessGoesToOneJobOrIsEnded(t *testing.T) {
	var s spare
	var processes standIns
	var taken sync.Map
	var jobs sync.WaitGroup
	for i := range 8 {
		jobs.Go(func() {
			for round := range 20 {
				s.refill(processes.start)
				if i == 0 && round == 15 {
					s.stop()
				}
				p := s.take()
				if p == nil {
					continue
				}
				if _, twice := taken.LoadOrStore(p, nil); twice || !p.waits() {
					t.Error("a job got a process that was another's, or had ended")
				}
				_ = p.discard()
			}
		})
	}
	jobs.Wait()
	count := len(processes.started)
	s.refill(processes.start)
	if count == 0 || len(processes.started) != count || s.take() != nil {
		t.Errorf("%d processes were started before the stop, and %d in all", count, len(processes.started))
	}
	for _, p := range processes.started {
		if p.cmd.ProcessState == nil {
			t.Errorf("the process %d was left behind", p.cmd.Process.Pid)
		}
	}
}

func TestASpareProcessThatIsOfNoUseIsReplaced(t *testing.T) {
	spoilers := map[string]func(*spare){
		"it has died": func(s *spare) {
			_ = s.process.cmd.Process.Kill()
			_, _ = s.process.orders.Read(make([]byte, 1))
		},
		"the mounts have changed": func(s *spare) { s.mounts = []byte("others") },
	}
	for name, spoil := range spoilers {
		t.Run(name, func(t *testing.T) {
			var s spare
			var processes standIns
			defer s.stop()
			s.refill(func() (*process, error) { return nil, errors.New("no room") })
			s.refill(processes.start)
			spoil(&s)
			if s.take() != nil || processes.started[0].cmd.ProcessState == nil {
				t.Fatal("it was given to a job, or left behind")
			}
			s.refill(processes.start)
			if s.process == nil {
				t.Error("no other was started")
			}
		})
	}
}

func TestAProcessThatStartsAsTheServerStopsIsEnded(t *testing.T) {
	var s spare
	var processes standIns
	s.refill(func() (*process, error) {
		s.stop()
		return processes.start()
	})
	if processes.started[0].cmd.ProcessState == nil {
		t.Error("it was left behind")
	}
}
