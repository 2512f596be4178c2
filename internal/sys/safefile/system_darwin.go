package safefile

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

const omitTime = -2

var syncFilesystem func(fd int) error

func otherTimes(stat *syscall.Stat_t) (accessed, changed syscall.Timespec) {
	return stat.Atimespec, stat.Ctimespec
}

func openNameless(string) (int, error) { return -1, errors.ErrUnsupported }

func reserve(int, int64) error { return nil }

func startWriteback(int, int64, int64) {}

func chmodNoFollow(path string, perm uint32) error {
	return unix.Fchmodat(unix.AT_FDCWD, path, perm, unix.AT_SYMLINK_NOFOLLOW)
}

// Flags are Linux's own.
func Flags(path string) (flags uint32, generation *uint32, err error) {
	return 0, nil, pathError("read the attributes of", path, errors.ErrUnsupported)
}

// SetFlags is Linux's own.
func SetFlags(path string, _ uint32) error {
	return pathError("set the attributes of", path, errors.ErrUnsupported)
}

func bypassCache(int, bool) error { return unix.ENOTSUP }
