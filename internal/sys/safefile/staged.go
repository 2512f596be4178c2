package safefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// writebackStep is how much of a large file is written before the disk is told to start on it,
// which leaves little for the final sync to wait for.
const writebackStep = 8 << 20

// Staged is the next content of a file, kept beside it until Commit.
//
// Where the filesystem allows, it has no name until then, so a killed process leaves nothing behind.
// Its temporary name follows from the destination's and is locked while in use, so the next
// write to that destination finds and removes any leftover.
type Staged struct {
	// Model is the file whose extended attributes SetMeta keeps: the destination, unless changed.
	Model string

	dest    string
	fd      int    // Negative once closed.
	temp    string // Empty while it has no name.
	kept    bool   // Close leaves the temporary file.
	size    int64
	flushed int64
}

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Stage starts the next content of dest. Only its owner can read it until SetMeta. Always Close it.
func Stage(dest string) (*Staged, error) {
	s := &Staged{Model: dest, dest: dest, fd: -1}
	if fd, err := openNameless(Dir(dest)); err == nil {
		s.fd = fd
		return s, nil
	}
	if err := s.takeName(s.create); err != nil {
		return nil, pathError("write", dest, err)
	}
	return s, nil
}

// StageIn is Stage for a dest whose directory may not be there until Commit. dir is on the same filesystem.
// It fails where files can't be nameless.
func StageIn(dir, dest string) (*Staged, error) {
	fd, err := openNameless(dir)
	if err != nil {
		return nil, pathError("write", dest, err)
	}
	return &Staged{Model: dest, dest: dest, fd: fd}, nil
}

// Dir is the directory that holds path. Unlike filepath.Dir it keeps "link/..", which only the kernel can resolve.
func Dir(path string) string {
	dir, _ := filepath.Split(path)
	for len(dir) > 1 && dir[len(dir)-1] == '/' {
		dir = dir[:len(dir)-1]
	}
	if dir == "" {
		return "."
	}
	return dir
}

