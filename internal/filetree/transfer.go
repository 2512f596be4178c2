package filetree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/drover-project/drover/internal/delta"
	"github.com/drover-project/drover/internal/sys/safefile"
)

const (
	// maxSampled is how many files of a tree are sampled, since an unchanged tree is otherwise not read at all.
	maxSampled = 16
	// One round of a transfer holds at most maxPatched old files open, and takes about maxIndexes bytes of indexes.
	maxPatched = 64
	maxIndexes = 4 << 20
)

// OfferDeltas gives a Sample to each of files that suits a delta.
func OfferDeltas(files []*Entry) {
	large := slices.DeleteFunc(slices.Clone(files), func(e *Entry) bool { return e.Kind != File || !delta.Suits(e.Size) })
	slices.SortStableFunc(large, func(a, b *Entry) int { return cmp.Compare(b.Size, a.Size) })
	for i, e := range large {
		e.Sample = delta.Unsampled()
		if i >= maxSampled {
			continue
		}
		// A file that can't be read is an error only if it is asked for.
		if file, _, err := safefile.OpenRegular(e.Origin); err == nil {
			e.Sample, _ = delta.NewSample(file, e.Size)
			file.Close()
		}
	}
}

// RefuseDeltas has files sent whole.
func RefuseDeltas(files []*Entry) {
	for _, e := range files {
		e.Sample = nil
		e.Missing = nil
	}
}

// IndexOrigin lists the chunks of the file that Scan found.
func (e *Entry) IndexOrigin() (delta.Index, error) {
	file, _, err := safefile.OpenRegular(e.Origin)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return delta.NewIndex(file, e.Size)
}

// OldDiffers reports whether the sample alone shows that an Old file of the same size has other content.
func (e *Entry) OldDiffers() bool {
	if e.Sample == nil {
		return false
	}
	file, _, err := safefile.OpenRegular(e.Old)
	if err != nil {
		return false
	}
	defer file.Close()
	return e.Sample.Differs(file, e.Size)
}

// Sender is the far end of a transfer. Each request ends the one before.
type Sender interface {
	// Indexes sends one part for each of files: its delta.Index.
	Indexes(ctx context.Context, files []*Entry) (Parts, error)
	// Content sends the content of files. Of one that has Missing, it sends only that.
	Content(ctx context.Context, files []*Entry) (Parts, error)
}

// Transfer receives files in order. Where an entry's Old file is akin to it, only what that lacks is sent.
type Transfer struct {
	sender Sender
	// waiting have yet to be asked for, and coming counts those that have been.
	waiting []*Entry
	coming  int
	parts   Parts
	bases   map[*Entry]*base
}

// base is an old file. It stays open, so that it may be replaced meanwhile.
type base struct {
	file  *os.File
	patch delta.Patch
}

// NewTransfer asks for nothing yet. The transfer must be closed.
func NewTransfer(sender Sender, files []*Entry) *Transfer {
	return &Transfer{sender: sender, waiting: files, bases: map[*Entry]*base{}}
}

// Close releases the old files.
func (t *Transfer) Close() {
	for _, b := range t.bases {
		b.file.Close()
	}
	clear(t.bases)
}

// Receive writes out the next file, and fails unless it is what the sender hashed. kept has its first Skip bytes.
func (t *Transfer) Receive(ctx context.Context, e *Entry, kept io.Reader, to io.Writer) error {
	if t.coming == 0 {
		if err := t.beginRound(ctx); err != nil {
			return err
		}
	}
	t.coming--
	content, err := t.parts()
	if err != nil {
		return err
	}
	if b := t.bases[e]; b != nil {
		return e.receiveRebuilt(kept, b.patch.Read(b.file, content), stoppable{ctx, to}, t.parts)
	}
	return e.receiveWhole(kept, content, to, t.parts)
}

// beginRound asks for the next files: in one round trip, or in two if any has an old file that is akin.
func (t *Transfer) beginRound(ctx context.Context) error {
	files, err := t.Match(ctx)
	if err != nil {
		return err
	}
	t.coming = len(files)
	t.parts, err = t.sender.Content(ctx, files)
	return err
}

// Match takes the next files that wait, and sets Missing for those that can be rebuilt.
func (t *Transfer) Match(ctx context.Context) ([]*Entry, error) {
	t.Close()
	var akin []*Entry
	var count int
	var indexes int64
	for ; count < len(t.waiting) && len(akin) < maxPatched && indexes < maxIndexes; count++ {
		e := t.waiting[count]
		if file := e.openAkin(); file != nil {
			t.bases[e] = &base{file: file}
			akin = append(akin, e)
			indexes += delta.IndexSize(e.Size)
		}
	}
	files := t.waiting[:count]
	t.waiting = t.waiting[count:]
	if akin == nil {
		return files, nil
	}
	parts, err := t.sender.Indexes(ctx, akin)
	for i := 0; err == nil && i < len(akin); i++ {
		err = t.bases[akin[i]].match(ctx, akin[i], parts)
	}
	return files, err
}

// OldIsAkin reports whether a Transfer would rebuild the file from its Old one.
func (e *Entry) OldIsAkin() bool {
	file := e.openAkin()
	if file != nil {
		file.Close()
	}
	return file != nil
}

// openAkin returns the old file, or nil if it is of no use.
func (e *Entry) openAkin() *os.File {
	if e.Old == "" || e.Sample == nil {
		return nil
	}
	file, info, err := safefile.OpenRegular(e.Old)
	if err != nil {
		return nil // A file that can't be read can still be replaced.
	}
	if !e.Sample.Akin(io.NewSectionReader(file, 0, info.Size()), e.Size) {
		file.Close()
		return nil
	}
	return file
}

// match reads the old file while the sender reads the new one.
func (b *base) match(ctx context.Context, e *Entry, parts Parts) error {
	// What was read before an error is of use, and the rest is sent.
	stock, _ := delta.NewStock(io.TeeReader(b.file, stoppable{ctx, io.Discard}), e.Size)
	part, err := parts()
	if err != nil {
		return err
	}
	index := make(delta.Index, delta.IndexSize(e.Size))
	if _, err := io.ReadFull(part, index); err != nil {
		return err
	}
	b.patch, err = stock.Match(index, e.Skip)
	if errors.Is(err, delta.ErrIndex) {
		return fmt.Errorf("%s: %w", e.Path, ErrRebuilt)
	}
	e.Missing = b.patch.Missing()
	return cmp.Or(err, ctx.Err())
}

// stoppable ends a long stretch of local work with its task.
type stoppable struct {
	ctx context.Context
	to  io.Writer
}

func (s stoppable) Write(data []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.to.Write(data)
}
