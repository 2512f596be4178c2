package safefile

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

const omitTime = unix.UTIME_OMIT

var syncFilesystem = unix.Syncfs

// hasProc asks each time, since a play may mount and unmount it in a chroot.
func hasProc() bool { return unix.Access("/proc/self/fd", unix.X_OK) == nil }

func otherTimes(stat *syscall.Stat_t) (accessed, changed syscall.Timespec) {
	return stat.Atim, stat.Ctim
}

func openNameless(dir string) (int, error) {
	if !hasProc() { // It could never be given a name.
		return -1, errors.ErrUnsupported
	}
	return unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
}

func reserve(fd int, size int64) error { return unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, 0, size) }

func startWriteback(fd int, offset, size int64) {
	_ = unix.SyncFileRange(fd, offset, size, unix.SYNC_FILE_RANGE_WRITE) // Only a hint.
}

// chmodNoFollow goes through a descriptor, since kernels before 6.6 have no such call.
func chmodNoFollow(path string, perm uint32) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return errors.Join(err, unix.ELOOP)
	}
	if hasProc() {
		path = procPath(fd)
	}
	return unix.Chmod(path, perm)
}

// Flags returns the flags that lsattr shows, and the file's generation if the filesystem has one.
// path must be a regular file or a directory.
func Flags(path string) (flags uint32, generation *uint32, err error) {
	const getVersion = unix.FS_IOC_GETFLAGS&^0xff00 | 'v'<<8
	err = withDescriptor(path, func(fd int) error {
		if version, err := unix.IoctlGetUint32(fd, getVersion); err == nil {
			generation = &version
		}
		flags, err = unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
		return err
	})
	return flags, generation, pathError("read the attributes of", path, err)
}

// SetFlags sets the flags that chattr sets.
func SetFlags(path string, flags uint32) error {
	return pathError("set the attributes of", path, withDescriptor(path, func(fd int) error {
		return unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags))
	}))
}

func withDescriptor(path string, use func(fd int) error) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

func bypassCache(fd int, bypass bool) error {
	flags := 0
	if bypass {
		flags = unix.O_DIRECT
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags)
	return err
}
