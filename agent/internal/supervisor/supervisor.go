// Package supervisor is the process that a service manager sees as the agent.
//
// It holds the port, and a worker process serves it. So the supervisor can exit
// at once when a task restarts the unit, while the worker finishes that task; and
// known-good code is there to undo an upgrade, whatever the new program does.
package supervisor

import (
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/internal/sys/footprint"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/sys/systemd"
	"github.com/drover-project/drover/internal/sys/worker"
)

// Flags that a worker gets from its supervisor, which may be an older build.
const (
	StagingFlag    = "staging"
	OnTrialFlag    = "on-trial"
	RolledBackFlag = "rolled-back"
)

// Options says what to supervise.
type Options struct {
	Listen   string // Empty for an agent that opens no port.
	StateDir string
	Args     []string // The worker's flags.
	Log      *zap.Logger
}

type supervisor struct {
	Options
	installed, staged string
	listener          *os.File

	reaper   *reaper
	events   chan event
	serving  *child
	children int              // The serving one, and any that drain.
	trialEnd <-chan time.Time // Nil unless the serving worker is on trial.
	trialFor time.Duration
}

// Run serves until TERM, which lets running tasks finish, or INT, which ends them.
func Run(options Options) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	lock, err := lockState(options.StateDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	s := &supervisor{Options: options, reaper: newReaper(), events: make(chan event, 16)}
	if s.installed, err = os.Executable(); err != nil {
		return err
	}
	// Beside the program, a file is sure to be executable and to be renamed atomically.
	s.staged = filepath.Join(filepath.Dir(s.installed), fmt.Sprintf(".drover-agent.trial-%08x", crc32.ChecksumIEEE([]byte(s.StateDir))))
	_ = os.Remove(s.staged)
	defer os.Remove(s.staged)

	var address *net.TCPAddr
	if s.listener, address, err = listen(options.Listen); err != nil {
		return err
	}
	defer s.listener.Close()
	if s.serving, err = s.start(s.installed); err != nil {
		return err
	}
	if address != nil {
		s.Log.Info("listening", zap.Stringer("address", address))
	}
	systemd.Notify("READY=1")
	return s.loop(signals)
}

func (s *supervisor) loop(signals <-chan os.Signal) error {
	defer time.AfterFunc(time.Second, footprint.Shed).Stop()
	for {
		var err error
		select {
		case sig := <-signals:
			if sig != syscall.SIGHUP {
				s.stop(sig, signals)
				return nil
			}
			s.serving.link.Send(worker.Reload, "")
		case <-s.trialEnd:
			s.serving.drain(suspectCloseTime)
			err = s.rollBack(fmt.Sprintf("no controller confirmed it within %v", s.trialFor))
		case e := <-s.events:
			err = s.handle(e)
		}
		if err != nil {
			return err
		}
	}
}

func (s *supervisor) handle(e event) error {
	switch {
	case e.ended:
		s.children--
		if e.from != s.serving {
			return nil
		}
		if s.trialEnd != nil {
			return s.rollBack("it ended: " + e.from.outcome())
		}
		return fmt.Errorf("the serving process ended: %s", e.from.outcome())
	case e.from != s.serving:
		e.from.answer(errors.New("this agent has been replaced"))
	case e.Verb == worker.Try:
		s.try(e.Text)
	case e.Verb == worker.Confirm:
		e.from.answer(s.confirm())
	default:
		e.from.answer(fmt.Errorf("the supervisor is too old to know %q; restart the agent", e.Verb))
	}
	return nil
}

func (s *supervisor) try(duration string) {
	old := s.serving
	within, err := time.ParseDuration(duration)
	if err != nil {
		old.answer(err)
		return
	}
	next, err := s.start(s.staged, "--"+OnTrialFlag)
	if err != nil {
		s.Log.Warn("a new program did not start", zap.Error(err))
		old.answer(fmt.Errorf("the new program did not start, and the old one goes on: %w", err))
		return
	}
	s.Log.Info("a new program is on trial", zap.Duration("confirm_within", within))
	old.answer(nil)
	old.drain(closeTime)
	s.serving, s.trialEnd, s.trialFor = next, time.After(within), within
}

func (s *supervisor) confirm() error {
	if s.trialEnd == nil {
		return nil
	}
	if err := safefile.Rename(s.staged, s.installed); err != nil {
		return fmt.Errorf("install the new program: %w", err)
	}
	s.trialEnd = nil
	s.Log.Info("the upgrade is confirmed")
	return nil
}

func (s *supervisor) rollBack(why string) (err error) {
	s.Log.Warn("rolling the upgrade back", zap.String("because", why))
	s.trialEnd = nil
	_ = os.Remove(s.staged)
	s.serving, err = s.start(s.installed, "--"+RolledBackFlag, why)
	return err
}

// stop leaves a worker that has tasks to finish behind, unless our exit would end it.
func (s *supervisor) stop(sig os.Signal, signals <-chan os.Signal) {
	systemd.Notify("STOPPING=1")
	_ = s.listener.Close()
	var patience <-chan time.Time
	if sig == syscall.SIGINT {
		s.serving.link.Close()
		patience = time.After(startTime)
	} else {
		s.serving.drain(closeTime)
		if os.Getpid() != 1 {
			patience = time.After(time.Second)
		}
	}
	for s.children > 0 {
		select {
		case e := <-s.events:
			if e.ended {
				s.children--
			}
		case <-signals:
			return
		case <-patience:
			s.Log.Info("stopped; running tasks are left to finish")
			return
		}
	}
}
