package actions

import (
	"context"
	"io"
	"sync"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/plugins/spec"
)

// hostSender is a filetree.Sender on a host. Each request is one call there.
type hostSender struct {
	// run has the host write to stream what the step MirrorIndex or MirrorSend gives for files.
	run     func(ctx context.Context, step string, files []*filetree.Entry, stream io.Writer) error
	stream  *io.PipeReader
	running sync.WaitGroup
}

func (s *hostSender) Indexes(ctx context.Context, files []*filetree.Entry) (filetree.Parts, error) {
	return filetree.SplitIndexes(s.start(ctx, spec.MirrorIndex, files), files), nil
}

func (s *hostSender) Content(ctx context.Context, files []*filetree.Entry) (filetree.Parts, error) {
	return filetree.Split(s.start(ctx, spec.MirrorSend, files), files), nil
}

func (s *hostSender) start(ctx context.Context, step string, files []*filetree.Entry) io.Reader {
	s.close()
	stream, feed := io.Pipe()
	s.stream = stream
	s.running.Go(func() { feed.CloseWithError(s.run(ctx, step, files, feed)) })
	return stream
}

// close waits for the latest call to end.
func (s *hostSender) close() {
	if s.stream != nil {
		s.stream.Close()
	}
	s.running.Wait()
}
