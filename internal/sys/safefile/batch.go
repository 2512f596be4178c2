package safefile

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// Up to fewFiles, syncing each is cheaper than waiting for all else that the filesystem has to write.
	fewFiles = 8
	// batchBytes bounds the space that old and new content take side by side.
	batchBytes = 256 << 20
)

// batchFiles is how many descriptors a batch may hold.
var batchFiles = sync.OnceValue(func() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur/8, 2048))
})

// Batch commits many files for the price of one. Always Close it.
type Batch struct {
	files []*Staged
	bytes int64
}

// Add takes over a finished file, which reaches its destination by the next Commit at the latest.
func (b *Batch) Add(s *Staged) error {
	b.files = append(b.files, s)
	if b.bytes += s.size; len(b.files) >= batchFiles() || b.bytes >= batchBytes {
		return b.Commit()
	}
	return nil
}

// Commit syncs the files, only then puts each in its place, and syncs their names.
func (b *Batch) Commit() error {
	defer b.Close()
	if err := b.sync(func(s *Staged) error { return unix.Fsync(s.fd) }); err != nil {
		return err
	}
	for _, s := range b.files {
		// A new file needs no temporary name.
		if s.temp == "" && s.link(s.dest) == nil {
			continue
		}
		if err := s.rename(); err != nil {
			return err
		}
	}
	dirs := map[string]bool{}
	return b.sync(func(s *Staged) error {
		dir := Dir(s.dest)
		if dirs[dir] {
			return nil
		}
		dirs[dir] = true
		return syncDir(dir)
	})
}

// sync calls each for every file or, where that is dearer, syncs their filesystems.
func (b *Batch) sync(each func(*Staged) error) error {
	synced := map[uint64]bool{}
	for _, s := range b.files {
		var stat unix.Stat_t
		err := unix.Fstat(s.fd, &stat)
		switch device := uint64(stat.Dev); { //nolint:unconvert // Its width differs by system.
		case len(b.files) <= fewFiles || syncFilesystem == nil:
			err = errors.Join(err, each(s))
		case !synced[device]:
			synced[device] = true
			err = errors.Join(err, syncFilesystem(s.fd))
		}
		if err != nil {
			return pathError("write", s.dest, err)
		}
	}
	return nil
}

// Close discards the files that were not committed.
func (b *Batch) Close() {
	for _, s := range b.files {
		s.Close()
	}
	b.files, b.bytes = b.files[:0], 0
}
