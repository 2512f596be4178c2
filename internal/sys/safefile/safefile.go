// Package safefile replaces files so that a reader, or a crash, finds the old content or the new and never a mix.
package safefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Write replaces path with data. After a crash, path holds the old content or the new.
func Write(path string, data []byte, mode fs.FileMode) error {
	staged, err := Stage(path)
	if err != nil {
		return err
	}
	defer staged.Close()
	if _, err := staged.Write(data); err != nil {
		return err
	}
	if err := staged.SetMeta(nil, func(meta Meta) Meta { meta.Perm = uint32(mode.Perm()); return meta }); err != nil {
		return err
	}
	return staged.Commit()
}

// Rename is os.Rename, made to last through a power cut.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(Dir(to))
}

// syncDir makes the names in a directory last. It passes over one that may be written
// but not read, and a filesystem that can't sync directories.
func syncDir(path string) error {
	if Volatile {
		return nil
	}
	dir, err := os.Open(path)
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// Lock waits until no other process holds the lock on dir.
func Lock(dir string) (unlock func(), err error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return func() { Unlock(f) }, nil
}

// Unlock gives up the lock on f, and closes it. Closing alone would leave the lock with a child that is just starting.
func Unlock(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	_ = f.Close()
}
