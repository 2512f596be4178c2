package sdk

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/sys/safefile"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

const (
	// maxListed is how many bytes of paths and states a task's findings list.
	maxListed = 512 << 10
	// maxHashed is the largest file whose content is read for its state. A larger one's time of change stands in.
	maxHashed = 64 << 20
	stateSize = 16
)

// watch is the files that a task has looked at, and what a plan says that it must find.
type watch struct {
	planned *modulev1.Watch
	began   time.Time

	mu   sync.Mutex
	seen map[string][]byte
	// edited names a file that somebody else has changed, by its time.
	edited string
	// allowed says that the task has begun to change things, so what it sees from now on may be its own work.
	allowed bool
}

func newWatch(planned *modulev1.Watch) *watch {
	if planned == nil {
		return nil
	}
	return &watch{planned: planned, began: time.Now(), seen: map[string][]byte{}}
}

// DependsOn says that what the module will do depends on what is at path. When a plan is applied, the module
// then changes nothing unless that is as the plan saw it. The package fileops calls it for each file that it inspects.
func (t *Task) DependsOn(path string) {
	if t == nil || t.watch == nil {
		return
	}
	path, _ = filepath.Abs(path)
	if dir, err := safefile.RealPath(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	info, _ := os.Lstat(path) // A file that can't be seen is as one that is missing.
	state := stateOf(path, info)
	t.watch.mu.Lock()
	defer t.watch.mu.Unlock()
	if _, known := t.watch.seen[path]; known {
		return
	}
	t.watch.seen[path] = state
	if t.watch.changedWhileQuiet(path, info) && !t.watch.isAsPlanned(path, state) {
		t.watch.edited = path
	}
}

// changedWhileQuiet passes over folders, whose time changes with their entries, and times in whole seconds, which are too coarse.
func (w *watch) changedWhileQuiet(path string, info os.FileInfo) bool {
	if info == nil || info.IsDir() || strings.HasPrefix(path, string(w.planned.GetCopyDir())+"/") {
		return false
	}
	changed := safefile.Stat(info).Changed
	return changed.Nanosecond() != 0 && slices.ContainsFunc(w.planned.GetQuiet(), func(s *modulev1.Span) bool {
		return s.GetFrom() < changed.UnixNano() && changed.UnixNano() < s.GetTo()
	})
}

func (w *watch) isAsPlanned(path string, state []byte) bool {
	same := func(file *modulev1.FileState) bool {
		return string(file.GetPath()) == path && bytes.Equal(file.GetState(), state)
	}
	return slices.ContainsFunc(w.planned.GetFiles(), same) || slices.ContainsFunc(w.planned.GetReached(), same)
}

// stateOf leaves out times, and what a folder holds.
func stateOf(path string, info os.FileInfo) []byte {
	if info == nil {
		return nil
	}
	meta := safefile.MetaOf(info)
	target, _ := os.Readlink(path)
	sum := sha256.New()
	fmt.Fprintf(sum, "%v %d %d %q\n", info.Mode(), meta.UID, meta.GID, target)
	if info.Mode().IsRegular() && !hashContent(sum, path) {
		fmt.Fprintln(sum, info.Size(), info.ModTime().UnixNano())
	}
	return sum.Sum(nil)[:stateSize]
}

func hashContent(sum io.Writer, path string) bool {
	file, info, err := safefile.OpenRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if info.Size() > maxHashed {
		return false
	}
	_, err = io.Copy(sum, io.LimitReader(file, maxHashed))
	return err == nil
}

// allowChange refuses a task's first change if the host is not as the plan saw it.
func (w *watch) allowChange() error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.allowed {
		return nil
	}
	for _, file := range w.planned.GetFiles() {
		if state, looked := w.seen[string(file.GetPath())]; looked && !bytes.Equal(state, file.GetState()) {
			w.edited = string(file.GetPath())
			break
		}
	}
	if w.edited != "" {
		return Fail(w.edited + " has changed since the plan was made, and is left alone; make a new plan")
	}
	if w.planned.GetNoChange() {
		return Fail("the host has changed since the plan was made, which found nothing to do here; make a new plan")
	}
	w.allowed = true
	return nil
}

func (w *watch) findings() *modulev1.Findings {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	found := &modulev1.Findings{Ran: &modulev1.Span{From: w.began.UnixNano(), To: time.Now().UnixNano()}}
	sum, size := sha256.New(), 0
	for _, path := range slices.Sorted(maps.Keys(w.seen)) {
		fmt.Fprintf(sum, "%q %x\n", path, w.seen[path])
		size += len(path) + stateSize
		found.Truncated = size > maxListed
		if !found.GetTruncated() {
			found.Files = append(found.Files, &modulev1.FileState{Path: []byte(path), State: w.seen[path]})
		}
	}
	found.Digest = sum.Sum(nil)
	return found
}
