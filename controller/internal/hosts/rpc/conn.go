// Package rpc makes gRPC calls to an agent, over one connection that is already open.
//
// It serves the generated clients in place of grpc.ClientConn, whose resolver, balancer and six goroutines
// cost more for each host than all else that a controller keeps of it. The frames are x/net/http2's.
package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/wire"
)

const (
	// These are HTTP/2's own.
	frameSize       = 16 << 10
	firstWindow     = 1<<16 - 1
	headerTableSize = 4 << 10
	lastStreamID    = 1<<31 - 1

	// receiveWindow is what one call may have in flight to the controller.
	receiveWindow = 4 << 20
	maxHeaders    = 64 << 10
)

var (
	errClosed    = status.Error(codes.Canceled, "the connection was closed")
	errSilent    = status.Error(codes.Unavailable, "the agent did not answer a ping")
	errGoingAway = status.Error(codes.Unavailable, "the connection takes no more calls")
)

// Conn implements grpc.ClientConnInterface. It never reconnects, and it is safe for concurrent use.
// At rest it has one goroutine, which reads, and no buffer.
type Conn struct {
	socket net.Conn
	onCut  func()
	// framer reads for the reading goroutine, and writes to the outbox under mu.
	framer *http2.Framer

	mu sync.Mutex
	// roomy wakes the calls that wait to send.
	roomy   sync.Cond
	streams map[uint32]*stream
	nextID  uint32
	// draining says that no call may start. The connection ends with its last one.
	draining bool
	closed   bool
	out      outbox
	// window is how much the agent will take, and streamWindow how much of that from a new call.
	window, streamWindow int
	// silence runs out when nothing has been heard for a while.
	silence *time.Timer
	pinged  bool
}

// New takes over socket. onCut, if set, is called if the connection ends by anything but Close. Always Close it.
func New(socket net.Conn, onCut func()) *Conn {
	c := &Conn{
		socket: socket, onCut: onCut, streams: map[uint32]*stream{}, nextID: 1,
		window: firstWindow, streamWindow: firstWindow,
	}
	c.roomy.L = &c.mu
	c.framer = newFramer(&c.out, socket)
	c.mu.Lock()
	defer c.mu.Unlock()
	// The preface goes out with the first call.
	_, _ = io.WriteString(&c.out, http2.ClientPreface)
	_ = c.framer.WriteSettings(
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow},
		http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: maxHeaders},
	)
	_ = c.framer.WriteWindowUpdate(0, wire.Window-firstWindow)
	c.silence = time.AfterFunc(wire.PingEvery, c.ping)
	go c.read()
	return c
}

// Invoke implements grpc.ClientConnInterface.
func (c *Conn) Invoke(ctx context.Context, method string, request, response any, _ ...grpc.CallOption) error {
	s, err := c.NewStream(ctx, &grpc.StreamDesc{}, method)
	if err != nil {
		return err
	}
	if err := s.SendMsg(request); err != nil {
		return err
	}
	return s.RecvMsg(response)
}

// NewStream implements grpc.ClientConnInterface. After an error, the agent has heard nothing of the call.
func (c *Conn) NewStream(
	ctx context.Context, desc *grpc.StreamDesc, method string, _ ...grpc.CallOption,
) (grpc.ClientStream, error) {
	if err := ctx.Err(); err != nil {
		return nil, status.FromContextError(err).Err()
	}
	headers := requestHeaders(ctx, method)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.draining || c.closed {
		return nil, errGoingAway
	}
	s := &stream{conn: c, ctx: ctx, desc: desc, id: c.nextID, window: c.streamWindow}
	s.arrived.L = &c.mu
	s.unwatch = context.AfterFunc(ctx, func() { _ = s.abort(status.FromContextError(ctx.Err()).Err()) })
	c.streams[s.id] = s
	c.nextID += 2
	c.draining = c.nextID > lastStreamID
	// The headers go out with the first message.
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: s.id, BlockFragment: headers, EndHeaders: true})
	return s, nil
}

// Close ends the connection and its calls.
func (c *Conn) Close() { c.end(errClosed) }

func (c *Conn) end(why error) {
	c.mu.Lock()
	again := c.closed
	c.closed = true
	c.silence.Stop()
	for _, s := range c.streams {
		s.finish(why)
	}
	c.mu.Unlock()
	if again {
		return
	}
	if c.onCut != nil && !errors.Is(why, errClosed) {
		c.onCut()
	}
	_ = c.socket.Close()
}

// endIfDrained needs mu.
func (c *Conn) endIfDrained() {
	if c.draining && !c.closed && len(c.streams) == 0 {
		go c.end(errGoingAway)
	}
}

// ping asks a silent agent for a sign of life, or gives up on one that has been asked.
func (c *Conn) ping() {
	c.mu.Lock()
	asked := c.pinged
	if !asked && !c.closed {
		c.pinged = true
		c.silence.Reset(wire.PingTimeout)
		_ = c.framer.WritePing(false, [8]byte{})
		c.flush()
	}
	c.mu.Unlock()
	if asked {
		c.end(errSilent)
	}
}

// outbox gathers the frames for the next write. Writing to it never fails or waits.
type outbox struct {
	frames *bytes.Buffer // Nil if there are none.
	// batch counts the times that frames have been taken to be written.
	batch   int
	writing bool
	// answers counts the frames that the agent's own have called for.
	answers int
	// owesAck says that the agent's first settings are to be acknowledged in the next write.
	owesAck bool
}

var frameBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (o *outbox) Write(data []byte) (int, error) {
	if o.frames == nil {
		o.frames = frameBuffers.Get().(*bytes.Buffer)
	}
	return o.frames.Write(data)
}

// flush has the outbox written, by a goroutine of its own so that a stalled link holds up no reader or cancel. It needs mu.
func (c *Conn) flush() {
	if c.out.frames != nil && !c.out.writing {
		c.out.writing = true
		go c.write()
	}
}

func (c *Conn) write() {
	for frames := c.takeFrames(); frames != nil; frames = c.takeFrames() {
		var err error
		for frames.Len() > 0 && err == nil {
			_, err = c.socket.Write(frames.Next(wire.ChunkSize / 2)) // Under TLS that still fits a pooled buffer.
		}
		frames.Reset()
		frameBuffers.Put(frames)
		if err != nil { // The reader ends the calls, once it has what the agent sent before the cut.
			c.mu.Lock()
			c.draining = true
			c.endIfDrained()
			c.mu.Unlock()
			return
		}
	}
}

func (c *Conn) takeFrames() *bytes.Buffer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out.owesAck {
		_ = c.framer.WriteSettingsAck()
	}
	frames := c.out.frames
	c.out = outbox{batch: c.out.batch + 1, writing: frames != nil}
	c.roomy.Broadcast()
	return frames
}