func (s *Staged) create(name string) error {
	fd, err := unix.Open(name, unix.O_CREAT|unix.O_EXCL|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	// Before the lock, another writer may have taken this file for a leftover.
	if errors.Is(unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) || !isNamed(fd, name) {
		_ = unix.Close(fd)
		return unix.EEXIST
	}
	s.fd = fd
	return nil
}

func (s *Staged) link(name string) error {
	return unix.Linkat(unix.AT_FDCWD, procPath(s.fd), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW)
}

// tempName keeps the extension, which some validators go by.
func tempName(dest string, attempt int) string {
	dir, base := filepath.Split(dest)
	extension := filepath.Ext(base)
	if len(extension) > 32 {
		extension = ""
	}
	return fmt.Sprintf("%s.drover-%016x-%d%s", dir, xxhash.Sum64String(base), attempt, extension)
}

func (s *Staged) takeName(claim func(name string) error) error {
	const maxWriters = 10_000
	for attempt := range maxWriters {
		name := tempName(s.dest, attempt)
		err := claim(name)
		if errors.Is(err, unix.EEXIST) && sweep(name) {
			err = claim(name)
		}
		if err == nil {
			s.temp = name
		}
		if !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	return unix.EEXIST
}

// sweep removes the temporary file name if its writer is gone.
func sweep(name string) bool {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil && isNamed(fd, name) && unix.Unlink(name) == nil
}

func isNamed(fd int, name string) bool {
	var open, named unix.Stat_t
	return unix.Fstat(fd, &open) == nil && unix.Lstat(name, &named) == nil && open.Dev == named.Dev && open.Ino == named.Ino
}

// Reserve claims the space for size bytes, so that a full disk is known before they are sent.
func (s *Staged) Reserve(size int64) error {
	if size < writebackStep {
		return nil
	}
	if err := reserve(s.fd, size); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return pathError("write", s.dest, err)
	}
	return nil
}

func (s *Staged) Write(data []byte) (int, error) {
	written := 0
	for written < len(data) {
		n, err := unix.Write(s.fd, data[written:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return written, pathError("write", s.dest, err)
		}
		written += n
	}
	if s.size += int64(written); s.size-s.flushed >= writebackStep && !Volatile {
		startWriteback(s.fd, s.flushed, s.size-s.flushed)
		s.flushed = s.size
	}
	return written, nil
}

// Sparse returns a writer that leaves a hole for each block of zeros.
func (s *Staged) Sparse() io.Writer { return sparseWriter{s} }

type sparseWriter struct{ *Staged }

func (w sparseWriter) Write(data []byte) (int, error) {
	const block = 4096
	var zeros [block]byte
	end := w.size + int64(len(data))
	if err := unix.Ftruncate(w.fd, end); err != nil {
		return 0, pathError("write", w.dest, err)
	}
	for rest := data; len(rest) > 0; {
		piece := rest[:min(len(rest), block-int(w.size%block))]
		rest = rest[len(piece):]
		if bytes.Equal(piece, zeros[:len(piece)]) {
			w.size += int64(len(piece))
			continue
		}
		if _, err := unix.Seek(w.fd, w.size, io.SeekStart); err != nil {
			return 0, pathError("write", w.dest, err)
		}
		if _, err := w.Staged.Write(piece); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// Reader returns a reader of what has been written.
func (s *Staged) Reader() *io.SectionReader {
	_ = bypassCache(s.fd, false) // After Uncached, only aligned reads might work.
	return io.NewSectionReader(descriptor(s.fd), 0, s.size)
}

type descriptor int

func (d descriptor) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(d), buffer, offset)
	if n == 0 && err == nil {
		err = io.ErrUnexpectedEOF
	}
	return max(n, 0), err
}

// SetMeta settles the permissions and ownership, by descriptor, once the content is written.
//
// If it replaces the regular file old, it starts from that file's mode, extended attributes and,
// as far as this user may give them, its owner and group; otherwise from those of any new file.
// adjust turns these into the ones wanted.
func (s *Staged) SetMeta(old fs.FileInfo, adjust func(Meta) Meta) error {
	var stat unix.Stat_t
	if err := unix.Fstat(s.fd, &stat); err != nil {
		return pathError("stat", s.dest, err)
	}
	own := Meta{Perm: 0o666 &^ Umask(), UID: int(stat.Uid), GID: int(stat.Gid)}
	start := own
	replaces := old != nil && old.Mode().IsRegular()
	if replaces {
		start = MetaOf(old)
	}
	want := adjust(start)
	if want.UID != own.UID || want.GID != own.GID {
		err := unix.Fchown(s.fd, want.UID, want.GID)
		if errors.Is(err, unix.EPERM) && replaces {
			own.Perm = start.Perm &^ (unix.S_ISUID | unix.S_ISGID)
			if unix.Fchown(s.fd, -1, want.GID) == nil {
				own.GID = want.GID
			}
			want = adjust(own)
			err = unix.Fchown(s.fd, want.UID, want.GID)
		}
		if err != nil {
			return pathError("chown", s.dest, err)
		}
	}
	if replaces {
		if err := s.TakeAttributes(s.Model); err != nil {
			return err
		}
	}
	if want.Label != "" && want.Label != s.Label() {
		if err := unix.Fsetxattr(s.fd, LabelAttribute, []byte(want.Label), 0); err != nil && !errors.Is(err, unix.ENOTSUP) {
			return pathError("set the SELinux context of", s.dest, err)
		}
	}
	return pathError("chmod", s.dest, unix.Fchmod(s.fd, want.Perm))
}

// TakeAttributes copies the ACL and extended attributes of the file at path.
func (s *Staged) TakeAttributes(path string) error {
	return pathError("copy the extended attributes of", path, copyAttributes(s.fd, path))
}

// Label returns the SELinux context that the file has so far, if any.
func (s *Staged) Label() string {
	label, _ := sized(func(buffer []byte) (int, error) { return unix.Fgetxattr(s.fd, LabelAttribute, buffer) })
	return strings.TrimRight(string(label), "\x00")
}

// SetModified sets the time of last change.
func (s *Staged) SetModified(modified time.Time) error {
	if s.temp != "" {
		return SetTimes(s.temp, time.Time{}, modified)
	}
	return pathError("set the times of", s.dest, os.Chtimes(procPath(s.fd), time.Time{}, modified))
}

func (s *Staged) name() error {
	if s.temp != "" {
		return nil
	}
	_ = unix.Flock(s.fd, unix.LOCK_SH|unix.LOCK_NB) // Where locks fail, so does sweeping.
	return pathError("write", s.dest, s.takeName(s.link))
}

// Expose returns a path at which another program can read, or run, the finished content.
func (s *Staged) Expose() (string, error) {
	if err := s.name(); err != nil {
		return "", err
	}
	// A file that is open for writing can't be run.
	if fd, err := unix.Open(s.temp, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
		_ = unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB)
		if isNamed(s.fd, s.temp) && isNamed(fd, s.temp) {
			s.fd, fd = fd, s.fd
		}
		_ = unix.Close(fd)
	}
	return s.temp, nil
}

// Commit puts the content in the destination's place, to last through a power cut. A link there is replaced, not followed.
func (s *Staged) Commit() error {
	if err := s.Sync(); err != nil {
		return pathError("write", s.dest, err)
	}
	if err := s.rename(); err != nil {
		return err
	}
	return syncDir(Dir(s.dest))
}

func (s *Staged) rename() error {
	if err := s.name(); err != nil {
		return err
	}
	if err := unix.Rename(s.temp, s.dest); err != nil {
		return pathError("replace", s.dest, err)
	}
	s.temp = ""
	return nil
}

// Close discards the content, unless it was committed.
func (s *Staged) Close() {
	if s.temp != "" && !s.kept {
		_ = unix.Unlink(s.temp)
		s.temp = ""
	}
	if s.fd >= 0 {
		_ = unix.Close(s.fd)
		s.fd = -1
	}
}

// Volatile spares the syncs of staged files, in a process whose files are deleted when it ends. Set it before any is staged.
var Volatile bool

// Sync puts what has been written on the disk. Commit does so too.
func (s *Staged) Sync() error {
	if Volatile {
		return nil
	}
	return unix.Fsync(s.fd)
}
