package filetree

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// DigestSize is the length of a Digest.
const DigestSize = sha1.Size + 8

// Digest is a file's SHA-1, which tells whether a copy is up to date, and its XXH64, which tells
// whether it arrived whole. One sender so saves each of many receivers the cost of the first.
type Digest [DigestSize]byte

// Checksum is the SHA-1 in hexadecimal.
func (d *Digest) Checksum() string { return hex.EncodeToString(d[:sha1.Size]) }

func (d *Digest) quick() uint64 { return binary.BigEndian.Uint64(d[sha1.Size:]) }

// ErrChanged says that a source was written to while it was being read.
var ErrChanged = errors.New("the source changed while it was being copied; run the task again")

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// Copy is io.Copy with a large, reused buffer.
func Copy(to io.Writer, from io.Reader) (int64, error) {
	buffer, _ := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buffer)
	if file, ok := from.(fs.File); ok {
		from = struct{ io.Reader }{file} // A file's own WriteTo would allocate a small buffer.
	}
	return io.CopyBuffer(to, from, buffer[:])
}

// Summer is a writer that works out a digest.
type Summer struct {
	Size   int64
	strong hash.Hash
	quick  *xxhash.Digest
}

// NewSummer returns a Summer of no content yet.
func NewSummer() *Summer { return &Summer{strong: sha1.New(), quick: xxhash.New()} }

func (s *Summer) Write(data []byte) (int, error) {
	s.Size += int64(len(data))
	s.strong.Write(data)
	return s.quick.Write(data)
}

// Digest is that of what has been written.
func (s *Summer) Digest() *Digest {
	return (*Digest)(s.quick.Sum(s.strong.Sum(make([]byte, 0, DigestSize))))
}

// Sum reads content to its end, and also writes it to each of copies.
func Sum(content io.Reader, copies ...io.Writer) (*Digest, error) {
	summer := NewSummer()
	if _, err := Copy(io.MultiWriter(append(copies, summer)...), content); err != nil {
		return nil, err
	}
	return summer.Digest(), nil
}

// SumBytes is Sum of content in memory.
func SumBytes(content []byte) *Digest {
	summer := NewSummer()
	_, _ = summer.Write(content)
	return summer.Digest()
}

// MD5 is the md5sum that a result gives for a file. For one over 1 MiB it takes longer than
// the transfer, so it is nil unless the result is registered.
func MD5(path string, registered bool) any {
	file, info, err := safefile.OpenRegular(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	if sum := md5.New(); registered || info.Size() <= 1<<20 {
		if _, err := Copy(sum, file); err == nil {
			return hex.EncodeToString(sum.Sum(nil))
		}
	}
	return nil
}

// plainFile is a bare descriptor. Over thousands of small files, an os.File would double the system calls.
type plainFile struct {
	fd   int
	path string
}

func openPlain(path string) (plainFile, error) {
	for {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if file := (plainFile{fd, path}); !errors.Is(err, unix.EINTR) {
			return file, file.failure(err)
		}
	}
}

func (f plainFile) failure(err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "read", Path: f.path, Err: err}
}

func (f plainFile) Read(into []byte) (int, error) {
	n, err := unix.Read(f.fd, into)
	switch {
	case errors.Is(err, unix.EINTR):
		return 0, nil
	case err == nil && n == 0:
		return 0, io.EOF
	}
	return max(n, 0), f.failure(err)
}

func (f plainFile) stat() (stat unix.Stat_t, err error) {
	if err = unix.Fstat(f.fd, &stat); err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = safefile.ErrNotRegular
	}
	return stat, f.failure(err)
}

// SumFile is Sum of the regular file at path.
func SumFile(path string, copies ...io.Writer) (*Digest, error) {
	file, err := openPlain(path)
	if err != nil {
		return nil, err
	}
	defer unix.Close(file.fd)
	if _, err := file.stat(); err != nil {
		return nil, err
	}
	return Sum(file, copies...)
}

// SumOrigin is Sum of the file that Scan found, and fails if that has changed since.
func (e *Entry) SumOrigin(copies ...io.Writer) (*Digest, error) {
	file, err := openPlain(e.Origin)
	if err != nil {
		return nil, err
	}
	defer unix.Close(file.fd)
	digest, err := Sum(io.LimitReader(file, e.Stamp.Size), copies...)
	if err != nil {
		return nil, err
	}
	now, err := file.stat()
	if err == nil && (now.Size != e.Stamp.Size || now.Mtim.Nano() != e.Stamp.Modified) {
		err = fmt.Errorf("%s: %w", e.Origin, ErrChanged)
	}
	if err != nil {
		return nil, err
	}
	return digest, nil
}

// Spread calls do for each index below count, on several processors if there are many, and stops at an error.
func Spread(count int, do func(index int) error) error {
	const worthAThread, maxThreads = 64, 8
	var next atomic.Int64
	work := func() error {
		for i := int(next.Add(1)); i <= count; i = int(next.Add(1)) {
			if err := do(i - 1); err != nil {
				next.Store(int64(count))
				return err
			}
		}
		return nil
	}
	var helpers errgroup.Group
	for range min(count/worthAThread, maxThreads, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}
	return cmp.Or(work(), helpers.Wait())
}

// Stamp changes whenever a file does.
type Stamp struct {
	Device, Inode           uint64
	Size, Modified, Changed int64
}

// StampOf returns the stamp of the file that info describes.
func StampOf(info fs.FileInfo) Stamp {
	stat := safefile.Stat(info)
	return Stamp{stat.Device, stat.Inode, info.Size(), stat.Modified.UnixNano(), stat.Changed.UnixNano()}
}
