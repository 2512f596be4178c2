package store

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"hash"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/internal/sys/safefile"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	// uploadLife is how long content is kept after a job last used it.
	uploadLife = 7 * 24 * time.Hour
	// writeBudget is how many bytes of content share one transaction, and so one sync.
	writeBudget = 4 << 20
)

// ErrBadContent says that content does not match its size or hash.
var ErrBadContent = errors.New("the content does not match its size and SHA-256; did the file change while it was sent?")

// Retry calls step until it succeeds, or is not worth another try.
type Retry func(step func(context.Context) error) error

type retryKey struct{}

// WithRetry puts each step of ReadFiles and of a BlobWriter through retry, so that a transfer outlasts a database's restart.
func WithRetry(ctx context.Context, retry Retry) context.Context {
	return context.WithValue(ctx, retryKey{}, retry)
}

func attempt(ctx context.Context, step func(context.Context) error) error {
	if retry, ok := ctx.Value(retryKey{}).(Retry); ok {
		return retry(step)
	}
	return step(ctx)
}

// Blob is stored content.
type Blob struct {
	id   string
	Size int64
	used int64
}

// Blobs is an owner's content, by SHA-256 as a string of bytes.
type Blobs map[string]Blob

// Blobs lists all that an owner has.
func (s *Store) Blobs(ctx context.Context, owner string) (Blobs, error) {
	blobs := Blobs{}
	return blobs, blobs.add(s.read(ctx), `owner = $1 AND hash <> ''`, text(owner))
}

// BlobsOf lists what an owner has of these files, which for a busy caller is a small part of all.
func (s *Store) BlobsOf(ctx context.Context, owner string, files []*controllerv1.File) (Blobs, error) {
	var sums []string
	for _, file := range files {
		if file.GetSha256() != nil {
			sums = append(sums, hex.EncodeToString(file.GetSha256()))
		}
	}
	blobs := Blobs{}
	for some := range slices.Chunk(sums, filesAtOnce) {
		var p params
		where := `owner = ` + p.add(text(owner)) + ` AND hash IN ` + p.list(some)
		if err := blobs.add(s.read(ctx), where, p...); err != nil {
			return nil, err
		}
	}
	return blobs, nil
}

func (blobs Blobs) add(q session, where string, args ...any) error {
	return q.each(func(rows *sql.Rows) error {
		var b Blob
		var sum string
		if err := rows.Scan(&b.id, &sum, &b.Size, &b.used); err != nil {
			return err
		}
		raw, err := hex.DecodeString(sum)
		blobs[string(raw)] = b
		return err
	}, `SELECT id, hash, size, used FROM blobs WHERE `+where, args...)
}

// StoredBytes says how much content an owner has.
func (s *Store) StoredBytes(ctx context.Context, owner string) (n int64, err error) {
	err = s.read(ctx).one([]any{&n}, `SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM blobs WHERE owner = $1`, text(owner))
	return n, err
}

