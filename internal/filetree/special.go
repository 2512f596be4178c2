package filetree

import (
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// specialTarget writes what makes one special file the same as another.
func specialTarget(info fs.FileInfo) string {
	stat := safefile.Stat(info)
	return fmt.Sprint(stat.Mode&unix.S_IFMT, unix.Major(stat.DeviceType), unix.Minor(stat.DeviceType))
}

// special returns the type and device number in a Special's Target. The type is zero if that is none.
func (e *Entry) special() (fileType uint32, device uint64) {
	var major, minor uint32
	_, _ = fmt.Sscan(e.Target, &fileType, &major, &minor)
	switch fileType {
	case unix.S_IFIFO, unix.S_IFSOCK, unix.S_IFCHR, unix.S_IFBLK:
		return fileType, unix.Mkdev(major, minor)
	}
	return 0, 0
}

// makes reports whether the receiver makes a special file. As for rsync, only root makes devices.
func (o *Options) makes(e *Entry) bool {
	switch fileType, _ := e.special(); fileType {
	case unix.S_IFIFO, unix.S_IFSOCK:
		return o.Specials
	case unix.S_IFCHR, unix.S_IFBLK:
		return o.Devices && os.Geteuid() == 0
	}
	return false
}

func (s *step) makeSpecial() error {
	if err := os.Remove(s.dest); err != nil && !safefile.Missing(err) {
		return err
	}
	fileType, device := s.special()
	if err := unix.Mknod(s.dest, fileType|0o600, int(device)); err != nil {
		return &fs.PathError{Op: "make", Path: s.dest, Err: err}
	}
	return nil
}
