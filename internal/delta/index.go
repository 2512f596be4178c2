// Package delta rebuilds a file from an older version of it and the bytes that this lacks.
//
// The sender describes its file twice. A Sample shows at little cost whether the old file is akin to it at all.
// An Index lists its chunks, whose borders follow the content, so that an insertion shifts none but its own.
// The receiver does all the matching, so one index serves any number of hosts.
package delta

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/bits"

	chunkers "github.com/PlakarKorp/go-cdc-chunkers"
	_ "github.com/PlakarKorp/go-cdc-chunkers/chunkers/fastcdc" // It registers the algorithm.
	"github.com/cespare/xxhash/v2"
)

const (
	// A file of up to MinSize takes less time than the round trip for its index. MaxSize bounds that index.
	MinSize = 1 << 20
	MaxSize = 256 << 30

	algorithm = "fastcdc-v1.0.0"
	// chunkBytes is what an index holds for each chunk: its XXH64 and its length.
	chunkBytes = 8 + 4
)

// Suits reports whether a file of that size may be sent as a delta.
func Suits(size int64) bool { return size > MinSize && size <= MaxSize }

// chunking grows the chunks with the file, which keeps the index near a megabyte up to 64 GiB.
func chunking(size int64) *chunkers.ChunkerOpts {
	wanted := max(int64(math.Sqrt(float64(size)))/2, size>>16)
	normal := 1 << bits.Len64(uint64(min(max(wanted, 4<<10), 1<<20)-1))
	return &chunkers.ChunkerOpts{MinSize: normal * 3 / 4, NormalSize: normal, MaxSize: normal * 4}
}

// Index lists the chunks of a file in order. Zeros fill it up, so that its length is known before the file is read.
type Index []byte

// IndexSize is the length of the index of a file of that size.
func IndexSize(size int64) int64 { return (size/int64(chunking(size).MinSize) + 1) * chunkBytes }

// NewIndex reads the first size bytes of content.
func NewIndex(content io.Reader, size int64) (Index, error) {
	index := make(Index, 0, IndexSize(size))
	err := split(io.LimitReader(content, size), size, func(c chunk) {
		index = binary.BigEndian.AppendUint64(index, c.hash)
		index = binary.BigEndian.AppendUint32(index, c.size)
	})
	return index[:cap(index)], err
}

// chunk is known by a quick hash, so whoever rebuilds a file must check the whole with a strong one.
type chunk struct {
	hash uint64
	size uint32
}

// split cuts content into the chunks that suit a file of that size.
func split(content io.Reader, size int64, each func(chunk)) error {
	options := chunking(size)
	buffer := make([]byte, max(2*options.MaxSize, 512<<10))
	chunker, err := chunkers.NewChunkerBuffer(algorithm, content, options, buffer)
	for err == nil {
		var data []byte
		data, err = chunker.Next()
		if len(data) > 0 {
			each(chunk{xxhash.Sum64(data), uint32(len(data))})
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
