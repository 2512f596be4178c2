package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// maxTransfers bounds the pulls answered at once, each of which holds about a megabyte.
const maxTransfers = 256

var errStopped = errors.New("the pull is no longer wanted")

// sender answers a task's pulls on one stream, the latest in place of any before it.
type sender struct {
	stream  grpc.ClientStream
	sources []remote.Source
	turns   *semaphore.Weighted
	current *transfer
}

// transfer sends one pull. Every chunk but the last is full, so a resumed pull has the same boundaries.
type transfer struct {
	*sender
	pull    uint32
	offset  int64 // Of the chunk being filled.
	chunk   *[]byte
	filled  int
	packing packing
	wanted  context.Context
	cancel  context.CancelFunc
	done    chan struct{}
}

func (s *sender) start(pull *modulev1.Pull) error {
	for _, index := range pull.GetIndexes() {
		if int(index) >= len(s.sources) || s.sources[index].Open == nil || pull.GetSkip() < 0 ||
			!wire.RangesOf(pull.GetRanges()[index]).Fit(s.sources[index].Size) {
			return failed("the host asked for content that the task does not offer")
		}
	}
	s.stop()
	t := &transfer{sender: s, pull: pull.GetId(), offset: pull.GetSkip(), done: make(chan struct{})}
	t.wanted, t.cancel = context.WithCancel(context.Background())
	s.current = t
	go func() {
		defer close(t.done)
		if s.turns.Acquire(t.wanted, 1) != nil {
			return
		}
		defer s.turns.Release(1)
		if err := t.sendAll(pull); err != nil && !errors.Is(err, errStopped) {
			// The module fails with this. If the stream is cut, the pull comes again.
			_ = s.stream.SendMsg(&agentv1.RunRequest{Chunk: &modulev1.Chunk{Pull: t.pull, Offset: t.offset, Error: []byte(err.Error())}})
		}
	}()
	return nil
}

// stop returns once no source is being read.
func (s *sender) stop() {
	if t := s.current; t != nil {
		t.cancel()
		<-t.done
	}
}

func (t *transfer) sendAll(pull *modulev1.Pull) error {
	skip := pull.GetSkip()
	for _, index := range pull.GetIndexes() {
		source := t.sources[index]
		ranges := wire.Ranges{{Size: source.Size}}
		if only, some := pull.GetRanges()[index]; some {
			ranges = wire.RangesOf(only)
		}
		if left := ranges.After(skip); len(left) > 0 {
			if err := t.send(source, left); err != nil {
				return err
			}
		}
		skip = max(0, skip-ranges.Size())
	}
	return t.flush()
}

func (t *transfer) send(source remote.Source, ranges wire.Ranges) error {
	if t.wanted.Err() != nil {
		return errStopped
	}
	file, err := source.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	content := ranges.Read(file)
	last := ranges[len(ranges)-1]
	toEnd := last.Offset+last.Size == source.Size
	for left := ranges.Size(); left > 0; {
		if t.chunk == nil {
			t.chunk = wire.Buffers().Get(wire.ChunkSize)
		}
		n, err := io.ReadFull(content, (*t.chunk)[t.filled:min(wire.ChunkSize, int64(t.filled)+left)])
		t.filled, left = t.filled+n, left-int64(n)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || left == 0 && toEnd && hasMore(file) {
			return fmt.Errorf("the source changed on the controller while it was being sent: it is no longer %d bytes", source.Size)
		}
		if err == nil && t.filled == wire.ChunkSize {
			err = t.flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func hasMore(file io.Reader) bool {
	n, _ := file.Read(make([]byte, 1))
	return n > 0
}

func (t *transfer) flush() error {
	if t.filled == 0 {
		return nil
	}
	*t.chunk = (*t.chunk)[:t.filled]
	place, payload := &modulev1.Chunk{Pull: t.pull, Offset: t.offset}, t.chunk
	if packed := t.packing.pack(*payload); packed != nil {
		wire.Buffers().Put(payload)
		place.UnpackedSize, payload = uint32(t.filled), packed
	}
	t.offset += int64(t.filled)
	t.chunk, t.filled = nil, 0
	size, began := len(*payload), time.Now()
	frame := &wire.Frame{Message: &agentv1.RunRequest{Chunk: place}, Payload: mem.BufferSlice{mem.NewBuffer(payload, wire.Buffers())}}
	if t.wanted.Err() != nil || t.stream.SendMsg(frame) != nil {
		return errStopped
	}
	t.packing.sent(size, time.Since(began))
	return nil
}
