package agent

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/agent/internal/pool"
	"github.com/drover-project/drover/internal/sys/footprint"
	"github.com/drover-project/drover/internal/sys/proctree"
)

// atRest is how often an agent wakes once nothing that expires soon is left.
const atRest = 15 * time.Second

func (s *Server) keepHouse() {
	ended := make(chan os.Signal, 1)
	if s.config.OwnsProcess && proctree.AdoptOrphans() == nil {
		signal.Notify(ended, syscall.SIGCHLD)
		defer signal.Stop(ended)
	}
	if s.config.OwnsProcess {
		pool.SweepSockets()
	}
	s.jobs.Prune()
	atWork := min(s.config.Lease/4, time.Second)
	tick, daily := time.NewTicker(atWork), time.NewTicker(24*time.Hour)
	defer tick.Stop()
	defer daily.Stop()
	var stirred <-chan struct{} // Set while at rest.
	for quietSince := time.Now(); ; {
		select {
		case <-stirred:
			tick.Reset(atWork)
			stirred = nil
		case <-s.stopped:
			return
		case <-ended:
			s.reap()
		case <-daily.C:
			s.jobs.Prune()
		case <-tick.C:
			s.tasks.expire(s.config.Lease)
			s.pool.Expire()
			s.users.expire(keepLogin, s.live.addCallers(s.tasks.working()))
			switch quiet := s.tasks.countQuiet(); {
			case quiet <= 1:
				quietSince = time.Now()
			case quiet == 2 && s.config.OwnsProcess:
				footprint.Shed()
			case time.Since(quietSince) > pool.OtherIdleLife:
				tick.Reset(atRest)
				stirred = s.tasks.stirred
			}
		}
	}
}

// reap collects orphans. Those of tasks are never in the agent's session, and the agent's own helpers are.
func (s *Server) reap() {
	if !s.config.OwnsProcess {
		return
	}
	own, _ := unix.Getsid(0)
	proctree.Reap(func(pid int) bool {
		session, err := unix.Getsid(pid)
		return err == nil && session == own || s.pool.Owns(pid)
	})
}
