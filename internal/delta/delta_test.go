package delta

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomBytes(random *rand.Rand, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(random.Int()), byte(random.Int()), byte(random.Int()), byte(random.Int())}).Read(data)
	return data
}

// edit replaces, inserts, removes or repeats a run, and says how many bytes are new.
func edit(random *rand.Rand, data []byte) (edited []byte, added int) {
	size := 1 + random.IntN(1<<random.IntN(17))
	at := []int{0, len(data) - size, random.IntN(len(data) - size)}[min(random.IntN(6), 2)]
	switch random.IntN(4) {
	case 0:
		return slices.Concat(data[:at], randomBytes(random, size), data[at+size:]), size
	case 1:
		return slices.Concat(data[:at], randomBytes(random, size), data[at:]), size
	case 2:
		return slices.Concat(data[:at], data[at+size:]), 0
	default:
		return slices.Concat(data, data[at:at+size]), 0
	}
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRandomEditsCostLittleMoreThanThemselves(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		old := randomBytes(random, 2<<20+random.IntN(1<<20))
		if seed%5 == 0 {
			clear(old[1<<19 : 1<<20])
		}
		edited, allowed := old, 0
		for range random.IntN(6) {
			var added int
			edited, added = edit(random, edited)
			allowed += added + 96<<10
		}
		size := int64(len(edited))
		if !must(NewSample(section(edited), size)).Akin(section(old), size) {
			t.Errorf("seed %d: the old file is not seen to be akin", seed)
		}
		index := must(NewIndex(section(edited), size))
		skip := int64(seed%2) * random.Int64N(size+1)
		patch := must(must(NewStock(section(old), size)).Match(index, skip))
		missing := patch.Missing()
		if int64(len(index)) != IndexSize(size) || !missing.Fit(size-skip) || missing.Size() > int64(allowed) {
			t.Errorf("seed %d: an index of %d bytes, and %d missing where %d may be", seed, len(index), missing.Size(), allowed)
		}
		var picked bytes.Buffer
		must(io.CopyBuffer(missing.Pick(&picked), section(edited[skip:]), make([]byte, 1+random.IntN(50_000))))
		for _, sent := range []io.Reader{&picked, missing.Read(section(edited[skip:]))} {
			if !bytes.Equal(must(io.ReadAll(patch.Read(section(old), sent))), edited[skip:]) {
				t.Fatalf("seed %d: the rebuilt file differs", seed)
			}
		}
	}
}

type countingFile struct {
	io.ReaderAt
	read int
}

func (f *countingFile) ReadAt(into []byte, offset int64) (int, error) {
	f.read += len(into)
	return f.ReaderAt.ReadAt(into, offset)
}

func TestAnUnrelatedFileIsBarelyRead(t *testing.T) {
	const size = 16 << 20
	random := rand.New(rand.NewPCG(1, 2))
	data := randomBytes(random, size)
	sample := must(NewSample(section(data), size))
	old := &countingFile{ReaderAt: section(randomBytes(random, size))}
	if sample.Akin(io.NewSectionReader(old, 0, size), size) || old.read > size/6 {
		t.Errorf("it is taken to be akin, or %d bytes of it were read", old.read)
	}
	if !sample.Differs(old, size) || sample.Differs(section(data), size) {
		t.Error("the sample does not tell the two apart")
	}
	for _, unknown := range []Sample{nil, {version + 1}, sample[:100]} {
		if unknown.Akin(section(data), size) {
			t.Errorf("a sample of %d bytes in an unknown form is used", len(unknown))
		}
	}
}

func TestASampleShowsAnyLongRunThatWasReplaced(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	for range 50 {
		size := int64(8<<20 + random.IntN(1<<20))
		data := make([]byte, size)
		sample := must(NewSample(section(data), size))
		if sample.Differs(section(data), size) {
			t.Fatalf("a file of %d bytes differs from itself", size)
		}
		at := random.Int64N(size - stride)
		copy(data[at:], bytes.Repeat([]byte{1}, stride))
		if !sample.Differs(section(data), size) {
			t.Fatalf("the run at %d of %d bytes is missed", at, size)
		}
	}
}

func TestAnIndexStaysSmallAndMustFit(t *testing.T) {
	for size := int64(MinSize); size <= MaxSize; size += size / 3 {
		if got := IndexSize(size); got > min(size/200, 4<<20+chunkBytes) {
			t.Errorf("%d bytes have an index of %d", size, got)
		}
	}
	data := randomBytes(rand.New(rand.NewPCG(1, 3)), 2<<20)
	stock := must(NewStock(section(data), 2<<20))
	for _, index := range []Index{nil, must(NewIndex(section(data[5:]), 2<<20)), bytes.Repeat([]byte{255}, 24)} {
		if _, err := stock.Match(index, 0); !errors.Is(err, ErrIndex) {
			t.Errorf("an index of %d bytes gives %v", len(index), err)
		}
	}
}
