package submission

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/internal/sys/safefile"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// mostEarly bounds the files that wait, each of which is open.
const mostEarly = 64

// Results brings a job's changes to the client. Large files come while the server is still storing them,
// and wait without a name. Nothing changes on the client before Take.
type Results struct {
	packed *Packed
	client *client.Client
	id     string

	begun  atomic.Bool
	cancel context.CancelFunc
	done   chan struct{}
	// These are receive's until done.
	held  []*controllerv1.File
	early map[string]*safefile.Staged // By path.
}

// earlyContent is that of a file that is staged at its path already.
type earlyContent struct {
	*io.SectionReader
	path   string
	staged *safefile.Staged
}

// Expect starts to listen for a job's files. Always Close the Results.
func (p *Packed) Expect(ctx context.Context, c *client.Client, id string) *Results {
	r := &Results{packed: p, client: c, id: id, done: make(chan struct{}), early: map[string]*safefile.Staged{}}
	ctx, r.cancel = context.WithCancel(ctx)
	go func() {
		defer close(r.done)
		_ = c.DownloadEarly(ctx, id, r.receive) // Take gets whatever this did not.
	}()
	return r
}

func (r *Results) receive(file *controllerv1.File, content io.Reader) error {
	r.begun.Store(true)
	name := string(file.GetPath())
	if len(r.held) == mostEarly || r.early[name] != nil {
		return errors.New("no more files can wait")
	}
	if err := r.packed.checkPlace(file); err != nil {
		return err
	}
	staged, err := safefile.StageIn(nearestFolder(name), name)
	if err != nil {
		return err
	}
	crc, out := bundle.NewCRC(), staged.Uncached()
	if err = staged.Reserve(file.GetSize()); err == nil {
		_, err = io.Copy(io.MultiWriter(crc, out), content)
	}
	if err == nil {
		err = out.Flush()
	}
	if err == nil {
		err = staged.Sync() // The server is doing the same.
	}
	if err != nil {
		staged.Close()
		return err
	}
	r.held = append(r.held, &controllerv1.File{Path: file.GetPath(), Size: file.GetSize(), Crc32C: new(crc.Sum32())})
	r.early[name] = staged
	return nil
}

func nearestFolder(name string) string {
	for {
		name = filepath.Dir(name)
		if info, err := os.Stat(name); name == "/" || err == nil && info.IsDir() {
			return name
		}
	}
}

// Take makes on the client the changes that the job, which is over, made in its copy.
// A change that it refuses is an error, and the file is kept in strayFiles.
func (r *Results) Take(ctx context.Context) error {
	if !r.begun.Load() {
		r.cancel()
	}
	<-r.done
	return r.packed.Take(func(save client.Save) error {
		placed := map[string]bool{}
		return r.client.DownloadRest(ctx, r.id, r.held, func(file *controllerv1.File, content io.Reader) error {
			name := string(file.GetPath())
			switch staged := r.early[name]; {
			case content != nil:
				return save(file, content)
			case staged == nil:
				return fmt.Errorf("the server left out the content of %q", name)
			case placed[name]: // The download has started again.
				return save(file, staged.Reader())
			default:
				placed[name] = true
				return save(file, earlyContent{SectionReader: staged.Reader(), path: name, staged: staged})
			}
		})
	})
}

// Close discards what has not been taken.
func (r *Results) Close() {
	r.cancel()
	<-r.done
	for _, staged := range r.early {
		staged.Close()
	}
}
