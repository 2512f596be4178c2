package wire

import (
	"sync"

	"google.golang.org/grpc/mem"
)

// Buffers is the pool for chunks. gRPC's own would clear a megabyte for each.
func Buffers() mem.BufferPool { return &chunks }

var chunks chunkPool

type chunkPool struct{ free sync.Pool }

// Get returns a buffer of at most ChunkSize, which may hold old bytes.
func (p *chunkPool) Get(length int) *[]byte {
	buffer, ok := p.free.Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, ChunkSize))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

func (p *chunkPool) Put(buffer *[]byte) { p.free.Put(buffer) }
