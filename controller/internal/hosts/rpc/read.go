package rpc

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/wire"
)

// maxAnswers bounds the answers that wait for an agent which asks and does not read.
const maxAnswers = 1000

// messageBuffers has a size for a chunk with its other fields.
var messageBuffers = mem.NewTieredBufferPool(4<<10, 16<<10, 68<<10, wire.ChunkSize+4<<10)

func newFramer(out io.Writer, in io.Reader) *http2.Framer {
	framer := http2.NewFramer(out, in)
	framer.SetMaxReadFrameSize(frameSize)
	framer.MaxHeaderListSize = maxHeaders
	framer.ReadMetaHeaders = hpack.NewDecoder(headerTableSize, nil)
	return framer
}

// reader is what the reading goroutine keeps to itself.
type reader struct {
	*Conn
	// unreturned is what the agent has sent on all calls, and not been given room for again.
	unreturned int
	greeted    bool
}

func (c *Conn) read() {
	r := reader{Conn: c}
	var err error
	for err == nil {
		err = r.readFrame()
	}
	c.end(status.Error(codes.Unavailable, err.Error()))
}

func (r *reader) readFrame() error {
	head, err := r.framer.ReadFrameHeader()
	if err != nil {
		return err
	}
	if head.Type == http2.FrameData {
		return r.readData(head)
	}
	frame, err := r.framer.ReadFrameForHeader(head)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard()
	r.obey(frame)
	if r.out.answers > maxAnswers {
		return errors.New("the agent does not read what it asks for")
	}
	return nil
}

func (r *reader) heard() {
	if !r.closed {
		r.pinged = false
		r.silence.Reset(wire.PingEvery)
	}
}

func (r *reader) obey(frame http2.Frame) {
	s := r.streams[frame.Header().StreamID]
	switch frame := frame.(type) {
	case *http2.MetaHeadersFrame:
		if s != nil && frame.StreamEnded() { // If we were still sending, the agent resets the stream itself.
			s.finish(s.partial.check(verdict(frame.Fields)))
		}
	case *http2.RSTStreamFrame:
		if s != nil {
			s.finish(s.resetError(frame.ErrCode))
		}
	case *http2.WindowUpdateFrame:
		if s != nil {
			s.window += int(frame.Increment)
		} else if frame.StreamID == 0 {
			r.window += int(frame.Increment)
		}
		r.roomy.Broadcast()
	case *http2.SettingsFrame:
		if !frame.IsAck() {
			r.adopt(frame)
		}
	case *http2.PingFrame:
		if !frame.IsAck() {
			_ = r.framer.WritePing(true, frame.Data)
			r.answered()
		}
	case *http2.GoAwayFrame:
		r.draining = true
		for id, s := range r.streams {
			if id > frame.LastStreamID {
				s.finish(errGoingAway)
			}
		}
		r.endIfDrained()
	}
}

func (s *stream) resetError(code http2.ErrCode) error {
	if deadline, ok := s.ctx.Deadline(); ok && time.Until(deadline) <= 0 { // The agent's timer came first.
		return status.FromContextError(context.DeadlineExceeded).Err()
	}
	return status.Errorf(codes.Unavailable, "the agent reset the call: %v", code)
}

// adopt takes the one setting that matters: frames are of the least size, headers use no table, and agents limit no streams.
func (r *reader) adopt(settings *http2.SettingsFrame) {
	if size, ok := settings.Value(http2.SettingInitialWindowSize); ok {
		for _, s := range r.streams {
			s.window += int(size) - r.streamWindow
		}
		r.streamWindow = int(size)
		r.roomy.Broadcast()
	}
	if !r.greeted {
		r.greeted = true
		r.out.owesAck = true
		return
	}
	_ = r.framer.WriteSettingsAck()
	r.answered()
}

func (r *reader) answered() {
	r.out.answers++
	r.flush()
}

// readData reads a frame straight into the messages that it holds.
func (r *reader) readData(head http2.FrameHeader) error {
	if head.Flags != 0 {
		return errors.New("the agent padded its data, or ended a call without a status")
	}
	s, err := r.admit(head.StreamID, int(head.Length))
	if err != nil {
		return err
	}
	data := &io.LimitedReader{R: r.socket, N: int64(head.Length)}
	for s != nil && data.N > 0 {
		body, err := s.partial.fill(data)
		if _, refused := status.FromError(err); err != nil && refused {
			_ = s.abort(err)
			break
		}
		if err != nil {
			return err
		}
		s.deliver(body)
	}
	_, err = io.CopyN(io.Discard, data, data.N)
	return err
}

// admit counts data against the windows. The stream is nil if its call has ended.
func (r *reader) admit(id uint32, size int) (*stream, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard()
	r.unreturned += size
	if r.unreturned >= wire.Window/4 {
		_ = r.framer.WriteWindowUpdate(0, uint32(r.unreturned))
		r.unreturned = 0
		r.flush()
	}
	s := r.streams[id]
	if s == nil {
		return nil, nil
	}
	s.unreturned += size
	if s.unreturned > receiveWindow {
		return nil, errors.New("the agent sent more than it had room for")
	}
	return s, nil
}

// deliver follows each piece of data. body is nil if that completed no message.
func (s *stream) deliver(body mem.Buffer) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if body != nil && s.err == nil {
		s.inbox = append(s.inbox, body)
		s.held += prefixSize + body.Len()
		s.arrived.Signal()
	}
	s.giveRoom()
}

// partial is a message that is arriving.
type partial struct {
	prefix [prefixSize]byte
	body   *[]byte // Nil until the prefix is whole.
	filled int     // Of the body if there is one, or else of the prefix.
}

// fill reads as much of the message as data has, and returns it once it is whole.
// An error with a status is the call's alone.
func (p *partial) fill(data *io.LimitedReader) (mem.Buffer, error) {
	if p.body == nil {
		if whole, err := p.readInto(p.prefix[:], data); !whole {
			return nil, err
		}
		size := int(binary.BigEndian.Uint32(p.prefix[1:]))
		switch {
		case p.prefix[0] != 0:
			return nil, status.Error(codes.Internal, "the agent compressed a message unasked")
		case size < 0 || size > wire.MaxResponse:
			return nil, tooLarge(size, wire.MaxResponse)
		case mem.IsBelowBufferPoolingThreshold(size):
			p.body = new(make([]byte, size))
		default:
			p.body = messageBuffers.Get(size)
		}
	}
	if whole, err := p.readInto(*p.body, data); !whole {
		return nil, err
	}
	body := mem.NewBuffer(p.body, messageBuffers)
	p.body = nil
	return body, nil
}

func (p *partial) readInto(part []byte, data *io.LimitedReader) (whole bool, err error) {
	n, err := io.ReadFull(data, part[p.filled:min(len(part), p.filled+int(data.N))])
	p.filled += n
	if p.filled < len(part) {
		return false, err
	}
	p.filled = 0
	return true, nil
}

// check keeps a call from succeeding with half a message.
func (p *partial) check(verdict error) error {
	if errors.Is(verdict, io.EOF) && (p.body != nil || p.filled > 0) {
		return status.Error(codes.Internal, "the agent ended the call within a message")
	}
	return verdict
}
