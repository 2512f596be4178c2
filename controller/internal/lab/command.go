package lab

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Signals holds back the signals that would end this process before it has stopped its lab.
type Signals chan os.Signal

// CatchSignals should come before Start.
func CatchSignals() Signals {
	signals := make(Signals, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // As under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

// Run runs cmd in this process's group, so that it has the terminal, and returns
// its status as a shell would. Each signal reaches cmd exactly once.
func Run(cmd *exec.Cmd, signals Signals) (int, error) {
	select {
	case sig := <-signals:
		return killedBy(sig.(syscall.Signal)), nil
	default:
	}
	w := startWitness()
	defer func() { w.end() }()
	if err := cmd.Start(); err != nil {
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
			return 127, err
		}
		return 126, err
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The outcome is in ProcessState.
		close(done)
	}()
	// Signals that come close together may be handed to us in either order,
	// so what a witness saw is kept until that signal's own turn.
	sentToGroup := map[os.Signal]bool{}
	for {
		select {
		case sig := <-signals:
			previous := w
			w = startWitness()
			if seen, ok := previous.end(); ok {
				sentToGroup[seen] = true
			}
			if !sentToGroup[sig] {
				_ = cmd.Process.Signal(sig)
			}
			delete(sentToGroup, sig)
		case <-done:
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return killedBy(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}

func killedBy(sig syscall.Signal) int { return 128 + int(sig) }

// A witness is an idle process in our group. It tells a signal to the whole group, such as
// Ctrl-C, from one to us alone. Passing on the former would make one Ctrl-C count as two.
type witness struct {
	cmd   *exec.Cmd
	input io.Closer
}

func startWitness() witness {
	cmd := exec.Command("/bin/sh", "-c", "ulimit -c 0; read -r _")
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return witness{}
	}
	return witness{cmd, input}
}

// end ends the witness, and returns the signal that had reached it, if one had.
func (w witness) end() (os.Signal, bool) {
	if w.cmd == nil {
		return nil, false
	}
	_ = w.input.Close()
	_ = w.cmd.Wait()
	status := w.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return status.Signal(), status.Signaled()
}
