// Package terminal is the one owner of a run's standard streams: it orders
// output, keeps a status area below it, asks questions and handles Ctrl-C.
package terminal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/term"
)

const (
	// maxPending is how much output may wait for a slow reader before Print blocks.
	maxPending = 1 << 20
	// patience is how long an interrupted run waits for a reader that has stalled.
	patience = 2 * time.Second
)

// Terminal writes from one goroutine, so that a burst of lines costs one system call.
type Terminal struct {
	in          *os.File
	out, errOut io.Writer

	mu      sync.Mutex
	changed sync.Cond
	pending []piece
	held    []piece // What came while a question was on the screen.
	size    int     // Of what is pending or being written.
	redraw  bool
	asking  bool
	closed  bool
	stalled bool // An interrupted run gave up on the reader.
	writes  int
	err     error // The first that lost output.
	status  func() []string
	modes   *modes

	asker     *semaphore.Weighted // Held by whoever has the keyboard.
	questions atomic.Int32        // Counts those that are being asked, or wait to be.
	listening sync.WaitGroup
	closing   chan struct{} // Closed when Close begins, and stop when it ends.
	stop      chan struct{}
	screen    screen // The writing goroutine's own.
}

type piece struct {
	stderr bool
	text   []byte
}

// Open takes over the streams until Close. With a nil in, nobody can answer questions.
func Open(in *os.File, out, errOut io.Writer) *Terminal {
	t := &Terminal{in: in, out: out, errOut: errOut, asker: semaphore.NewWeighted(1), stop: make(chan struct{})}
	t.closing = make(chan struct{})
	t.changed.L = &t.mu
	go t.write()
	return t
}

// Print queues whole lines for standard output. It blocks while the reader is far behind.
func (t *Terminal) Print(text []byte) { t.queue(false, text, false) }

// PrintErr is Print for standard error.
func (t *Terminal) PrintErr(text []byte) { t.queue(true, text, false) }

// Width is the number of columns of standard output, or 0 if it is no terminal.
func (t *Terminal) Width() int {
	width, _ := size(t.out)
	return width
}

// queue holds back all but a question's own text while a question is on the screen.
func (t *Terminal) queue(stderr bool, text []byte, ofQuestion bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for !t.stalled && !ofQuestion && t.size >= maxPending {
		t.changed.Wait()
	}
	if t.stalled || t.closed || len(text) == 0 {
		return
	}
	pieces := &t.pending
	if t.asking && !ofQuestion {
		pieces = &t.held
	}
	if n := len(*pieces); n == 0 || (*pieces)[n-1].stderr != stderr {
		*pieces = append(*pieces, piece{stderr: stderr})
	}
	last := &(*pieces)[len(*pieces)-1]
	last.text = append(last.text, text...)
	t.size += len(text)
	t.changed.Broadcast()
}

func (t *Terminal) write() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		for len(t.pending) == 0 && !t.redraw {
			if t.closed {
				return
			}
			t.changed.Wait()
		}
		pieces, status, redraw := t.pending, t.status, t.redraw
		hide := t.asking || status == nil
		t.pending, t.redraw = nil, false
		t.size++ // Makes Flush wait for a bare redraw too.
		t.mu.Unlock()

		switch {
		case hide:
			t.screen.lines = nil
		case redraw:
			t.screen.lines = status()
		}
		written, err := t.paint(pieces)

		t.mu.Lock()
		t.size -= written + 1
		t.writes++
		t.err = cmp.Or(t.err, err)
		t.changed.Broadcast()
	}
}

// paint goes on after an error, and so does a deployment.
func (t *Terminal) paint(pieces []piece) (written int, err error) {
	if len(pieces) > 0 {
		t.screen.erase(t.out)
	}
	for _, p := range pieces {
		w := t.out
		if p.stderr {
			w = t.errOut
		}
		_, problem := w.Write(p.text)
		err = cmp.Or(err, LostOutput(problem))
		written += len(p.text)
	}
	t.screen.draw(t.out)
	return written, err
}

// LostOutput words the error of a write to a standard stream. It is nil if the reader has only gone away.
func LostOutput(err error) error {
	if err == nil || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return nil
	}
	return fmt.Errorf("the output is not complete: %w", err)
}

// Err says, once all is written, whether any output was lost, as on a full disk.
func (t *Terminal) Err() error {
	t.Flush()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// Flush waits until all that was printed has been written.
func (t *Terminal) Flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for !t.stalled && (t.size > 0 || t.redraw) {
		t.changed.Wait()
	}
}

// Close removes the status area and writes what is left.
func (t *Terminal) Close() {
	close(t.closing)
	t.listening.Wait()
	t.update(func() { t.status, t.redraw = nil, true })
	t.Flush()
	t.update(func() { t.closed = true })
	close(t.stop)
}

func (t *Terminal) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	t.changed.Broadcast()
}

// hurry drops all output once the reader has stalled, so that it can't hold up an interrupted run.
func (t *Terminal) hurry() {
	seen := -1
	t.every(patience, func() {
		t.stalled = t.stalled || t.size > 0 && t.writes == seen
		seen = t.writes
	})
}

// every makes a change now and then at each interval, until Close.
func (t *Terminal) every(interval time.Duration, change func()) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		t.update(change)
		select {
		case <-tick.C:
		case <-t.stop:
			return
		}
	}
}

// IsTerminal says whether w is a terminal that understands escape sequences.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func size(w io.Writer) (width, height int) {
	if file, ok := w.(*os.File); ok {
		width, height, _ = term.GetSize(int(file.Fd()))
	}
	return width, height
}
