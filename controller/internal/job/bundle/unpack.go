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
	return errors.Join(err, writers.Wait())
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

func (u unpacker) one(path string, file *controllerv1.File, content io.Reader) error {
	mode := file.GetMode() & 0o777
	if file.GetLink() != nil {
		return os.Symlink(string(file.GetLink()), path)
	} else if file.GetFolder() {
		mode = cmp.Or(mode, 0o755) | 0o700
		if err := os.Mkdir(path, fs.FileMode(mode)); !errors.Is(err, fs.ErrExist) && (err != nil || mode&u.umask == 0) {
			return err
		}
		return os.Chmod(path, fs.FileMode(mode))
	}
	mode = cmp.Or(mode, 0o644) | 0o400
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
	if err = errors.Join(err, out.Close()); err != nil || file.GetModified() == 0 {
		return err
	}
	return os.Chtimes(path, time.Time{}, time.Unix(0, file.GetModified()))
}
