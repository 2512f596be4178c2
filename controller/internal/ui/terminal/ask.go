package terminal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// ErrNoTerminal says that nobody is there to answer.
var ErrNoTerminal = errors.New("there is no terminal to ask on")

// pollInterval is how soon a question notices that its context has ended.
const pollInterval = 25 * time.Millisecond

// Interactive says whether somebody can answer a question.
func (t *Terminal) Interactive() bool {
	return t.in != nil && term.IsTerminal(int(t.in.Fd())) && inForeground(t.in)
}

// Ask shows prompt and reads one line, or returns the context's error. Other output waits meanwhile.
func (t *Terminal) Ask(ctx context.Context, prompt string, hidden bool) (string, error) {
	if !t.Interactive() {
		return "", ErrNoTerminal
	}
	t.questions.Add(1)
	defer t.questions.Add(-1)
	if err := t.asker.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer t.asker.Release(1)
	fd := int(t.in.Fd())
	m, err := lineModes(fd, hidden)
	if err != nil {
		return "", fmt.Errorf("read the terminal's settings: %w", err)
	}
	t.update(func() { t.asking, t.redraw, t.modes = true, true, m })
	defer t.update(func() { t.asking, t.modes, t.pending, t.held = false, nil, append(t.pending, t.held...), nil })
	defer m.restore()
	if err := m.apply(); err != nil {
		return "", fmt.Errorf("set up the terminal: %w", err)
	}
	discardInput(fd) // A stray Enter from earlier must not approve anything.
	t.queue(true, []byte(prompt), true)

	answer, err := t.readLine(ctx, m)
	if err != nil {
		discardInput(fd) // Half a password must not reach the shell.
	}
	if hidden || err != nil {
		t.queue(true, []byte("\n"), true)
	}
	return answer, err
}

func (t *Terminal) readLine(ctx context.Context, m *modes) (string, error) {
	var line []byte
	buf := make([]byte, 4096)
	for ctx.Err() == nil {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(m.fd), Events: unix.POLLIN}}, int(pollInterval.Milliseconds()))
		if ctx.Err() != nil {
			break
		}
		if !inForeground(t.in) {
			time.Sleep(pollInterval)
			continue
		}
		if ready <= 0 {
			_ = m.apply() // The shell turns echo back on across Ctrl-Z and fg.
			continue
		}
		n, err := t.in.Read(buf)
		if errors.Is(err, io.EOF) {
			return "", errors.New("the input ended before an answer was given")
		} else if err != nil {
			return "", fmt.Errorf("read the answer: %w", err)
		}
		line = append(line, buf[:n]...)
		if answer, _, whole := bytes.Cut(line, []byte("\n")); whole {
			return string(answer), nil
		}
	}
	return "", ctx.Err()
}

// restoreModes is for an exit that can't wait for Ask to return.
func (t *Terminal) restoreModes() {
	t.update(func() {
		if t.modes != nil {
			t.modes.restore()
		}
	})
}
