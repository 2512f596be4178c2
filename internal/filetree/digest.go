package filetree

import (
	"crypto/md5"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/drover-project/drover/internal/safefile"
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

// MD5 is the md5sum that a result gives for a file. For one over 1 MiB it is nil, as on a host
// without MD5: it would take longer than the transfer.
func MD5(path string) any {
	file, info, err := safefile.OpenRegular(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	if sum := md5.New(); info.Size() <= 1<<20 {
		if _, err := Copy(sum, file); err == nil {
			return hex.EncodeToString(sum.Sum(nil))
		}
	}
	return nil
}

// SumFile is Sum of the regular file at path.
func SumFile(path string, copies ...io.Writer) (*Digest, error) {
	file, _, err := safefile.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return Sum(file, copies...)
}

// SumOrigin is Sum of the file that Scan found, and fails if that has changed since.
func (e *Entry) SumOrigin(copies ...io.Writer) (*Digest, error) {
	file, _, err := safefile.OpenRegular(e.Origin)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	digest, err := Sum(io.LimitReader(file, e.Stamp.Size), copies...)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if now := StampOf(info); now.Size != e.Stamp.Size || now.Modified != e.Stamp.Modified {
		return nil, fmt.Errorf("%s: %w", e.Origin, ErrChanged)
	}
	return digest, nil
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
