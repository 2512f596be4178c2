package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/run"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// ErrBadList says that the content which a spec names as its FileList is of no use as one.
var ErrBadList = errors.New("the spec's file_list is refused")

// List is the files of a spec. Jobs share it, so nothing may change it.
type List struct {
	Files []*controllerv1.File
	// Stored describes the list's own content, or is nil if the spec has the files.
	Stored *controllerv1.File
	// Key gives their run.FilesDigest, and Content their run.ContentDigest.
	Key, Content func() [sha256.Size]byte
}

func newList(files []*controllerv1.File) *List {
	return &List{
		Files:   files,
		Key:     sync.OnceValue(func() [sha256.Size]byte { return run.FilesDigest(files) }),
		Content: sync.OnceValue(func() [sha256.Size]byte { return run.ContentDigest(files) }),
	}
}

// ListOf gives the files that a spec has, or those of the owner's list that it names. Only the latter have passed bundle.Check.
// It gives ErrNotFound if the owner has no such list.
func (s *Store) ListOf(ctx context.Context, owner string, spec *controllerv1.RunSpec) (*List, error) {
	sum := spec.GetFileList()
	if len(sum) == 0 {
		return newList(spec.GetFiles()), nil
	}
	if len(sum) != sha256.Size || len(spec.GetFiles()) > 0 {
		return nil, fmt.Errorf("%w: it must be a SHA-256, and the spec must have no files besides", ErrBadList)
	}
	key := contentKey{owner, string(sum)}
	if list, ok := s.recent.lists.get(key); ok {
		return list, nil
	}
	encoded, err := s.readList(ctx, owner, sum)
	if err != nil {
		return nil, err
	}
	files, err := decodeList(encoded)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadList, err)
	}
	list := newList(files)
	list.Stored = contentNamed(sum, len(encoded))
	s.recent.lists.put(key, list, len(encoded)+len(files)*entryCost)
	return list, nil
}

func contentNamed(sum []byte, size int) *controllerv1.File {
	return &controllerv1.File{Kind: &controllerv1.File_Sha256{Sha256: sum}, Size: int64(size)}
}

func decodeList(encoded []byte) ([]*controllerv1.File, error) {
	files, err := bundle.Decode(encoded)
	if err != nil {
		return nil, err
	}
	return files, bundle.Check(files)
}

func (s *Store) readList(ctx context.Context, owner string, sum []byte) (encoded []byte, err error) {
	var blobs Blobs
	err = attempt(ctx, func(ctx context.Context) (err error) {
		blobs, err = s.BlobsOf(ctx, owner, []*controllerv1.File{contentNamed(sum, 0)})
		return err
	})
	blob, found := blobs[string(sum)]
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, fmt.Errorf("the list of the job's files: %w", ErrNotFound)
	case blob.Size > bundle.MaxMessage:
		return nil, fmt.Errorf("%w: it is over the limit of %d MiB", ErrBadList, bundle.MaxMessage>>20)
	}
	err = s.ReadBlob(ctx, blob, func(part []byte) error {
		encoded = append(encoded, part...)
		return nil
	})
	return encoded, err
}

// PutList stores a list of files as an owner's content, unless it has that, and gives the FileList that names it.
func (s *Store) PutList(ctx context.Context, owner string, files []*controllerv1.File) ([]byte, error) {
	encoded, err := bundle.Encode(files)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(encoded)
	if _, err := s.readList(ctx, owner, sum[:]); !errors.Is(err, ErrNotFound) {
		return sum[:], err
	}
	writer := s.NewBlobWriter(owner)
	if err := writer.Begin(ctx, sum[:], int64(len(encoded))); err != nil {
		return nil, err
	}
	for part := range slices.Chunk(encoded, bundle.PartSize) {
		if err := writer.Write(ctx, part); err != nil {
			return nil, err
		}
	}
	return sum[:], writer.Close(ctx)
}
