package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// A server keeps the content of each large file that a job fetched in FOLDER/JOB/BLOB, since the database would write it twice.
// The file is the blob's sealed parts, each after its length in four bytes.
const (
	fetchedFolder = "fetched-v1"
	// smallestApart is where a file of its own, with its sync, starts to pay.
	smallestApart = 256 << 10
	maxSealedPart = 128 << 20
)

var errDamaged = errors.New("a fetched file is damaged or gone")

// IsDamaged says whether an error comes of something stored that can no longer be read.
func IsDamaged(err error) bool { return errors.Is(err, errDamaged) || errors.Is(err, ErrOtherKey) }

func (s *Store) fetchedPath(jobID, blobID string) string {
	return filepath.Join(s.fetchedDir, jobID, blobID)
}

// stageApart has the writer's current blob go to a file.
func (w *BlobWriter) stageApart() (err error) {
	path := w.store.fetchedPath(w.owner, w.id)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if peers := w.store.peers; peers != nil {
		place := partPlace(w.id, holderPart)
		w.parts = append(w.parts, []any{w.id, holderPart, w.store.seal([]byte(strings.Join(peers.Addresses(), " ")), place)})
	}
	if w.apart, err = safefile.Stage(path); err != nil {
		return err
	}
	w.out = w.apart.Uncached()
	return w.apart.Reserve(w.whole)
}

func (w *BlobWriter) writeApart(part []byte) error {
	const lengthSize = 4
	size := lengthSize + len(part) + w.store.aead.Overhead()
	room := w.out.AvailableBuffer() // Sealing into it spares a copy.
	if cap(room) < size {
		w.sealed = slices.Grow(w.sealed[:0], size)
		room = w.sealed
	}
	room = binary.BigEndian.AppendUint32(room, uint32(size-lengthSize))
	_, err := w.out.Write(w.store.aead.Seal(room, nil, part, []byte(partPlace(w.id, w.number))))
	return err
}

// Discard lets go of a file that will not be finished.
func (w *BlobWriter) Discard() {
	if w.apart != nil {
		w.apart.Close()
		w.apart = nil
	}
}

func partPlace(blobID string, number int) string { return fmt.Sprint(blobID, "/", number) }

// eachSealedPart reads such a file. use may change a part, and must not keep it.
func eachSealedPart(file io.Reader, use func(number int, sealed []byte) error) error {
	var sealed []byte
	for number := 0; ; number++ {
		var length uint32
		if err := binary.Read(file, binary.BigEndian, &length); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || length > maxSealedPart {
			return errors.Join(errDamaged, err)
		}
		sealed = slices.Grow(sealed[:0], int(length))[:length]
		if _, err := io.ReadFull(file, sealed); err != nil {
			return errors.Join(errDamaged, err)
		}
		if err := use(number, sealed); err != nil {
			return err
		}
	}
}

// ReadFetched is ReadBlob for the content of a file that a job fetched. send must not keep a part.
func (s *Store) ReadFetched(ctx context.Context, jobID string, b Blob, send func([]byte) error) error {
	if s.fetchedDir == "" || b.Size < smallestApart {
		return s.ReadBlob(ctx, b, send)
	}
	name := jobID + "/" + b.id
	file, err := s.OpenFetched(name)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = s.openAtHolder(ctx, b.id, name)
	}
	if errors.Is(err, ErrNotFound) { // Earlier releases kept it in the database, and so does a move.
		err = s.ReadBlob(ctx, b, send)
		if errors.Is(err, ErrNotFound) {
			return errDamaged
		}
		return err
	} else if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	var plain []byte
	var unusable error
	left := b.Size
	err = eachSealedPart(file, func(number int, sealed []byte) error {
		plain, unusable = s.aead.Open(plain[:0], nil, sealed, []byte(partPlace(b.id, number)))
		if unusable != nil {
			return errDamaged
		}
		left -= int64(len(plain))
		unusable = send(plain)
		return unusable
	})
	if _, local := file.(*os.File); !local && unusable == nil && left > 0 {
		return fmt.Errorf("%w: the connection was cut", ErrHolderAway)
	}
	if err == nil && left != 0 {
		return errDamaged
	}
	return err
}

// OpenFetched opens the sealed file JOB/BLOB, if this server has it.
func (s *Store) OpenFetched(name string) (io.ReadCloser, error) {
	return os.OpenInRoot(s.fetchedDir, name)
}

func (s *Store) removeFetched(jobID string) error {
	if s.fetchedDir == "" {
		return nil
	}
	return os.RemoveAll(filepath.Join(s.fetchedDir, jobID))
}

// copyFetched puts the files into another store's database, which has their blobs' rows already.
func (s *Store) copyFetched(from, to session) error {
	paths, err := column[string](from, `SELECT owner || '/' || id FROM blobs WHERE size >= $1 AND owner IN (SELECT id FROM jobs)`, smallestApart)
	if err != nil {
		return err
	}
	for _, path := range paths {
		file, err := os.Open(filepath.Join(s.fetchedDir, path))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		err = eachSealedPart(file, func(number int, sealed []byte) error {
			return to.insert("blob_parts", [][]any{{filepath.Base(path), number, sealed}}, "DO NOTHING")
		})
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}
