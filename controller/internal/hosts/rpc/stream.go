package rpc

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/wire"
)

const (
	// prefixSize is what comes before a message: a flag for compression, and its length.
	prefixSize = 5
	// share is how much one call may add to one write. A whole chunk fits, so the next is read while it goes out.
	share = wire.ChunkSize + frameSize
)

// stream is one call. As with gRPC's own, one goroutine may send while another receives.
type stream struct {
	conn    *Conn
	ctx     context.Context
	desc    *grpc.StreamDesc
	id      uint32
	unwatch func() bool
	// partial belongs to the connection's reader.
	partial partial

	// The connection's lock guards the rest.
	arrived sync.Cond
	inbox   []mem.Buffer
	// held is the size of the inbox, and unreturned what the agent has sent and not been given room for again.
	held, unreturned int
	window           int
	// queued is how much the call has put in the outbox's batch of that number.
	queued, batch int
	sentAll       bool
	// err is what follows the inbox. It is io.EOF after success.
	err error
}

func (s *stream) Context() context.Context { return s.ctx }

// Header and Trailer are empty, since agents send no metadata.
func (*stream) Header() (metadata.MD, error) { return metadata.MD{}, nil }
func (*stream) Trailer() metadata.MD         { return metadata.MD{} }

// SendMsg gives io.EOF if the call has ended. RecvMsg then says why.
func (s *stream) SendMsg(message any) error {
	body, err := wire.Codec{}.Marshal(message)
	if err != nil {
		return s.abort(status.Errorf(codes.Internal, "the request can't be encoded: %v", err))
	}
	defer body.Free()
	size := body.Len()
	if size > wire.MaxRequest {
		return s.abort(tooLarge(size, wire.MaxRequest))
	}
	parts := make([][]byte, 1, 1+len(body))
	parts[0] = binary.BigEndian.AppendUint32(make([]byte, 1, prefixSize), uint32(size))
	for _, buffer := range body {
		parts = append(parts, buffer.ReadOnlyData())
	}
	sent := s.send(parts, prefixSize+size)
	if !s.desc.ClientStreams {
		return nil
	}
	if !sent {
		return io.EOF
	}
	return nil
}

func tooLarge(size, limit int) error {
	return status.Errorf(codes.ResourceExhausted, "it has %d bytes, and may have %d", size, limit)
}

// send cuts parts into frames, and reports whether all got into the outbox.
func (s *stream) send(parts [][]byte, left int) bool {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.flush()
	for left > 0 {
		size := min(left, s.awaitRoom())
		if size == 0 {
			return false
		}
		left -= size
		s.sentAll = left == 0 && !s.desc.ClientStreams
		s.startFrame(size)
		for size > 0 {
			n, _ := c.out.Write(parts[0][:min(size, len(parts[0]))])
			size -= n
			parts[0] = parts[0][n:]
			if len(parts[0]) == 0 {
				parts = parts[1:]
			}
		}
	}
	return true
}

// awaitRoom gives the size that the next frame may have, or zero if the call can send no more.
func (s *stream) awaitRoom() int {
	c := s.conn
	for s.err == nil && !s.sentAll {
		if s.batch != c.out.batch {
			s.batch = c.out.batch
			s.queued = 0
		}
		if room := min(frameSize, share-s.queued, s.window, c.window); room > 0 {
			return room
		}
		c.flush()
		c.roomy.Wait()
	}
	return 0
}

// startFrame writes the head of a data frame. The framer would copy the data once more, and keep that buffer.
func (s *stream) startFrame(size int) {
	head := [9]byte{1: byte(size >> 8), 2: byte(size), 3: byte(http2.FrameData)}
	if s.sentAll {
		head[4] = byte(http2.FlagDataEndStream)
	}
	binary.BigEndian.PutUint32(head[5:], s.id)
	_, _ = s.conn.out.Write(head[:])
	s.queued += size
	s.window -= size
	s.conn.window -= size
}

func (s *stream) CloseSend() error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.err == nil && !s.sentAll {
		s.sentAll = true
		s.startFrame(0)
		s.conn.flush()
	}
	return nil
}

func (s *stream) RecvMsg(message any) error {
	err := s.receive(message)
	if s.desc.ServerStreams {
		return err
	}
	if errors.Is(err, io.EOF) {
		return status.Error(codes.Internal, "the agent sent no response")
	}
	if err != nil {
		return err
	}
	// The one response counts only if the call succeeds.
	extra, err := s.next()
	if err == nil {
		extra.Free()
		return s.abort(status.Error(codes.Internal, "the agent sent more than one response"))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *stream) receive(message any) error {
	body, err := s.next()
	if err != nil {
		return err
	}
	defer body.Free()
	err = wire.Codec{}.Unmarshal(mem.BufferSlice{body}, message)
	if err != nil {
		return s.abort(status.Errorf(codes.Internal, "the response can't be decoded: %v", err))
	}
	return nil
}

// next waits for a message, or for the call's end.
func (s *stream) next() (mem.Buffer, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.conn.flush() // The call may have sent nothing but its headers.
	for len(s.inbox) == 0 && s.err == nil {
		s.arrived.Wait()
	}
	if len(s.inbox) == 0 {
		return nil, s.err
	}
	body := s.inbox[0]
	s.inbox[0] = nil
	s.inbox = s.inbox[1:]
	s.held -= prefixSize + body.Len()
	s.giveRoom()
	return body, nil
}

// giveRoom lets the agent send as much again as no longer waits in the inbox. A message
// that is still arriving counts too, since it may be larger than the window.
func (s *stream) giveRoom() {
	if free := s.unreturned - s.held; free >= receiveWindow/4 && s.err == nil {
		s.unreturned -= free
		_ = s.conn.framer.WriteWindowUpdate(s.id, uint32(free))
		s.conn.flush()
	}
}

// abort ends the call from this side, with whatever has not been received. It returns why.
func (s *stream) abort(why error) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.err == nil {
		_ = s.conn.framer.WriteRSTStream(s.id, http2.ErrCodeCancel)
		s.conn.flush()
		s.finish(why)
	}
	s.err = why
	s.inbox = nil
	return why
}

// finish needs the connection's lock.
func (s *stream) finish(why error) {
	s.err = why
	s.unwatch()
	delete(s.conn.streams, s.id)
	s.arrived.Broadcast()
	s.conn.roomy.Broadcast()
	s.conn.endIfDrained()
}
