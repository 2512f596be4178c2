// Package audit records on the host who did what. A record has no room for
// arguments, environment or output, so no secret can reach it.
package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/identity"
)

const (
	formatVersion = 1
	// DefaultMaxSize is how large the log grows before it is rotated.
	DefaultMaxSize = 32 << 20
	// DefaultRoom holds the records of some thousands of tasks.
	DefaultRoom = 2 << 20
	oldFiles    = 4
)

// Record is one line of the log.
type Record struct {
	Version int       `json:"v"`
	Time    time.Time `json:"time"`
	// Event is start, end or denied for a task or a session; else what was done to the agent.
	Event  string `json:"event"`
	Caller string `json:"caller,omitempty"`
	Serial string `json:"serial,omitempty"`
	Task   string `json:"task,omitempty"`
	// Action is set for a session.
	Action identity.Action `json:"action,omitempty"`
	Plugin string          `json:"plugin,omitempty"`
	Module string          `json:"module,omitempty"`
	User   string          `json:"user,omitempty"`
	Check  bool            `json:"check,omitempty"`
	Look   bool            `json:"look,omitempty"`
	Result string          `json:"result,omitempty"`
	Detail string          `json:"detail,omitempty"`
}

// Log is a file of JSON lines. Two processes may write to it, as they do while one drains.
type Log struct {
	Path    string
	MaxSize int64
	// Room is how much disk space to hold ahead of the log's end, so that a full disk does not stop it at once.
	Room int64
	// Fallback, if set, takes the lines that the file can't.
	Fallback io.Writer

	mu      sync.Mutex
	trouble error
}

// open is called for each record, so that a log that was moved or deleted starts again.
func (l *Log) open() (*os.File, error) {
	return os.OpenFile(l.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

// Probe reports whether the log can be opened, and claims its room.
func (l *Log) Probe() error {
	f, err := l.open()
	if err != nil {
		return err
	}
	if info, err := f.Stat(); err == nil && l.Room > 0 {
		reserve(f, info.Size(), l.Room)
	}
	return f.Close()
}

// Trouble says why the latest record is not in the file, or returns nil.
func (l *Log) Trouble() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.trouble
}

// Write appends r, with the time and the caller filled in. It fails only if the record is nowhere.
func (l *Log) Write(caller *identity.Peer, r Record) error {
	r.Version, r.Time = formatVersion, time.Now().UTC()
	if caller != nil {
		r.Caller, r.Serial = caller.String(), caller.Serial()
	}
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	f, err := l.open()
	if err == nil {
		err = errors.Join(l.append(f, append(line, '\n')), f.Close())
	}
	l.trouble = nil
	if err == nil {
		return nil
	}
	l.trouble = fmt.Errorf("the audit log can't be written: %w", err)
	if l.Fallback != nil {
		if _, err := fmt.Fprintf(l.Fallback, "not in the audit log: %s\n", line); err == nil {
			return nil
		}
	}
	return l.trouble
}

func (l *Log) append(f *os.File, line []byte) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if n, err := f.Write(line); err != nil {
		if n > 0 {
			_ = f.Truncate(info.Size()) // Half a line would spoil the next one too.
		}
		return err
	}
	const topUpEvery = 64 << 10
	switch size := info.Size() + int64(len(line)); {
	case size >= l.MaxSize && info.Mode().IsRegular():
		l.rotate()
	case l.Room > 0 && (info.Size() == 0 || size/topUpEvery != info.Size()/topUpEvery):
		reserve(f, size, l.Room)
	}
	return nil
}

// rotate does its best: a log that can't be rotated is still a log.
func (l *Log) rotate() {
	old := func(n int) string { return l.Path + "." + strconv.Itoa(n) }
	for n := oldFiles - 1; n > 0; n-- {
		_ = os.Rename(old(n), old(n+1))
	}
	_ = os.Rename(l.Path, old(1))
}
