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
	"sync"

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

	mu   sync.Mutex
	seen map[string][]byte
	// allowed says that the task has begun to change things, so what it sees from now on may be its own work.
	allowed bool
}

func newWatch(planned *modulev1.Watch) *watch {
	if planned == nil {
		return nil
	}
	return &watch{planned: planned, seen: map[string][]byte{}}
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
	state := stateOf(path)
	t.watch.mu.Lock()
	defer t.watch.mu.Unlock()
	if _, known := t.watch.seen[path]; !known {
		t.watch.seen[path] = state
	}
}

// stateOf leaves out times, and what a folder holds.
func stateOf(path string) []byte {
	info, err := os.Lstat(path)
	if err != nil {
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
			return Fail(string(file.GetPath()) + " has changed since the plan was made, and is left alone; make a new plan")
		}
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
	found := &modulev1.Findings{}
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
