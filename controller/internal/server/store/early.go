package store

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/internal/wire"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	// A job holds its hosts while it waits for its client. That is dropped once it has used up firstPatience,
	// and patiencePerPart for each part, which is what a link of about 500 Mbit/s needs.
	firstPatience, patiencePerPart = time.Second, 4 * time.Millisecond
	earlyParts                     = 8
)

// Early passes a job's large files to its client while they are being stored. It knows only this process's jobs.
type Early struct {
	feeds sync.Map // By job id.
}

// Feed leads to one client. Its methods are for one goroutine, and do nothing on nil.
type Feed struct {
	parts    chan earlyPart
	left     chan struct{} // Closed when the follower has gone.
	closed   bool
	patience time.Duration // What is left.
}

// earlyPart starts a file, or has a buffer of wire.Buffers.
type earlyPart struct {
	file *controllerv1.File
	data *[]byte
}

// Follow hands send what a job's Feed gets, until that is closed. send must not keep a response. A job has at most one follower.
func (e *Early) Follow(ctx context.Context, jobID string, send func(*controllerv1.DownloadResponse) error) error {
	feed := &Feed{parts: make(chan earlyPart, earlyParts), left: make(chan struct{}), patience: firstPatience}
	if _, taken := e.feeds.LoadOrStore(jobID, feed); taken {
		return nil
	}
	defer e.feeds.CompareAndDelete(jobID, feed)
	defer close(feed.left)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case part, open := <-feed.parts:
			if !open {
				return nil
			}
			if err := part.send(send); err != nil {
				return err
			}
		}
	}
}

func (p earlyPart) send(send func(*controllerv1.DownloadResponse) error) error {
	if p.file != nil {
		return send(&controllerv1.DownloadResponse{File: p.file})
	}
	defer wire.Buffers().Put(p.data)
	return send(&controllerv1.DownloadResponse{Data: *p.data})
}

// Take gives the feed to a job's follower, or nil. The caller must Close it.
func (e *Early) Take(jobID string) *Feed {
	taken, _ := e.feeds.LoadAndDelete(jobID)
	feed, _ := taken.(*Feed)
	return feed
}

// Begin starts the next file.
func (f *Feed) Begin(file *controllerv1.File) {
	if f.IsOpen() {
		f.pass(earlyPart{file: proto.CloneOf(file)})
	}
}

// Write adds a copy of data to the file.
func (f *Feed) Write(data []byte) {
	if len(data) > wire.ChunkSize {
		f.Close()
	}
	if f.IsOpen() {
		buffer := wire.Buffers().Get(len(data))
		copy(*buffer, data)
		f.pass(earlyPart{data: buffer})
	}
}

func (f *Feed) pass(part earlyPart) {
	start := time.Now()
	select {
	case f.parts <- part:
		f.patience += patiencePerPart - time.Since(start)
	case <-f.left:
		f.Close()
	case <-time.After(f.patience):
		f.Close()
	}
}

// IsOpen says whether the client still gets what is written.
func (f *Feed) IsOpen() bool { return f != nil && !f.closed }

// Close may be called again.
func (f *Feed) Close() {
	if f.IsOpen() {
		f.closed = true
		close(f.parts)
	}
}
