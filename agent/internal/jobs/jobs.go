// Package jobs keeps the records of background jobs on disk, a folder for each.
//
// The agent that runs a job holds a lock on its folder. So any later agent can
// tell a running job from one that was cut off, with no process id to mistake.
package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/wire"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

const (
	formatVersion = 1
	// Keep is how long the record of a finished job stays, unless it is erased.
	Keep = 7 * 24 * time.Hour

	recordFile = "job.json"
)

// parts are the files that a job's events are added to.
var parts = [...]string{"stdout", "stderr", "result"}

// Record is what is known of a job.
type Record struct {
	Version int    `json:"version"`
	User    string `json:"user"`
	// File, if set, is where the user has a copy of the job's state.
	File string `json:"file,omitempty"`
	// End is nil while the job runs, or if it was cut off.
	End *End `json:"end,omitempty"`

	Dir     string `json:"-"`
	Running bool   `json:"-"`
}

// End is how a job ended.
type End struct {
	HasOutput  bool   `json:"has_output"`
	TrimOutput bool   `json:"trim_output"`
	Trace      string `json:"trace,omitempty"`
	// Problem says why the output or result is incomplete.
	Problem string `json:"problem,omitempty"`
}

// ResultsFile is the path that a playbook is told of.
func (r *Record) ResultsFile() string { return cmp.Or(r.File, r.Dir) }

// Result returns the module's result.
func (r *Record) Result() ([]byte, error) { return os.ReadFile(filepath.Join(r.Dir, "result")) }

// Output opens what the job printed.
func (r *Record) Output(stderr bool) (io.ReadCloser, error) {
	if stderr {
		return os.Open(filepath.Join(r.Dir, "stderr"))
	}
	return os.Open(filepath.Join(r.Dir, "stdout"))
}

func (r *Record) save() error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return safefile.Write(filepath.Join(r.Dir, recordFile), text, 0o600)
}

// Store is the folder of jobs.
type Store struct {
	dir  string
	done sync.Map // A running job's id, to a channel that is closed at its end.
}

// NewStore keeps jobs under stateDir. It writes nothing until there is one.
func NewStore(stateDir string) *Store { return &Store{dir: filepath.Join(stateDir, "jobs")} }

// Job is a running job's record, open for writing.
type Job struct {
	Record
	lock    *os.File
	files   []*os.File
	size    int
	problem error
	ended   func()
}

// Create records a job before it starts.
func (s *Store) Create(id, user string) (*Job, error) {
	job := &Job{Record: Record{Version: formatVersion, User: user, Dir: filepath.Join(s.dir, id)}}
	if err := job.open(); err != nil {
		job.close()
		_ = os.RemoveAll(job.Dir)
		err = fmt.Errorf("the job was not started, since it can't be recorded in %s: %w", s.dir, err)
		if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
			err = fmt.Errorf("%w; tasks without async still run, so free space with one: `du -xh --max-depth=2 %s` shows what "+
				"fills the disk, and the records of finished jobs in %s may be deleted", err, mountPoint(s.dir), s.dir)
		}
		return nil, err
	}
	done := make(chan struct{})
	s.done.Store(id, done)
	job.ended = func() {
		s.done.Delete(id)
		close(done)
	}
	return job, nil
}

// mountPoint finds the top of the file system that holds dir, which need not exist.
func mountPoint(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		var here, above unix.Stat_t
		if unix.Stat(dir, &here) == nil && unix.Stat(filepath.Dir(dir), &above) == nil && here.Dev != above.Dev {
			break
		}
	}
	return dir
}

func (j *Job) open() (err error) {
	if err := os.MkdirAll(j.Dir, 0o700); err != nil {
		return err
	}
	if j.lock, err = os.Open(j.Dir); err != nil {
		return err
	}
	if err := unix.Flock(int(j.lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	for _, name := range parts {
		file, err := os.OpenFile(filepath.Join(j.Dir, name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		j.files = append(j.files, file)
	}
	return j.save()
}

func (j *Job) close() {
	for _, file := range j.files {
		_ = file.Close()
	}
	if j.lock != nil {
		safefile.Unlock(j.lock)
	}
}

// Add records an event. If it can't, the job goes on, and its end says so.
func (j *Job) Add(event *modulev1.Event) {
	for i, data := range [][]byte{event.GetStdout(), event.GetStderr(), event.GetResult()} {
		if j.size += len(data); j.size > wire.MaxOutput && j.problem == nil {
			j.problem = fmt.Errorf("it is over the limit of %d MiB", wire.MaxOutput>>20)
		}
		if len(data) > 0 && j.problem == nil {
			_, j.problem = j.files[i].Write(data)
		}
	}
}

// SetFile records where the user's copy is.
func (j *Job) SetFile(path string) {
	j.File = path
	_ = j.save() // Finish saves it again, and reports a failure.
}

// AddLast records the last event. Others see the job as running until Finish.
func (j *Job) AddLast(last *modulev1.Event) {
	outcome := last.GetOutcome()
	if outcome.GetEnding() != modulev1.Ending_ENDING_RETURNED {
		j.problem = errors.Join(j.problem, j.files[2].Truncate(0))
	}
	j.Add(last)
	for _, file := range j.files {
		j.problem = errors.Join(j.problem, file.Sync())
	}
	j.End = &End{HasOutput: outcome.GetHasOutput(), TrimOutput: outcome.GetTrimOutput(), Trace: string(outcome.GetTrace())}
	if j.problem != nil {
		j.End.Problem = fmt.Sprintf("the job ran, but its output could not be kept: %v", j.problem)
	}
}

// Finish makes the job's end known, and closes it.
func (j *Job) Finish() error {
	defer j.ended()
	defer j.close()
	if err := j.save(); !errors.Is(err, fs.ErrNotExist) { // A running job's record may be erased.
		return err
	}
	return nil
}

// Read returns a job's record. For an unknown job the error is fs.ErrNotExist.
func (s *Store) Read(id string) (*Record, error) {
	if !strings.HasPrefix(id, "j") || strings.ContainsAny(id, "/\x00") {
		return nil, fs.ErrNotExist
	}
	record := &Record{Dir: filepath.Join(s.dir, id)}
	dir, err := os.Open(record.Dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	// The lock comes first: a job that ends in between then has its end in the record.
	locked := errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
	text, err := os.ReadFile(filepath.Join(record.Dir, recordFile))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, record); err != nil || record.Version != formatVersion {
		return nil, fmt.Errorf("%s is damaged, or was written by a newer agent", filepath.Join(record.Dir, recordFile))
	}
	record.Running = locked && record.End == nil
	return record, nil
}

// Wait returns a job's record when the job has ended, or when ctx has.
func (s *Store) Wait(ctx context.Context, id string) (*Record, error) {
	for {
		own, _ := s.done.Load(id)
		done, _ := own.(chan struct{})
		record, err := s.Read(id)
		if err != nil || !record.Running || ctx.Err() != nil {
			return record, err
		}
		var look <-chan time.Time
		if done == nil { // An earlier agent is still finishing it.
			look = time.After(100 * time.Millisecond)
		}
		select {
		case <-done:
		case <-look:
		case <-ctx.Done():
		}
	}
}

// Remove erases the record of a job that Read has found.
func (s *Store) Remove(id string) error { return os.RemoveAll(filepath.Join(s.dir, id)) }

// Prune erases the records of jobs that ended longer ago than Keep.
func (s *Store) Prune() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < Keep {
			continue
		}
		if record, err := s.Read(entry.Name()); err != nil || !record.Running {
			_ = s.Remove(entry.Name())
		}
	}
}
