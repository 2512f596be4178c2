package filetree

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/time/rate"

	"github.com/drover-project/drover/internal/delta"
	"github.com/drover-project/drover/internal/wire"
)

// Parts returns what a sender sends, one part after another: for each file that was asked for,
// its content, and then its digest if the manifest lacks that.
type Parts func() (io.Reader, error)

// Sources returns the indexes of the parts that make up files.
func Sources(files []*Entry) []int {
	indexes := make([]int, 0, len(files))
	for _, e := range files {
		if indexes = append(indexes, e.Source); e.Digest == nil {
			indexes = append(indexes, e.Source+1)
		}
	}
	return indexes
}

// ErrRebuilt says that a file that was put together from an old one is not the sender's. The old one may have
// been written to meanwhile, so the file should be asked for again, whole.
var ErrRebuilt = fmt.Errorf("a delta does not fit: %w", ErrChanged)

// receiveWhole copies content, and fails unless that is what the sender hashed. kept has the first Skip bytes.
func (e *Entry) receiveWhole(kept, content io.Reader, to io.Writer, parts Parts) error {
	quick := xxhash.New()
	if err := e.pass(kept, content, quick, io.MultiWriter(quick, to), parts); err != nil {
		return err
	}
	if e.Digest.quick() != quick.Sum64() {
		return fmt.Errorf("%s: %w", e.Path, ErrChanged)
	}
	return nil
}

// receiveRebuilt is receiveWhole with the strong hash too, since the sender never saw the old file's bytes.
func (e *Entry) receiveRebuilt(kept, content io.Reader, to io.Writer, parts Parts) error {
	summer := NewSummer()
	if err := e.pass(kept, content, summer, alongside{summer, to}, parts); err != nil {
		return err
	}
	if *e.Digest != *summer.Digest() {
		return fmt.Errorf("%s: %w", e.Path, ErrRebuilt)
	}
	return nil
}

// pass hashes the kept bytes, copies the rest, and sees that the entry has its digest.
func (e *Entry) pass(kept, content io.Reader, hash, to io.Writer, parts Parts) error {
	if e.Skip > 0 {
		if _, err := Copy(hash, kept); err != nil {
			return err
		}
	}
	if _, err := Copy(to, content); err != nil || e.Digest != nil {
		return err
	}
	return e.ReceiveDigest(parts)
}

// alongside hashes on one processor while it writes on another.
type alongside struct {
	summer *Summer
	to     io.Writer
}

func (a alongside) Write(data []byte) (int, error) {
	var writing sync.WaitGroup
	var n int
	var err error
	writing.Go(func() { n, err = a.to.Write(data) })
	_, _ = a.summer.Write(data)
	writing.Wait()
	return n, err
}

// ReceiveDigest reads a digest that is sent apart from the manifest.
func (e *Entry) ReceiveDigest(parts Parts) error {
	part, err := parts()
	if err != nil {
		return err
	}
	var digest Digest
	if _, err := io.ReadFull(part, digest[:]); err != nil {
		return fmt.Errorf("receive the checksum of %s: %w", e.Path, err)
	}
	e.Digest = &digest
	return nil
}

// wanted is the ranges of the file that are sent.
func (e *Entry) wanted() wire.Ranges {
	if e.Missing == nil {
		return wire.Ranges{{Size: e.Size}}.After(e.Skip)
	}
	ranges := slices.Clone(e.Missing)
	for i := range ranges {
		ranges[i].Offset += e.Skip
	}
	return ranges
}

// Send writes the parts of files back to back, for Split to take apart.
func Send(to io.Writer, files []*Entry) error {
	for _, e := range files {
		digest, err := e.SumOrigin(e.wanted().Pick(to))
		if err != nil {
			return err
		}
		if e.Digest != nil {
			continue
		}
		if _, err := to.Write(digest[:]); err != nil {
			return err
		}
	}
	return nil
}

// Split takes apart what Send wrote. It reads no more than the manifest announced.
func Split(stream io.Reader, files []*Entry) Parts {
	var sizes []int64
	for _, e := range files {
		sizes = append(sizes, e.wanted().Size())
		if e.Digest == nil {
			sizes = append(sizes, DigestSize)
		}
	}
	return split(stream, sizes)
}

// SendIndexes writes the indexes of files back to back, for SplitIndexes to take apart.
func SendIndexes(to io.Writer, files []*Entry) error {
	for _, e := range files {
		index, err := e.IndexOrigin()
		if err != nil {
			return err
		}
		if _, err := to.Write(index); err != nil {
			return err
		}
	}
	return nil
}

// SplitIndexes takes apart what SendIndexes wrote.
func SplitIndexes(stream io.Reader, files []*Entry) Parts {
	sizes := make([]int64, len(files))
	for i, e := range files {
		sizes[i] = delta.IndexSize(e.Size)
	}
	return split(stream, sizes)
}

func split(stream io.Reader, sizes []int64) Parts {
	return func() (io.Reader, error) {
		if len(sizes) == 0 {
			return nil, io.ErrUnexpectedEOF
		}
		part := io.LimitReader(stream, sizes[0])
		sizes = sizes[1:]
		return part, nil
	}
}

// pacedSender reads content no faster than its limiter allows, which holds the far end back too.
type pacedSender struct {
	Sender
	limiter *rate.Limiter
}

func paced(sender Sender, bytesPerSecond int64) Sender {
	return pacedSender{sender, rate.NewLimiter(rate.Limit(bytesPerSecond), 32<<10)}
}

func (s pacedSender) Content(ctx context.Context, files []*Entry) (Parts, error) {
	parts, err := s.Sender.Content(ctx, files)
	return func() (io.Reader, error) {
		part, err := parts()
		return pacedReader{ctx, part, s.limiter}, err
	}, err
}

type pacedReader struct {
	ctx     context.Context
	from    io.Reader
	limiter *rate.Limiter
}

func (r pacedReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into[:min(len(into), r.limiter.Burst())])
	return n, cmp.Or(r.limiter.WaitN(r.ctx, n), err)
}
