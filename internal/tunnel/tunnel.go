// Package tunnel carries many connections to agents over one: from a controller to a relay or a
// server, and from a server to an agent that has dialled it. It sees only their ciphertext.
package tunnel

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"time"

	"github.com/libp2p/go-yamux/v5"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/internal/wire"
)

const (
	// MaxStreams is how many connections one tunnel carries at once.
	MaxStreams = 50_000
	// maxTimeout bounds what a caller may ask the other end to wait.
	maxTimeout = time.Hour
	// firstWindow is what a stream may have in flight at first. It grows for a reader that keeps up,
	// and a reader that doesn't holds up only its own stream.
	firstWindow = 1 << 20
	// frameSize keeps the queue of 64 frames short, since on a slow link every stream waits behind it.
	frameSize = 32 << 10
)

// Request says where a stream should lead: a relay goes by Address, and a server by Name.
type Request struct {
	Address, Name string
	// Timeout is how long the other end may take to connect.
	Timeout time.Duration
}

func settings(incomingStreams uint32) *yamux.Config {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	config.MaxIncomingStreams = incomingStreams
	config.KeepAliveInterval = wire.PingEvery
	config.ConnectionWriteTimeout = wire.PingTimeout
	config.MeasureRTTInterval = 5 * time.Minute
	config.InitialStreamWindowSize = firstWindow
	config.MaxStreamWindowSize = wire.Window
	config.MaxMessageSize = frameSize
	config.ReadBufSize = 0 // TLS has its own.
	return config
}

func send(stream io.Writer, message proto.Message) error {
	body, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	if len(body) > math.MaxUint16 {
		return errors.New("the address is too long")
	}
	_, err = stream.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(body))), body...))
	return err
}

func receive(stream io.Reader, message proto.Message) error {
	var size [2]byte
	if _, err := io.ReadFull(stream, size[:]); err != nil {
		return err
	}
	body := make([]byte, binary.BigEndian.Uint16(size[:]))
	if _, err := io.ReadFull(stream, body); err != nil {
		return err
	}
	return proto.Unmarshal(body, message)
}

// IsCut reports whether err says that a stream, or its whole tunnel, has ended.
func IsCut(err error) bool {
	return errors.Is(err, yamux.ErrStreamReset) || errors.Is(err, yamux.ErrStreamClosed)
}
