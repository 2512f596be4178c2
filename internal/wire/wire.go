// Package wire holds what controller, agent and plugin agree on beyond the
// protos: the protocol version, sizes, and a codec that relays bulk bytes
// without copying them.
package wire

import (
	"cmp"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	// Protocol is the version of the contract between controller and agent.
	Protocol = 1
	// ChunkSize is the most that one message carries of any one stream of bytes.
	ChunkSize = 256 << 10
	// Window is how much may be in flight to an agent. It fills a gigabit link at 100 ms.
	Window = 16 << 20
	// MaxRequest bounds a task with its arguments and inline content.
	MaxRequest = 128 << 20
	// MaxResponse bounds one message from a task.
	MaxResponse = 8 << 20
	// AckEvery is how many bytes of events a controller takes before it acks them.
	AckEvery = 1 << 20
	// MaxOutput bounds what a task's stdout and stderr, or its result, may hold.
	MaxOutput = 128 << 20
	// PingEvery and PingTimeout together notice a dead link in 35 s.
	PingEvery   = 15 * time.Second
	PingTimeout = 20 * time.Second
)

// ProtocolFor is the version that a start carries. One that names a folder must not reach an agent that would ignore it.
func ProtocolFor(dir string) uint32 {
	if dir != "" {
		return 2
	}
	return Protocol
}

// Frame is a message whose payload, a field of bytes, is kept apart in pooled
// buffers. Sending a Frame frees them; otherwise the receiver must.
type Frame struct {
	Message proto.Message
	Payload mem.BufferSlice
	// Field is the payload's number, up to 15. It is 1 unless set.
	Field protowire.Number
}

func (f *Frame) field() protowire.Number { return cmp.Or(f.Field, 1) }

func (f *Frame) tag() byte { return byte(protowire.EncodeTag(f.field(), protowire.BytesType)) }

// Codec writes ordinary protobuf, so the other end need not use it.
type Codec struct{}

// ServerCodec and ClientCodec let a connection carry Frames.
func ServerCodec() grpc.ServerOption { return grpc.ForceServerCodecV2(Codec{}) }

// ClientCodec is the caller's half of ServerCodec.
func ClientCodec() grpc.CallOption { return grpc.ForceCodecV2(Codec{}) }

// Name implements encoding.CodecV2.
func (Codec) Name() string { return grpcproto.Name }

// Marshal implements encoding.CodecV2.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	frame, ok := v.(*Frame)
	if !ok {
		return encoding.GetCodecV2(grpcproto.Name).Marshal(v)
	}
	rest, err := proto.Marshal(frame.Message)
	if err != nil {
		return nil, err
	}
	if len(frame.Payload) == 0 {
		return mem.BufferSlice{mem.SliceBuffer(rest)}, nil
	}
	out := make(mem.BufferSlice, 0, len(frame.Payload)+2)
	out = append(out, mem.SliceBuffer(protowire.AppendVarint([]byte{frame.tag()}, uint64(frame.Payload.Len()))))
	return append(append(out, frame.Payload...), mem.SliceBuffer(rest)), nil
}

// Unmarshal implements encoding.CodecV2.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	frame, ok := v.(*Frame)
	if !ok {
		return encoding.GetCodecV2(grpcproto.Name).Unmarshal(data, v)
	}
	var buf [11]byte
	head := buf[:data.CopyTo(buf[:])]
	total := data.Len()
	if len(head) > 1 && head[0] == frame.tag() {
		if size, n := protowire.ConsumeVarint(head[1:]); n > 0 && size <= uint64(total-1-n) {
			end := 1 + n + int(size)
			rest := slice(data, end, total)
			defer rest.Free()
			if err := proto.Unmarshal(rest.Materialize(), frame.Message); err != nil {
				return err
			}
			frame.Payload = slice(data, 1+n, end)
			return nil
		}
	}
	if err := encoding.GetCodecV2(grpcproto.Name).Unmarshal(data, frame.Message); err != nil {
		return err
	}
	// Protobuf allows fields in any order, so the payload may have come later.
	message := frame.Message.ProtoReflect()
	if field := message.Descriptor().Fields().ByNumber(frame.field()); message.Has(field) {
		frame.Payload = mem.BufferSlice{mem.SliceBuffer(message.Get(field).Bytes())}
		message.Clear(field)
	}
	return nil
}

// slice returns new references to the bytes of data in [from, to).
func slice(data mem.BufferSlice, from, to int) mem.BufferSlice {
	out := make(mem.BufferSlice, 0, len(data))
	for _, buffer := range data {
		size := buffer.Len()
		if start, end := max(from, 0), min(to, size); start < end {
			out = append(out, buffer.Slice(start, end))
		}
		from, to = from-size, to-size
	}
	return out
}