// Touch keeps content from being pruned. It writes at most once a day for each.
func (s *Store) Touch(ctx context.Context, blobs []Blob) error {
	var stale []string
	for _, b := range blobs {
		if time.Since(time.UnixMicro(b.used)) > 24*time.Hour {
			stale = append(stale, b.id)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	return s.write(ctx, func(q session) error {
		for _, id := range stale {
			if err := q.exec(`UPDATE blobs SET used = {now} WHERE id = $1`, id); err != nil {
				return err
			}
		}
		return nil
	})
}

// ReadBlob hands content to send, a part at a time. No connection is held while send runs.
func (s *Store) ReadBlob(ctx context.Context, b Blob, send func([]byte) error) error {
	for number, left := 0, b.Size; left > 0; number++ {
		var part []byte
		err := attempt(ctx, func(ctx context.Context) error {
			return s.read(ctx).one([]any{&part}, `SELECT data FROM blob_parts WHERE blob_id = $1 AND number = $2`, b.id, number)
		})
		if err == nil {
			part, err = s.unseal(part, partPlace(b.id, number))
		}
		if err == nil {
			err = send(part)
		}
		if err != nil {
			return err
		}
		left -= int64(len(part))
	}
	return nil
}

// BlobWriter stores files one after another. Each counts only once it is whole and its hash is right.
type BlobWriter struct {
	// PutOffSums leaves the SHA-256 of an unsummed file to WithSum. A client that is getting the file early won't ask for it.
	PutOffSums bool

	store *Store
	owner string
	// The rows that wait for the next commit, and about how many bytes they have.
	blobs, parts, files [][]any
	size                int

	id          string
	want        []byte
	sum         hash.Hash // Nil if it is put off.
	whole, left int64
	number      int
	apart       *safefile.Staged // Nil if the parts go to the database.
	out         *bufio.Writer    // To apart.
	sealed      []byte
	// unsummed is a fetched file that gets its sums here, and place its number among the job's.
	unsummed *controllerv1.File
	crc      hash.Hash32
	place    int
}

// NewBlobWriter stores content for an owner: a caller, or a job's id.
func (s *Store) NewBlobWriter(owner string) *BlobWriter {
	return &BlobWriter{store: s, owner: text(owner)}
}

// Begin starts the next file.
func (w *BlobWriter) Begin(ctx context.Context, sha []byte, size int64) error {
	if w.isInFile() || size < 0 {
		return ErrBadContent
	}
	w.id, w.want, w.sum, w.whole, w.left, w.number = rand.Text(), sha, sha256.New(), size, size, 0
	w.size += 1024
	return w.wrote(ctx)
}

// Write adds a part to the file.
func (w *BlobWriter) Write(ctx context.Context, part []byte) error {
	if len(part) == 0 {
		return nil
	}
	if w.left -= int64(len(part)); w.left < 0 {
		return ErrBadContent
	}
	if w.sum != nil {
		w.sum.Write(part)
	}
	if w.unsummed != nil {
		w.crc.Write(part)
	}
	if w.apart == nil {
		w.parts = append(w.parts, []any{w.id, w.number, w.store.seal(part, partPlace(w.id, w.number))})
		w.size += len(part)
	} else if err := w.writeApart(part); err != nil {
		return err
	}
	w.number++
	return w.wrote(ctx)
}

func (w *BlobWriter) isInFile() bool { return w.left != 0 }

func (w *BlobWriter) row(hash string) []any { return []any{w.id, w.owner, hash, w.whole, clock{}} }

func (w *BlobWriter) wrote(ctx context.Context) error {
	if !w.isInFile() {
		if err := w.settleSums(); err != nil {
			return err
		}
		if w.apart != nil {
			defer w.Discard()
			if err := w.out.Flush(); err != nil {
				return err
			}
			if err := w.apart.Commit(); err != nil {
				return err
			}
		}
		w.blobs = append(w.blobs, w.row(hex.EncodeToString(w.want)))
	}
	if w.size < writeBudget {
		return nil
	}
	return w.commit(ctx)
}

// Close stores what is left.
func (w *BlobWriter) Close(ctx context.Context) error {
	if w.isInFile() {
		return ErrBadContent
	}
	return w.commit(ctx)
}

func (w *BlobWriter) commit(ctx context.Context) error {
	blobs, parts, files := w.blobs, w.parts, w.files
	if w.isInFile() { // The parts of an unfinished file need its row, which has no hash yet.
		blobs = append(blobs, w.row(""))
	}
	if w.blobs, w.parts, w.files, w.size = nil, nil, nil, 0; len(blobs) == 0 {
		return nil
	}
	return attempt(ctx, func(ctx context.Context) error {
		return w.store.write(ctx, func(q session) error {
			return errors.Join(q.insert("blobs", blobs, "(id) DO UPDATE SET hash = excluded.hash"),
				q.insert("blob_parts", parts, "DO NOTHING"), q.insert("job_files", files, "DO NOTHING"))
		})
	})
}

// BeginFetched is Begin for a file that a job fetched. The writer's owner is the job's id.
func (w *BlobWriter) BeginFetched(ctx context.Context, number int, file *controllerv1.File) error {
	unsummed := bundle.IsUnsummed(file)
	if w.isInFile() || unsummed && file.GetSize() == 0 {
		return ErrBadContent
	}
	if !unsummed {
		if err := w.list(number, file); err != nil || file.GetSha256() == nil { // That is a link, a folder or a removal.
			return err
		}
	}
	if err := w.Begin(ctx, file.GetSha256(), file.GetSize()); err != nil {
		return err
	}
	if unsummed {
		w.unsummed = file
		w.place = number
		w.crc = bundle.NewCRC()
	}
	if unsummed && w.PutOffSums {
		w.sum = nil
	}
	if w.store.fetchedDir == "" || file.GetSize() < smallestApart {
		return nil
	}
	return w.stageApart()
}

// settleSums checks the file that has become whole, or lists it with its sums if it came without.
func (w *BlobWriter) settleSums() error {
	file := w.unsummed
	if file == nil {
		if !bytes.Equal(w.sum.Sum(nil), w.want) {
			return ErrBadContent
		}
		return nil
	}
	w.unsummed = nil
	file.Crc32C = new(w.crc.Sum32())
	if w.sum != nil {
		file.Kind = &controllerv1.File_Sha256{Sha256: w.sum.Sum(nil)}
	}
	w.want = contentKeyOf(file)
	return w.list(w.place, file)
}

func (w *BlobWriter) list(number int, file *controllerv1.File) error {
	encoded, err := proto.Marshal(file)
	w.files = append(w.files, []any{w.owner, number, encoded})
	w.size += len(encoded)
	return err
}

// Fetched lists the files that a job fetched, some of them unsummed. Their content is in the Blobs of the job's id.
func (s *Store) Fetched(ctx context.Context, jobID string) ([]*controllerv1.File, error) {
	encoded, err := column[[]byte](s.read(ctx), `SELECT file FROM job_files WHERE job_id = $1 ORDER BY number`, jobID)
	files := make([]*controllerv1.File, len(encoded))
	for i, data := range encoded {
		files[i] = &controllerv1.File{}
		err = errors.Join(err, proto.Unmarshal(data, files[i]))
	}
	return files, err
}
