package store

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func TestALargeFetchedFileIsKeptBesideTheDatabase(t *testing.T) {
	t.Parallel()
	ctx, key := t.Context(), make([]byte, KeySize)
	s, err := OpenSQLite(ctx, filepath.Join(t.TempDir(), "drover.db"), key)
	must(t, err)
	defer s.Close()
	claim := running(t, s, time.Minute)
	content := bytes.Repeat([]byte("plain text "), smallestApart/4)
	sum := sha256.Sum256(content)
	w := s.NewBlobWriter(claim.GetId())
	must(t, w.BeginFetched(ctx, 1, &controllerv1.File{Size: int64(len(content)), Kind: &controllerv1.File_Sha256{Sha256: sum[:]}}))
	for part := range slices.Chunk(content, 100_000) {
		must(t, w.Write(ctx, part))
	}
	must(t, w.Close(ctx))
	must(t, s.Abandon(ctx, claim, Outcome{State: Failed}))

	readsBack := func(t *testing.T, s *Store) {
		blobs, err := s.Blobs(ctx, claim.GetId())
		must(t, err)
		var got []byte
		must(t, s.ReadFetched(ctx, claim.GetId(), blobs[string(sum[:])], func(part []byte) error { got = append(got, part...); return nil }))
		if !bytes.Equal(got, content) {
			t.Errorf("%d bytes of %d came back", len(got), len(content))
		}
	}
	readsBack(t, s)
	parts, err := column[int](s.read(ctx), `SELECT number FROM blob_parts`)
	must(t, err)
	stored, err := os.ReadFile(s.fetchedPath(claim.GetId(), w.id))
	if err != nil || len(parts) > 0 || bytes.Contains(stored, []byte("plain text")) {
		t.Errorf("the database has %d parts, or the file is not encrypted: %v", len(parts), err)
	}
	t.Run("moved", func(t *testing.T) {
		to, err := OpenPostgres(ctx, Postgres{URL: testkit.NewPostgres(t).URL}, key)
		must(t, err)
		defer to.Close()
		_, err = s.CopyTo(ctx, to)
		must(t, err)
		readsBack(t, to)
	})
	must(t, s.Prune(ctx, -time.Hour))
	if left, err := os.ReadDir(s.fetchedDir); err != nil || len(left) > 0 {
		t.Errorf("after the job was deleted: %v, %v", left, err)
	}
}
