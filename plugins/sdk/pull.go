package sdk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/drover-project/drover/internal/wire"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// Sources counts the pieces of content that the controller offers with this task.
func (t *Task) Sources() int { return len(t.request.GetSources()) }

// SourceSize returns the length of a source.
func (t *Task) SourceSize(index int) int64 { return t.request.GetSources()[index].GetSize() }

// Pull asks the controller for sources, in one round trip, or none if they
// came with the task. It ends any earlier pull. A cut link only delays it.
func (t *Task) Pull(ctx context.Context, indexes ...int) (*Content, error) {
	return t.PullRanges(ctx, nil, indexes...)
}

// Ranges are runs of a source, each an Offset and a Size, in order and without overlap.
type Ranges = wire.Ranges

// PullRanges is Pull, but of a source whose index is in only, it yields just those ranges, end to end.
// A controller that is older than the plugin may not know of ranges, so ask for them only if the task says that it does.
func (t *Task) PullRanges(ctx context.Context, only map[int]Ranges, indexes ...int) (*Content, error) {
	content := &Content{ctx: ctx, puller: t.content}
	request := &modulev1.Pull{Id: t.content.pull + 1, Ranges: map[uint32]*modulev1.Ranges{}}
	for _, index := range indexes {
		if index < 0 || index >= t.Sources() {
			return nil, fmt.Errorf("the task came with %d sources, so there is no source %d", t.Sources(), index)
		}
		source := t.request.GetSources()[index]
		if ranges, some := only[index]; some {
			if isInline(source) || !ranges.Fit(source.GetSize()) {
				return nil, fmt.Errorf("source %d came with the task, or does not have the ranges that are asked for", index)
			}
			source = &modulev1.Source{Size: ranges.Size()}
			request.Ranges[uint32(index)] = ranges.Message()
		}
		content.queue = append(content.queue, source)
		if !isInline(source) {
			request.Indexes = append(request.Indexes, uint32(index))
		}
	}
	if request.Indexes == nil {
		return content, nil
	}
	t.content.begin(request.GetId())
	return content, t.events.pull(request)
}

// Open pulls one source.
func (t *Task) Open(ctx context.Context, index int) (io.Reader, error) {
	content, err := t.Pull(ctx, index)
	if err != nil {
		return nil, err
	}
	return content.Next()
}

func isInline(source *modulev1.Source) bool {
	return int64(len(source.GetInline())) == source.GetSize()
}

// Content yields the sources of a pull, in the order asked for.
type Content struct {
	ctx    context.Context
	puller *puller
	queue  []*modulev1.Source
	last   *sourceReader
}

// Next returns the next source, or io.EOF. It skips what is unread of the one before.
func (c *Content) Next() (io.Reader, error) {
	if c.last != nil && c.last.left > 0 {
		if _, err := io.Copy(io.Discard, c.last); err != nil {
			return nil, err
		}
	}
	if len(c.queue) == 0 {
		return nil, io.EOF
	}
	source := c.queue[0]
	c.queue = c.queue[1:]
	if isInline(source) {
		return bytes.NewReader(source.GetInline()), nil
	}
	c.last = &sourceReader{c, source.GetSize()}
	return c.last, nil
}

type sourceReader struct {
	*Content
	left int64
}

func (r *sourceReader) Read(into []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.puller.read(r.ctx, into[:min(int64(len(into)), r.left)])
	r.left -= int64(n)
	return n, err
}

// WriteTo lets io.Copy move whole chunks, where its own buffer would take eight writes for each.
func (r *sourceReader) WriteTo(w io.Writer) (int64, error) {
	pool := wire.Buffers()
	buffer := pool.Get(wire.ChunkSize)
	defer pool.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, *buffer)
}

// puller reads the chunks that follow a task on its stream.
type puller struct {
	stream grpc.ServerStream
	frames chan *wire.Frame
	pull   uint32
	unread mem.Reader
	err    error
}

func (p *puller) begin(pull uint32) {
	p.pull, p.err = pull, nil
	p.unread.Reset(nil)
	if p.frames == nil {
		p.frames = make(chan *wire.Frame, 2)
		go p.receive()
	}
}

func (p *puller) receive() {
	defer close(p.frames)
	for {
		frame := &wire.Frame{Message: &modulev1.RunRequest{}}
		if p.stream.RecvMsg(frame) != nil {
			return
		}
		select {
		case p.frames <- frame:
		case <-p.stream.Context().Done():
			return
		}
	}
}

func (p *puller) read(ctx context.Context, into []byte) (int, error) {
	for p.unread.Remaining() == 0 {
		if p.err != nil {
			return 0, p.err
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case frame, ok := <-p.frames:
			if !ok {
				return 0, io.ErrUnexpectedEOF
			}
			if chunk := frame.Message.(*modulev1.RunRequest).GetChunk(); chunk.GetPull() == p.pull {
				if size := chunk.GetUnpackedSize(); size > 0 {
					frame.Payload, p.err = wire.Unpack(frame.Payload, int(size))
				}
				p.unread.Reset(frame.Payload)
				if len(chunk.GetError()) > 0 {
					p.err = errors.New(string(chunk.GetError()))
				}
			}
			frame.Payload.Free()
		}
	}
	return p.unread.Read(into)
}
