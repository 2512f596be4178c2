package wire

import (
	"errors"
	"io"
	"slices"

	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// Range is a run of bytes within a file.
type Range struct{ Offset, Size int64 }

// Ranges are runs of one file, in order and without overlap.
type Ranges []Range

// RangesOf reads ranges from a pull.
func RangesOf(message *modulev1.Ranges) Ranges {
	ranges := Ranges{}
	for pair := range slices.Chunk(message.GetPairs(), 2) {
		ranges = append(ranges, Range{pair[0], pair[len(pair)-1]})
	}
	return ranges
}

// Message is their form in a pull.
func (ranges Ranges) Message() *modulev1.Ranges {
	message := &modulev1.Ranges{}
	for _, r := range ranges {
		message.Pairs = append(message.Pairs, r.Offset, r.Size)
	}
	return message
}

// Size counts their bytes.
func (ranges Ranges) Size() (size int64) {
	for _, r := range ranges {
		size += r.Size
	}
	return size
}

// Fit reports whether they are in order, and within a file of that size.
func (ranges Ranges) Fit(size int64) bool {
	var end int64
	for _, r := range ranges {
		if r.Offset < end || r.Size <= 0 || r.Size > size-r.Offset {
			return false
		}
		end = r.Offset + r.Size
	}
	return true
}

// After leaves out their first count bytes.
func (ranges Ranges) After(count int64) Ranges {
	for i, r := range ranges {
		if count < r.Size {
			return append(Ranges{{r.Offset + count, r.Size - count}}, ranges[i+1:]...)
		}
		count -= r.Size
	}
	return Ranges{}
}

// Read returns a reader of the ranges, end to end. Their offsets count from where file stands.
func (ranges Ranges) Read(file io.ReadSeeker) io.Reader {
	return &rangeReader{file: file, ranges: ranges}
}

type rangeReader struct {
	file   io.ReadSeeker
	ranges Ranges
	at     int64
}

func (r *rangeReader) Read(into []byte) (int, error) {
	if len(r.ranges) == 0 {
		return 0, io.EOF
	}
	next := r.ranges[0]
	if r.at < next.Offset {
		if _, err := r.file.Seek(next.Offset-r.at, io.SeekCurrent); err != nil {
			return 0, err
		}
		r.at = next.Offset
	}
	end := next.Offset + next.Size
	n, err := r.file.Read(into[:min(int64(len(into)), end-r.at)])
	r.at += int64(n)
	if r.at == end {
		r.ranges = r.ranges[1:]
		if errors.Is(err, io.EOF) {
			err = nil
		}
	}
	return n, err
}

// Pick returns a writer that takes a whole file, and passes on only the ranges.
func (ranges Ranges) Pick(to io.Writer) io.Writer { return &picker{to: to, ranges: ranges} }

type picker struct {
	to     io.Writer
	ranges Ranges
	at     int64
}

func (p *picker) Write(data []byte) (int, error) {
	start := p.at
	p.at += int64(len(data))
	for len(p.ranges) > 0 && p.ranges[0].Offset < p.at {
		next := p.ranges[0]
		end := next.Offset + next.Size
		if _, err := p.to.Write(data[max(next.Offset, start)-start : min(end, p.at)-start]); err != nil {
			return 0, err
		}
		if end > p.at {
			break
		}
		p.ranges = p.ranges[1:]
	}
	return len(data), nil
}
