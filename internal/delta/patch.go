package delta

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/drover-project/drover/internal/wire"
)

// ErrIndex says that an index does not add up to its file, as when that has shrunk.
var ErrIndex = errors.New("the list of a file's chunks does not fit its size")

// Stock says where an old file has each of its chunks.
type Stock struct {
	places map[chunk]int64
	size   int64 // Of the new file.
}

// NewStock reads an old file, for rebuilding one of size bytes. Of a much larger one it reads only the start.
func NewStock(old io.Reader, size int64) (*Stock, error) {
	stock := &Stock{places: map[chunk]int64{}, size: size}
	var offset int64
	err := split(io.LimitReader(old, 4*size), size, func(c chunk) {
		stock.places[c] = offset
		offset += int64(c.size)
	})
	return stock, err
}

// Patch says where each part of a new file comes from, in order.
type Patch []piece

// piece is a range of the new file if it is missing, and otherwise of the old one.
type piece struct {
	wire.Range
	missing bool
}

// Match works out the patch for all but the first skip bytes of the indexed file.
// The offsets of its missing ranges count from there.
func (s *Stock) Match(index Index, skip int64) (Patch, error) {
	var patch Patch
	var offset int64
	for ; offset < s.size && len(index) >= chunkBytes; index = index[chunkBytes:] {
		c := chunk{binary.BigEndian.Uint64(index), binary.BigEndian.Uint32(index[8:])}
		place, found := s.places[c]
		if !found {
			place = offset - skip
		}
		if had := max(skip-offset, 0); had < int64(c.size) {
			patch = patch.add(piece{wire.Range{Offset: place + had, Size: int64(c.size) - had}, !found})
		}
		offset += int64(c.size)
	}
	if offset != s.size {
		return nil, ErrIndex
	}
	return patch, nil
}

func (p Patch) add(next piece) Patch {
	if len(p) > 0 {
		last := &p[len(p)-1]
		if last.missing == next.missing && last.Offset+last.Size == next.Offset {
			last.Size += next.Size
			return p
		}
	}
	return append(p, next)
}

// Missing is what the sender has to send. It is never nil.
func (p Patch) Missing() wire.Ranges {
	ranges := wire.Ranges{}
	for _, next := range p {
		if next.missing {
			ranges = append(ranges, next.Range)
		}
	}
	return ranges
}

// Read returns the new content, given the old file and the missing ranges end to end.
// It is short if either of them is.
func (p Patch) Read(old io.ReaderAt, missing io.Reader) io.Reader {
	readers := make([]io.Reader, len(p))
	for i, next := range p {
		if next.missing {
			readers[i] = io.LimitReader(missing, next.Size)
		} else {
			readers[i] = io.NewSectionReader(old, next.Offset, next.Size)
		}
	}
	return struct{ io.Reader }{io.MultiReader(readers...)} // Its own WriteTo would copy in small pieces.
}
