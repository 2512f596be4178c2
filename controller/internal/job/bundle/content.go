package bundle

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// open spares a regular file the calls with which os.OpenFile tries to poll it, which outnumber those that do the work.
func open(path string, flags int, mode uint32) (*os.File, error) {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, mode)
	for err == unix.EINTR {
		fd, err = unix.Open(path, flags|unix.O_CLOEXEC, mode)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Describe reads the regular file at a path, and lists it under name.
func Describe(at, name string) (*controllerv1.File, error) {
	return describe(at, name, func(fs.FileInfo) error { return nil }, nil)
}

// describe reads the file only if admit lets it. see, if set, gets the content of a small one.
func describe(at, name string, admit func(fs.FileInfo) error, see func([]byte)) (*controllerv1.File, error) {
	in, err := open(at, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	info, err := in.Stat()
	if err == nil {
		err = admit(info)
	}
	if err != nil {
		return nil, err
	}
	sum, size := sha256.New(), info.Size()
	if size > maxSeen {
		_, err = io.CopyN(sum, in, size)
	} else {
		content := make([]byte, size)
		if _, err = io.ReadFull(in, content); see != nil {
			see(content)
		}
		sum.Write(content)
	}
	return regularAt(name, info, sum.Sum(nil)), err
}

func regularAt(name string, info fs.FileInfo, sum []byte) *controllerv1.File {
	return &controllerv1.File{
		Path: []byte(name), Mode: uint32(info.Mode().Perm()), Size: info.Size(), Modified: info.ModTime().UnixNano(),
		Kind: &controllerv1.File_Sha256{Sha256: sum},
	}
}

// Send hands the first size bytes of a file to send, in parts that send may keep.
func Send(at string, size int64, send func([]byte) error) error {
	in, err := open(at, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	for size > 0 {
		part := make([]byte, min(size, SendSize))
		if _, err := io.ReadFull(in, part); err != nil {
			return &fs.PathError{Op: "read", Path: at, Err: err}
		}
		if err := send(part); err != nil {
			return err
		}
		size -= int64(len(part))
	}
	return nil
}

// Parts reads the parts that Next gives as one stream.
type Parts struct {
	Next func() ([]byte, error)
	rest []byte
}

// WriteTo spares io.Copy a copy of each part.
func (p *Parts) WriteTo(w io.Writer) (written int64, err error) {
	for err == nil {
		if len(p.rest) > 0 {
			n, err := w.Write(p.rest)
			written += int64(n)
			if err != nil {
				return written, err
			}
		}
		p.rest, err = p.Next()
	}
	if errors.Is(err, io.EOF) {
		return written, nil
	}
	return written, err
}

func (p *Parts) Read(buf []byte) (n int, err error) {
	for len(p.rest) == 0 && err == nil {
		p.rest, err = p.Next()
	}
	n = copy(buf, p.rest)
	p.rest = p.rest[n:]
	return n, err
}
