package store

import (
	"context"
	"crypto/sha256"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// contentKeyOf gives what a fetched file's blob is stored under: its SHA-256, or one of its description if that was put off.
func contentKeyOf(file *controllerv1.File) []byte {
	if !bundle.IsUnsummed(file) {
		return file.GetSha256()
	}
	key := sha256.Sum256(fmt.Appendf(nil, "unsummed %d %d %d %s", file.GetSize(), file.GetModified(), file.GetCrc32C(), file.GetPath()))
	return key[:]
}

// OfFetched finds the content of a file that Fetched has listed.
func (blobs Blobs) OfFetched(file *controllerv1.File) (Blob, bool) {
	blob, whole := blobs[string(contentKeyOf(file))]
	return blob, whole
}

// WithSum gives a fetched file with its SHA-256, for which it reads the blob if that was put off.
func (s *Store) WithSum(ctx context.Context, jobID string, file *controllerv1.File, b Blob) (*controllerv1.File, error) {
	if !bundle.IsUnsummed(file) {
		return file, nil
	}
	sum := sha256.New()
	err := s.ReadFetched(ctx, jobID, b, func(part []byte) error {
		sum.Write(part)
		return nil
	})
	if err != nil {
		return nil, err
	}
	summed := proto.CloneOf(file)
	summed.Kind = &controllerv1.File_Sha256{Sha256: sum.Sum(nil)}
	return summed, nil
}
