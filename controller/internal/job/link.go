package job

import (
	"bufio"
	"encoding/binary"
	"io"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/job/bundle"
)

// queueLength bounds the messages that wait for the other end, after which Send blocks.
const queueLength = 32

// readBuffer has room for a part of a file, which is then decoded where it lies.
const readBuffer = 2 * bundle.SendSize

// Link is one end of the socket between a server and a job.
type Link struct {
	in     *bufio.Reader
	queue  chan proto.Message
	broken chan struct{}
	// inProcess, if set, takes each message in place of a socket.
	inProcess func(proto.Message)
}

// NewLink starts a writer, which lasts until Finish or until conn fails.
func NewLink(conn io.ReadWriter) *Link {
	l := &Link{in: bufio.NewReaderSize(conn, readBuffer), queue: make(chan proto.Message, queueLength), broken: make(chan struct{})}
	go l.write(bufio.NewWriterSize(conn, 64<<10))
	return l
}

func (l *Link) write(out *bufio.Writer) {
	defer close(l.broken)
	defer out.Flush()
	var encoded []byte
	for m := range l.queue {
		if m == nil {
			return
		}
		if cap(encoded) > readBuffer {
			encoded = nil
		}
		var err error
		encoded = binary.AppendUvarint(encoded[:0], uint64(proto.Size(m)))
		encoded, err = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(encoded, m)
		if err == nil {
			_, err = out.Write(encoded)
		}
		if err != nil || len(l.queue) == 0 && out.Flush() != nil {
			return
		}
	}
}

// Send queues a message, which the caller must not change afterwards. It is safe for concurrent use.
func (l *Link) Send(m proto.Message) error {
	if l.inProcess != nil {
		l.inProcess(m)
		return nil
	}
	select {
	case l.queue <- m:
		return nil
	case <-l.broken:
		return io.ErrClosedPipe
	}
}

// Finish waits until what was sent has been written.
func (l *Link) Finish() {
	_ = l.Send(nil)
	<-l.broken
}

// Receive reads the next message.
func (l *Link) Receive(m proto.Message) error {
	return protodelim.UnmarshalOptions{MaxSize: 2 * bundle.MaxMessage}.UnmarshalFrom(l.in, m)
}

// Clock reads the machine's monotonic clock in nanoseconds, which both processes share.
func Clock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return now.Nano()
}
