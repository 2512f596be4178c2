package bundle

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Unpack writes files, which have passed Check, under dir. content gives the
// bytes of each that has a sha256, one after another.
func Unpack(dir string, files []*controllerv1.File, content io.Reader) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for len(files) > 0 {
		parent, n := path.Dir(string(files[0].GetPath())), 1
		for n < len(files) && path.Dir(string(files[n].GetPath())) == parent {
			n++
		}
		if err := unpackSiblings(root, "."+parent, files[:n], content); err != nil {
			return err
		}
		files = files[n:]
	}
	return nil
}

// unpackSiblings opens the folder once, since a Root walks each path a part at a time.
func unpackSiblings(root *os.Root, dir string, files []*controllerv1.File, content io.Reader) error {
	parent, err := root.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err = root.MkdirAll(dir, 0o755); err == nil {
			parent, err = root.OpenRoot(dir)
		}
	}
	if err != nil {
		return err
	}
	defer parent.Close()
	for _, file := range files {
		if err := unpackOne(parent, path.Base("."+string(file.GetPath())), file, content); err != nil {
			return err
		}
	}
	return nil
}

func unpackOne(root *os.Root, name string, file *controllerv1.File, content io.Reader) error {
	mode := fs.FileMode(file.GetMode()).Perm()
	if file.GetLink() != nil {
		return root.Symlink(string(file.GetLink()), name)
	} else if file.GetFolder() {
		return errors.Join(root.MkdirAll(name, 0o755), root.Chmod(name, cmp.Or(mode, 0o755)|0o700))
	}
	out, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if file.GetSha256() == nil {
		_, err = out.Write(file.GetContent())
	} else {
		_, err = io.CopyN(out, content, file.GetSize())
	}
	if err = errors.Join(err, out.Chmod(cmp.Or(mode, 0o644)|0o400), out.Close()); err != nil || file.GetModified() == 0 {
		return err
	}
	return root.Chtimes(name, time.Time{}, time.Unix(0, file.GetModified()))
}

// Describe reads the regular file at a path, and lists it under name. see, if set, gets the content of a small one.
func Describe(at, name string, see func([]byte)) (*controllerv1.File, error) {
	in, err := os.Open(at)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	info, err := in.Stat()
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
	return &controllerv1.File{
		Path: []byte(name), Mode: uint32(info.Mode().Perm()), Size: size, Modified: info.ModTime().UnixNano(),
		Kind: &controllerv1.File_Sha256{Sha256: sum.Sum(nil)},
	}, err
}

// Send hands the first size bytes of a file to send, in parts that send may keep.
func Send(at string, size int64, send func([]byte) error) error {
	in, err := os.Open(at)
	if err != nil {
		return err
	}
	defer in.Close()
	for size > 0 {
		part := make([]byte, min(size, PartSize))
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

func (p *Parts) Read(buf []byte) (n int, err error) {
	for len(p.rest) == 0 && err == nil {
		p.rest, err = p.Next()
	}
	n = copy(buf, p.rest)
	p.rest = p.rest[n:]
	return n, err
}
