package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// ErrInterrupted is the cause of a context that Ctrl-C, TERM or HUP has ended.
var ErrInterrupted = errors.New("interrupted")

// ErrHungUp is the ErrInterrupted of a terminal that has gone away.
var ErrHungUp = fmt.Errorf("%w: the terminal hung up", ErrInterrupted)

// ExitInterrupted is Ansible's exit code for a run that the user stopped.
const ExitInterrupted = 99

// echoWindow is how long a repeated signal counts as the first again: a wrapper
// program passes on the one that the whole process group has just received.
const echoWindow = 300 * time.Millisecond

// Interruptible returns a context that the first Ctrl-C, TERM or HUP ends.
// A second one restores the terminal and exits the process. It lasts until Close.
func (t *Terminal) Interruptible(parent context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // As under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Caught, since children would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	go func() {
		defer signal.Stop(signals)
		defer cancel(nil)
		var first time.Time
		for {
			cause := ErrInterrupted
			select {
			case <-t.stop:
				return
			case got := <-signals:
				if got == syscall.SIGHUP {
					cause = ErrHungUp
				}
			}
			switch {
			case first.IsZero():
				first = time.Now()
				cancel(cause)
				t.restoreModes()
				go t.hurry()
			case time.Since(first) > echoWindow:
				t.restoreModes()
				os.Exit(ExitInterrupted)
			}
		}
	}()
	return ctx
}
