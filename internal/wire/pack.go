package wire

import (
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/grpc/mem"
)

// The options are constants, so neither can fail. TLS and the digest of each file make a checksum needless.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(ChunkSize), zstd.WithEncoderCRC(false))
		return encoder
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*ChunkSize))
		return decoder
	})
)

// Pack compresses a chunk into a pooled buffer. It returns nil if that saves too little to matter.
func Pack(chunk []byte) *[]byte {
	packed := Buffers().Get(0)
	if out := packer().EncodeAll(chunk, *packed); len(out) < len(chunk)*9/10 {
		*packed = append(*packed, out...)
		return packed
	}
	Buffers().Put(packed)
	return nil
}

// Unpack frees payload, and returns the size bytes that it holds.
func Unpack(payload mem.BufferSlice, size int) (mem.BufferSlice, error) {
	defer payload.Free()
	if size > ChunkSize || payload.Len() > ChunkSize {
		return nil, fmt.Errorf("a chunk is over the limit of %d bytes", ChunkSize)
	}
	packed := payload.MaterializeToBuffer(Buffers())
	defer packed.Free()
	chunk := Buffers().Get(0)
	out, err := unpacker().DecodeAll(packed.ReadOnlyData(), *chunk)
	if err != nil || len(out) != size {
		return nil, fmt.Errorf("a chunk of %d bytes unpacks to %d: %w", size, len(out), cmp.Or(err, io.ErrUnexpectedEOF))
	}
	*chunk = append(*chunk, out...)
	return mem.BufferSlice{mem.NewBuffer(chunk, Buffers())}, nil
}
