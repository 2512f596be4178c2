package fileops

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
)

// turnPatience is how long one lock is waited for.
// Any reader can hold such a lock, so it must not be able to stop a task for good.
const turnPatience = 20 * time.Second

// InspectToEdit is Inspect for a file whose new content follows from its old. Tasks that edit one
// file take turns, as those that many hosts delegate to one must, or the last would undo the others.
func InspectToEdit(ctx context.Context, t *sdk.Task, path string, follow bool) (*File, error) {
	if err := TakeTurn(ctx, t, path); err != nil {
		return nil, err
	}
	return Inspect(t, path, follow)
}

// TakeTurn waits until no other task has its turn at path. The turn lasts until the module ends.
func TakeTurn(ctx context.Context, t *sdk.Task, path string) error {
	for !t.CheckMode() {
		held, err := os.OpenFile(lockPath(path), os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
		if err != nil {
			return nil //nolint:nilerr // What can't be opened can't be edited, and reading it will say why.
		}
		locked := awaitLock(ctx, held)
		// The task before this one may have made the file, or replaced it.
		was, _ := held.Stat()
		now, err := os.Stat(lockPath(path))
		if ctx.Err() != nil || err == nil && !os.SameFile(was, now) {
			if _ = held.Close(); ctx.Err() != nil {
				return ctx.Err()
			}
			continue
		}
		if !locked {
			t.Warn("another program has kept %s locked for %v, and was not waited for any longer", held.Name(), turnPatience)
		}
		t.AtEnd(func() { safefile.Unlock(held) })
		break
	}
	return nil
}

// lockPath is the root directory for a file that is yet to be made, since even its own directory may be missing.
func lockPath(path string) string {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return path
	}
	return "/"
}

// awaitLock reports false only if another process keeps the lock. Not every filesystem has locks.
func awaitLock(ctx context.Context, file *os.File) bool {
	for began := time.Now(); errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK); {
		waited := time.Since(began)
		if ctx.Err() != nil || waited > turnPatience {
			return false
		}
		time.Sleep(time.Millisecond + waited/100)
	}
	return true
}
