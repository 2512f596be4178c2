package safefile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// ErrPartGone says that a part is shorter than it was found to be.
var ErrPartGone = errors.New("the part that had been copied is gone")

// partName is where the content of dest waits for the rest of it.
func partName(dest string) string {
	dir, base := filepath.Split(dest)
	return fmt.Sprintf("%s.drover-%016x.part", dir, xxhash.Sum64String(base))
}

// isOwn keeps a file that somebody else has put under a part's name from being written to, or put in place.
func isOwn(stat *unix.Stat_t) bool {
	return stat.Mode&unix.S_IFMT == unix.S_IFREG && int(stat.Uid) == os.Geteuid() && stat.Nlink == 1
}

// PartSize says how much of dest's next content StagePart has been given so far.
func PartSize(dest string) int64 {
	var stat unix.Stat_t
	if unix.Lstat(partName(dest), &stat) != nil || !isOwn(&stat) {
		return 0
	}
	return stat.Size
}

// StagePart is Stage for content that outlasts its writer, unless it is discarded. It goes on after the first
// bytes that an earlier writer left, and waits while that one is still at work.
func StagePart(ctx context.Context, dest string, from int64) (*Staged, error) {
	s := &Staged{Model: dest, dest: dest, temp: partName(dest), kept: true, size: from, flushed: from}
	if err := s.openPart(ctx); err != nil {
		s.Close()
		return nil, pathError("write", dest, err)
	}
	return s, nil
}

func (s *Staged) openPart(ctx context.Context) (err error) {
	for {
		s.fd, err = unix.Open(s.temp, unix.O_CREAT|unix.O_RDWR|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		var stat unix.Stat_t
		if err := unix.Fstat(s.fd, &stat); err != nil {
			return err
		}
		if !isOwn(&stat) && isNamed(s.fd, s.temp) {
			return fmt.Errorf("%s is in the way, and is not this user's own file; remove it", s.temp)
		}
		if !errors.Is(unix.Flock(s.fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) && isNamed(s.fd, s.temp) {
			return s.seekPart(stat.Size)
		}
		_ = unix.Close(s.fd)
		s.fd = -1
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (s *Staged) seekPart(size int64) error {
	if size < s.size {
		return ErrPartGone
	}
	if err := unix.Ftruncate(s.fd, s.size); err != nil {
		return err
	}
	_, err := unix.Seek(s.fd, s.size, 0)
	return err
}

// Discard is Close, but keeps no part.
func (s *Staged) Discard() {
	s.kept = false
	s.Close()
}

// DropPart removes what an earlier writer has left of dest's content.
func DropPart(dest string) { sweep(partName(dest)) }
