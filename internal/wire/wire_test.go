package wire_test

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/drover-project/drover/internal/wire"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

func split(data []byte, size int) (buffers mem.BufferSlice) {
	for part := range slices.Chunk(data, size) {
		buffers = append(buffers, mem.SliceBuffer(part))
	}
	return buffers
}

func TestFramesAreOrdinaryProtobuf(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		payload, size := rapid.SliceOfN(rapid.Byte(), 0, 400).Draw(t, "payload"), rapid.IntRange(1, 50).Draw(t, "size")
		chunk := &modulev1.Chunk{Offset: rapid.Int64().Draw(t, "offset")}
		encoded, err := wire.Codec{}.Marshal(&wire.Frame{Message: &modulev1.RunRequest{Chunk: chunk}, Payload: split(payload, size)})
		var plain modulev1.RunRequest
		if err != nil || proto.Unmarshal(encoded.Materialize(), &plain) != nil || !proto.Equal(&plain, &modulev1.RunRequest{Payload: payload, Chunk: chunk}) {
			t.Fatalf("wrote %v, %v", &plain, err)
		}
		first, _ := proto.Marshal(&modulev1.RunRequest{Payload: payload})
		second, _ := proto.Marshal(&modulev1.RunRequest{Chunk: chunk})
		for _, data := range [][]byte{slices.Concat(first, second), slices.Concat(second, first)} {
			frame := wire.Frame{Message: &modulev1.RunRequest{}}
			err := wire.Codec{}.Unmarshal(split(data, size), &frame)
			if err != nil || !bytes.Equal(frame.Payload.Materialize(), payload) || !proto.Equal(frame.Message, &modulev1.RunRequest{Chunk: chunk}) {
				t.Fatalf("read %v, %v", frame, err)
			}
		}
	})
}

func TestCodecJudgesAnyBytesAsProtobufDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := append([]byte{0x0a}, rapid.SliceOfN(rapid.Byte(), 0, 20).Draw(t, "data")...)
		got := wire.Codec{}.Unmarshal(split(data, 3), &wire.Frame{Message: &modulev1.RunRequest{}})
		if want := proto.Unmarshal(data, &modulev1.RunRequest{}); (got == nil) != (want == nil) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
