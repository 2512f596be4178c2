package job

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/job/bundle"
)

// queueLength bounds the messages that wait for the other end, after which Send blocks.
const queueLength = 32

// readBuffer has room for a part of a file, which is then decoded where it lies.
const readBuffer = 2 * bundle.SendSize

// dataTag starts a FromJob that has data.
const dataTag = 4<<3 | byte(protowire.BytesType)

// Link is one end of the socket between a server and a job.
type Link struct {
	in     *bufio.Reader
	queue  chan outgoing
	broken chan struct{}
	// inProcess, if set, takes each message in place of a socket.
	inProcess func(proto.Message)
}

// outgoing is a message or a file. With neither, it is the last.
type outgoing struct {
	message proto.Message
	file    *outgoingFile
}

type outgoingFile struct {
	*os.File
	size    int64
	written chan error
}

// NewLink starts a writer, which lasts until Finish or until conn fails.
func NewLink(conn io.ReadWriter) *Link {
	l := &Link{in: bufio.NewReaderSize(conn, readBuffer), queue: make(chan outgoing, queueLength), broken: make(chan struct{})}
	go l.write(conn)
	return l
}

func (l *Link) write(conn io.Writer) {
	out := bufio.NewWriterSize(conn, 64<<10)
	defer close(l.broken)
	defer out.Flush()
	var encoded []byte
	for next := range l.queue {
		if cap(encoded) > readBuffer {
			encoded = nil
		}
		var err error
		switch {
		case next.message != nil:
			encoded = binary.AppendUvarint(encoded[:0], uint64(proto.Size(next.message)))
			encoded, err = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(encoded, next.message)
			if err == nil {
				_, err = out.Write(encoded)
			}
		case next.file != nil:
			err = next.file.writeTo(out, conn.(*os.File))
			next.file.written <- err
		default:
			return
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
	return l.enqueue(outgoing{message: m})
}

// SendFile sends the first size bytes of a file as FromJob messages with data. The link must be on an *os.File that blocks.
func (l *Link) SendFile(path string, size int64) error {
	if l.inProcess != nil {
		return nil // Its other end reads the file itself.
	}
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	file := &outgoingFile{File: in, size: size, written: make(chan error, 1)}
	if err := l.enqueue(outgoing{file: file}); err != nil {
		return err
	}
	select {
	case err := <-file.written:
		return err
	case <-l.broken:
	}
	if len(file.written) > 0 { // It is what broke the link.
		return <-file.written
	}
	return io.ErrClosedPipe
}

// writeTo puts the head of each message through out, and has the kernel lend the socket the file's pages.
func (f *outgoingFile) writeTo(out *bufio.Writer, socket *os.File) error {
	for offset := int64(0); offset < f.size; {
		size := int(min(f.size-offset, bundle.Large))
		head := binary.AppendUvarint(out.AvailableBuffer(), uint64(1+protowire.SizeBytes(size)))
		_, _ = out.Write(binary.AppendUvarint(append(head, dataTag), uint64(size))) // Flush would fail too.
		if err := out.Flush(); err != nil {
			return err
		}
		for end := offset + int64(size); offset < end; {
			n, err := unix.Sendfile(int(socket.Fd()), int(f.Fd()), &offset, int(end-offset))
			if n == 0 && err == nil {
				err = io.ErrUnexpectedEOF
			}
			if err != nil && !errors.Is(err, unix.EINTR) {
				return &fs.PathError{Op: "send", Path: f.Name(), Err: err}
			}
		}
	}
	return nil
}

func (l *Link) enqueue(next outgoing) error {
	select {
	case l.queue <- next:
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

// ReceiveData takes the next message only if it is a FromJob with much data, and gives that until the next read.
// Otherwise it gives nil, and leaves the message, or the error, to Receive.
func (l *Link) ReceiveData() []byte {
	const continues = 0x80
	if first, err := l.in.Peek(1); err != nil || first[0]&continues == 0 { // A short message may be all that has come.
		return nil
	}
	head, _ := l.in.Peek(binary.MaxVarintLen64)
	size, start := binary.Uvarint(head)
	if start <= 0 || start == len(head) || size == 0 || size > readBuffer || head[start] != dataTag {
		return nil
	}
	whole, err := l.in.Peek(start + int(size))
	if err != nil {
		return nil
	}
	data, n := protowire.ConsumeBytes(whole[start+1:])
	if start+1+n != len(whole) || n < 0 {
		return nil
	}
	_, _ = l.in.Discard(len(whole))
	return data
}

// Clock reads the machine's monotonic clock in nanoseconds, which both processes share.
func Clock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return now.Nano()
}
