package filetree

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/time/rate"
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

// Receive copies the entry's content from parts, and fails unless it is what the sender hashed.
func (e *Entry) Receive(to io.Writer, parts Parts) error {
	return e.receiveAfter(nil, to, parts)
}

// receiveAfter is Receive for content whose first Skip bytes are in kept.
func (e *Entry) receiveAfter(kept io.Reader, to io.Writer, parts Parts) error {
	quick := xxhash.New()
	if e.Skip > 0 {
		if _, err := Copy(quick, kept); err != nil {
			return err
		}
	}
	content, err := parts()
	if err != nil {
		return err
	}
	if _, err := Copy(io.MultiWriter(quick, to), content); err != nil {
		return err
	}
	if e.Digest == nil {
		if err := e.ReceiveDigest(parts); err != nil {
			return err
		}
	}
	if e.Digest.quick() != quick.Sum64() {
		return fmt.Errorf("%s: %w", e.Path, ErrChanged)
	}
	return nil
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

// Send writes the parts of files back to back, for Split to take apart.
func Send(to io.Writer, files []*Entry) error {
	for _, e := range files {
		digest, err := e.SumOrigin(&skipper{to: to, left: e.Skip})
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
		if sizes = append(sizes, e.Size-e.Skip); e.Digest == nil {
			sizes = append(sizes, DigestSize)
		}
	}
	return func() (io.Reader, error) {
		if len(sizes) == 0 {
			return nil, io.ErrUnexpectedEOF
		}
		part := io.LimitReader(stream, sizes[0])
		sizes = sizes[1:]
		return part, nil
	}
}

// paced reads parts no faster than bytesPerSecond, which holds their sender back too.
func paced(ctx context.Context, parts Parts, bytesPerSecond int64) Parts {
	limiter := rate.NewLimiter(rate.Limit(bytesPerSecond), 32<<10)
	return func() (io.Reader, error) {
		part, err := parts()
		return pacedReader{ctx, part, limiter}, err
	}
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
