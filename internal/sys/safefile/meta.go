package safefile

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// LabelAttribute is the extended attribute that holds a file's SELinux context.
const LabelAttribute = "security.selinux"

const aclAttribute = "system.posix_acl_access"

// Meta is a file's permissions and ownership.
type Meta struct {
	Perm     uint32
	UID, GID int
	Label    string // The SELinux context; empty leaves it alone.
}

// Status is the system's record of a file, in the same types everywhere.
type Status struct {
	Mode                        uint32
	UID, GID                    int
	Device, DeviceType, Inode   uint64
	Links                       uint64
	Blocks, BlockSize           int64
	Accessed, Modified, Changed time.Time
}

// Stat returns the record behind info, which must come from package os.
func Stat(info fs.FileInfo) Status {
	stat := info.Sys().(*syscall.Stat_t)
	accessed, changed := otherTimes(stat)
	//nolint:unconvert // The widths differ by system.
	return Status{
		Mode: uint32(stat.Mode), UID: int(stat.Uid), GID: int(stat.Gid),
		Device: uint64(stat.Dev), DeviceType: uint64(stat.Rdev), Inode: stat.Ino, Links: uint64(stat.Nlink),
		Blocks: stat.Blocks, BlockSize: int64(stat.Blksize),
		Accessed: time.Unix(accessed.Unix()), Modified: info.ModTime(), Changed: time.Unix(changed.Unix()),
	}
}

// MetaOf returns the permissions and ownership in info.
func MetaOf(info fs.FileInfo) Meta {
	stat := Stat(info)
	return Meta{Perm: stat.Mode & PermBits, UID: stat.UID, GID: stat.GID}
}

// Missing reports whether err says that a path names nothing.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
}

// ErrNotRegular is the cause when a FIFO, socket or device stands where a file should.
var ErrNotRegular = errors.New("not a regular file")

// OpenRegular opens a regular file for reading. It refuses a FIFO or a device, and never waits for one.
func OpenRegular(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "read", Path: path, Err: ErrNotRegular}
		if info.IsDir() {
			err = &fs.PathError{Op: "read", Path: path, Err: unix.EISDIR}
		}
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// SetMeta gives path the permissions and ownership in want. A link at path is never followed,
// not even one that takes the file's place meanwhile.
func SetMeta(path string, want Meta) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	now := MetaOf(info)
	chown := now.UID != want.UID || now.GID != want.GID
	if chown {
		if err := unix.Lchown(path, want.UID, want.GID); err != nil {
			return pathError("chown", path, err)
		}
	}
	if want.Label != "" {
		if err := SetLabel(path, want.Label); err != nil {
			return err
		}
	}
	if info.Mode()&fs.ModeSymlink != 0 || !chown && now.Perm == want.Perm {
		return nil
	}
	return pathError("chmod", path, chmodNoFollow(path, want.Perm))
}

// SetLabel sets the SELinux context of path itself, unless its filesystem keeps none.
func SetLabel(path, label string) error {
	err := unix.Lsetxattr(path, LabelAttribute, []byte(label), 0)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	return pathError("set the SELinux context of", path, err)
}

// SetTimes sets the times of path itself, even if it is a link. A zero time is left alone.
func SetTimes(path string, accessed, modified time.Time) error {
	times := []unix.Timespec{{Nsec: omitTime}, {Nsec: omitTime}}
	for i, t := range []time.Time{accessed, modified} {
		if t.IsZero() {
			continue
		}
		var err error
		if times[i], err = unix.TimeToTimespec(t); err != nil {
			return pathError("set the times of", path, err)
		}
	}
	return pathError("set the times of", path, unix.UtimesNanoAt(unix.AT_FDCWD, path, times, unix.AT_SYMLINK_NOFOLLOW))
}

// Attribute returns an extended attribute of path itself.
func Attribute(path, name string) ([]byte, error) {
	return sized(func(buffer []byte) (int, error) { return unix.Lgetxattr(path, name, buffer) })
}

// AttributeNames lists the extended attributes of path itself. A filesystem that keeps none has none.
func AttributeNames(path string) ([]string, error) {
	list, err := sized(func(buffer []byte) (int, error) { return unix.Llistxattr(path, buffer) })
	if errors.Is(err, unix.ENOTSUP) {
		err = nil
	}
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 }), err
}

// sized calls a system call twice: for the size of its answer, then for the answer.
func sized(call func([]byte) (int, error)) ([]byte, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buffer := make([]byte, size)
	if size, err = call(buffer); err != nil {
		return nil, err
	}
	return buffer[:size], nil
}

// copyAttributes gives fd the ACL and other extended attributes of the file that it will replace.
func copyAttributes(fd int, from string) error {
	list, err := sized(func(buffer []byte) (int, error) { return unix.Llistxattr(from, buffer) })
	if errors.Is(err, unix.ENOTSUP) || Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	// The directory's default ACL must not open up a file that had none. Mostly there is nothing to remove.
	_ = unix.Fremovexattr(fd, aclAttribute)
	for name := range strings.SplitSeq(string(list), "\x00") {
		switch name {
		case "", "security.capability", "security.ima", "security.evm": // These vouch for the old content.
			continue
		}
		value, err := Attribute(from, name)
		if err == nil {
			err = unix.Fsetxattr(fd, name, value, 0)
		}
		// Without its ACL the file would give its group what was the mask, so that one is never skipped.
		beyondUs := errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENOTSUP) || errors.Is(err, unix.ENODATA)
		if err != nil && (name == aclAttribute || !beyondUs) {
			return err
		}
	}
	return nil
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	// The cause may name a temporary file, which means nothing to the user.
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
