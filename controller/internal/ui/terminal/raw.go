package terminal

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

// Raw hands every key of a terminal to another one, until restore is called.
func Raw(tty *os.File) (restore func(), err error) {
	fd := int(tty.Fd())
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	return func() { withoutStopping(func() { _ = term.Restore(fd, saved) }) }, nil
}

// OnResize calls resized each time that the terminal's size may have changed, until ctx ends.
func OnResize(ctx context.Context, resized func()) {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changes)
		for ctx.Err() == nil {
			resized() // At first too, for a change that came before the signal was caught.
			select {
			case <-changes:
			case <-ctx.Done():
			}
		}
	}()
}

// Escapes reads keys as ssh does: at the start of a line, ~. calls HangUp, and ~~ is one ~.
type Escapes struct {
	Keys   io.Reader
	HangUp func()

	midLine, escaped bool
}

// Read needs room for at least two bytes.
func (e *Escapes) Read(into []byte) (int, error) {
	typed := make([]byte, len(into)-1)
	n, err := e.Keys.Read(typed)
	out := into[:0]
	for _, key := range typed[:n] {
		switch {
		case e.escaped && key == '.':
			e.HangUp()
			return len(out), io.EOF
		case !e.escaped && !e.midLine && key == '~':
			e.escaped = true
			continue
		case e.escaped && key != '~':
			out = append(out, '~')
		}
		out = append(out, key)
		e.escaped = false
		e.midLine = key != '\r' && key != '\n'
	}
	return len(out), err
}
