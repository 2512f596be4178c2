package bundle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/internal/sys/safefile"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// batchFiles is how many neighbours one goroutine takes, so that few wait for the same folder's lock.
const batchFiles = 64

func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// Unpack writes files into the empty folder dir. content gives the bytes of each that has a sha256,
// one after another. The files must have passed Check, which is what keeps them inside dir.
func Unpack(dir string, files []*controllerv1.File, content io.Reader) error {
	u := unpacker{dir: dir, umask: safefile.Umask()}
	writers, failed := errgroup.WithContext(context.Background())
	writers.SetLimit(workers())
	var err error
	all := files
	for len(files) > 0 && err == nil && failed.Err() == nil {
		n, size := 0, int64(0)
		for ; n < min(len(files), batchFiles) && size+streamed(files[n]) <= PartSize; n++ {
			size += streamed(files[n])
		}
		batch, data := files[:max(n, 1)], make([]byte, size)
		if files = files[len(batch):]; n == 0 { // Too large to hold.
			err = u.all(batch, content)
		} else if _, err = io.ReadFull(content, data); err == nil {
			writers.Go(func() error { return u.all(batch, bytes.NewBuffer(data)) })
		}
	}
	if err := errors.Join(err, writers.Wait()); err != nil {
		return err
	}
	for _, file := range all { // Only now do folders stay as they are.
		if file.GetFolder() || file.GetLink() != nil {
			err = cmp.Or(err, SetModified(dir+string(file.GetPath()), file))
		}
	}
	return err
}

// SetModified gives what is at path the file's time, if that has one.
func SetModified(path string, file *controllerv1.File) error {
	if file.GetModified() == 0 {
		return nil
	}
	return safefile.SetTimes(path, time.Time{}, time.Unix(0, file.GetModified()))
}

func streamed(file *controllerv1.File) int64 {
	if file.GetSha256() == nil {
		return 0
	}
	return file.GetSize()
}

type unpacker struct {
	dir   string
	umask uint32
}

func (u unpacker) all(files []*controllerv1.File, content io.Reader) error {
	for _, file := range files {
		path := u.dir + string(file.GetPath())
		err := u.one(path, file, content)
		if errors.Is(err, fs.ErrNotExist) { // Its folder is not listed, or is in another batch.
			if err = os.MkdirAll(filepath.Dir(path), 0o755); err == nil {
				err = u.one(path, file, content)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unpackedMode lets the job read all that it was sent.
func unpackedMode(file *controllerv1.File) uint32 {
	if file.GetFolder() {
		return cmp.Or(file.GetMode()&0o777, 0o755) | 0o700
	}
	return cmp.Or(file.GetMode()&0o777, 0o644) | 0o400
}

// one gives a left-out path a stand-in that nobody may open, so that no program takes it for missing.
func (u unpacker) one(path string, file *controllerv1.File, content io.Reader) error {
	mode := unpackedMode(file)
	switch {
	case file.GetLink() != nil:
		return os.Symlink(string(file.GetLink()), path)
	case file.GetLeftOut().GetFolder():
		return os.Mkdir(path, 0)
	case file.GetLeftOut() != nil:
		return os.WriteFile(path, []byte("left out\n"), 0) // An empty file could be copied without being opened.
	case file.GetFolder():
		if err := os.Mkdir(path, fs.FileMode(mode)); !errors.Is(err, fs.ErrExist) && (err != nil || mode&u.umask == 0) {
			return err
		}
		return os.Chmod(path, fs.FileMode(mode))
	}
	out, err := open(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, mode)
	if err != nil {
		return err
	}
	if file.GetSha256() == nil {
		_, err = out.Write(file.GetContent())
	} else if held, ok := content.(*bytes.Buffer); ok {
		_, err = out.Write(held.Next(int(file.GetSize())))
	} else {
		_, err = io.CopyN(out, content, file.GetSize())
	}
	if err == nil && mode&u.umask != 0 {
		err = out.Chmod(fs.FileMode(mode))
	}
	return cmp.Or(err, out.Close(), SetModified(path, file))
}
