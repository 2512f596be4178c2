package callback

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"time"
)

const (
	// maxBacklog is how many bytes of events may wait on disk. Past it, the run waits too.
	maxBacklog = 1 << 30
	batchSize  = 64 << 10
)

// spool is a queue of lines in a nameless file, so that a slow reader costs neither time nor memory.
// It has any number of writers, and one reader.
type spool struct {
	file  *os.File
	grown chan struct{}

	mu            sync.Mutex
	idle          sync.Cond
	written, read int64
	// busy says that the reader has not yet come back for more than all there is.
	busy, closed bool
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "drover-events-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s := &spool{file: file, grown: make(chan struct{}, 1)}
	s.idle.L = &s.mu
	return s, nil
}

// add takes a line with its end. After close it drops it.
func (s *spool) add(line []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.written > maxBacklog && !s.closed {
		s.idle.Wait()
	}
	if s.closed {
		return nil
	}
	if _, err := s.file.WriteAt(line, s.written); err != nil {
		return err
	}
	s.written += int64(len(line))
	s.busy = true
	select {
	case s.grown <- struct{}{}:
	default:
	}
	return nil
}

// next gives some whole lines, or nothing if none comes within patience.
func (s *spool) next(patience time.Duration) ([]byte, error) {
	lines, err := s.take()
	if len(lines) > 0 || err != nil {
		return lines, err
	}
	select {
	case <-s.grown:
	case <-time.After(patience):
	}
	return s.take()
}

func (s *spool) take() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.read == s.written {
		s.read = 0
		s.written = 0
		s.busy = false
		s.idle.Broadcast()
		return nil, nil
	}
	for size := int64(batchSize); ; size *= 4 {
		data := make([]byte, min(size, s.written-s.read))
		if _, err := s.file.ReadAt(data, s.read); err != nil {
			return nil, err
		}
		if end := bytes.LastIndexByte(data, '\n') + 1; end > 0 {
			s.read += int64(end)
			return data[:end], nil
		}
	}
}

// awaitReader returns once the reader has dealt with every line, or is gone.
func (s *spool) awaitReader() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.busy && !s.closed {
		s.idle.Wait()
	}
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.idle.Broadcast()
	_ = s.file.Close() // Nothing in it is needed any more.
}
