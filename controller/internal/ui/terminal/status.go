package terminal

import (
	"fmt"
	"io"
	"slices"
	"time"
)

const redrawInterval = 200 * time.Millisecond

// ShowStatus keeps the lines that status returns below the output, and says
// whether it can. status runs on another goroutine, and must not print.
func (t *Terminal) ShowStatus(status func() []string) bool {
	if !IsTerminal(t.out) {
		return false
	}
	t.update(func() { t.status = status })
	go t.every(redrawInterval, func() { t.redraw = t.redraw || t.status != nil })
	return true
}

// screen is the status area. The cursor rests on the row below it.
type screen struct {
	lines []string // What it should show.
	shown []string
}

func (s *screen) erase(w io.Writer) {
	if len(s.shown) > 0 {
		_, _ = fmt.Fprintf(w, "\r\x1b[%dA\x1b[J", len(s.shown))
		s.shown = nil
	}
}

func (s *screen) draw(w io.Writer) {
	if len(s.lines) > 0 && !inForeground(w) {
		s.lines, s.shown = nil, nil // The rows are the shell's now.
	}
	if slices.Equal(s.lines, s.shown) {
		return
	}
	s.erase(w)
	if _, height := size(w); height > 0 {
		s.lines = s.lines[:min(len(s.lines), height/2)]
	}
	if len(s.lines) == 0 {
		return
	}
	// With wrapping off each line takes one row, however wide its characters are.
	text := []byte("\x1b[?7l\x1b[2m")
	for _, line := range s.lines {
		text = append(append(text, line...), '\n')
	}
	_, _ = w.Write(append(text, "\x1b[0m\x1b[?7h"...))
	s.shown = s.lines
}
