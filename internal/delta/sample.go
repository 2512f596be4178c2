package delta

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/cespare/xxhash/v2"
)

const (
	// version begins a sample. It changes with the form of samples and indexes, and with the chunking.
	version = 2

	spots    = 16
	spotSize = 128
	// Each spot is looked for within nearby of its place, and two of them within up to maxReach.
	nearby   = 4 << 10
	maxReach = 64 << 20

	// A fingerprint covers a run in every stride, or in maxProbes even steps through a larger file.
	stride    = 256 << 10
	maxProbes = 1024

	spotsEnd   = 1 + spots*spotSize
	sampleSize = spotsEnd + 8
)

// Sample is a few short runs from all over a file, and a fingerprint of many more.
// A sender gives one to say that it can send a delta.
type Sample []byte

// Unsampled offers a delta of a file that has not been read. Any old file is then taken to be akin.
func Unsampled() Sample { return Sample{version} }

// NewSample reads a file whose size Suits.
func NewSample(file io.ReaderAt, size int64) (Sample, error) {
	sample := make(Sample, spotsEnd, sampleSize)
	sample[0] = version
	for i := range spots {
		if _, err := file.ReadAt(sample.spot(i), placeOf(i, size)); err != nil {
			return nil, err
		}
	}
	sum, err := fingerprint(file, size)
	if err != nil {
		return nil, err
	}
	return binary.BigEndian.AppendUint64(sample, sum), nil
}

// fingerprint shows most edits that keep a file's size, for a hundredth of the time that hashing all of it takes.
func fingerprint(file io.ReaderAt, size int64) (uint64, error) {
	hash := xxhash.New()
	run := make([]byte, spotSize)
	step := max(stride, size/maxProbes)
	// The last run is the file's end, where many formats keep a checksum or a table of contents.
	for place := (size - spotSize) % step; place < size; place += step {
		if _, err := file.ReadAt(run, place); err != nil {
			return 0, err
		}
		_, _ = hash.Write(run)
	}
	return hash.Sum64(), nil
}

func placeOf(spot int, size int64) int64 { return size / (2 * spots) * int64(2*spot+1) }

func (s Sample) spot(i int) []byte { return s[1+i*spotSize:][:spotSize] }

func (s Sample) taken() bool { return len(s) == sampleSize && s[0] == version }

// Differs reports whether a file of the sampled one's size is sure to have other content.
func (s Sample) Differs(file io.ReaderAt, size int64) bool {
	if !s.taken() {
		return false
	}
	found := make([]byte, spotSize)
	for i := range spots {
		_, err := file.ReadAt(found, placeOf(i, size))
		if err == nil && !bytes.Equal(found, s.spot(i)) {
			return true
		}
	}
	sum, err := fingerprint(file, size)
	return err == nil && sum != binary.BigEndian.Uint64(s[spotsEnd:])
}

// Akin reports whether old seems to share content with the sampled file, which has size bytes. It reads little of old.
func (s Sample) Akin(old *io.SectionReader, size int64) bool {
	if !Suits(size) || old.Size() < MinSize/2 {
		return false
	}
	if !s.taken() {
		return bytes.Equal(s, Unsampled())
	}
	buffer := make([]byte, 128<<10)
	// What comes before the first edit keeps its place, and what follows the last has moved by shift.
	shift := old.Size() - size
	for i := range spots {
		for _, place := range []int64{placeOf(i, size), placeOf(i, size) + shift} {
			if holds(old, place-nearby, place+nearby, s.spot(i), buffer) {
				return true
			}
		}
	}
	reach := min(size/32, maxReach)
	between := max(min(shift, 2*reach), -2*reach)
	for _, i := range []int{spots / 3, spots * 2 / 3} {
		place := placeOf(i, size)
		if holds(old, place+min(between, 0)-reach, place+max(between, 0)+reach, s.spot(i), buffer) {
			return true
		}
	}
	return false
}

// holds looks for spot between two offsets of a file.
func holds(file io.ReaderAt, from, to int64, spot, buffer []byte) bool {
	for from = max(from, 0); from < to; from += int64(len(buffer) - len(spot)) {
		n, err := file.ReadAt(buffer[:min(int64(len(buffer)), to-from)], from)
		if bytes.Contains(buffer[:n], spot) {
			return true
		}
		if err != nil {
			break
		}
	}
	return false
}
