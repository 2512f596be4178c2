package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	// filesAtOnce and bytesAtOnce bound the small files that share a query and a message.
	filesAtOnce, bytesAtOnce = 256, 256 << 10
	// maxRecent bounds the memory of each kind of recentContent, which counts entryCost for each file besides its content.
	maxRecent, entryCost = 64 << 20, 256
)

// recentContent holds the small files and the lists that jobs have lately had, since the next job of a project has mostly the same.
type recentContent struct {
	files recent[[]byte]
	lists recent[*List]
}

type contentKey struct{ owner, sum string }

// recent forgets all when it is full.
type recent[T any] struct {
	mu     sync.Mutex
	values map[contentKey]T
	size   int
}

func (r *recent[T]) get(key contentKey) (T, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, ok := r.values[key]
	return value, ok
}

func (r *recent[T]) put(key contentKey, value T, size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.size += size + entryCost
	if r.values == nil || r.size > maxRecent {
		r.values = map[contentKey]T{}
		r.size = size + entryCost
	}
	r.values[key] = value
}

// ReadFiles hands send the content of each of an owner's files that has a SHA-256, one after another.
func (s *Store) ReadFiles(ctx context.Context, owner string, files []*controllerv1.File, send func([]byte) error) (err error) {
	r := contentReader{Store: s, ctx: ctx, owner: owner}
	files = slices.DeleteFunc(slices.Clone(files), func(file *controllerv1.File) bool { return file.GetSha256() == nil || file.GetSize() == 0 })
	for len(files) > 0 && err == nil {
		n := 0
		for size := int64(0); n < min(len(files), filesAtOnce) && size+files[n].GetSize() <= bytesAtOnce; n++ {
			size += files[n].GetSize()
		}
		if n > 0 {
			err = r.small(files[:n], send)
		} else {
			err = r.large(files[0], send)
		}
		files = files[max(n, 1):]
	}
	return err
}

type contentReader struct {
	*Store
	ctx   context.Context
	owner string
}

// find gives the blob of each file.
func (r *contentReader) find(files ...*controllerv1.File) ([]Blob, error) {
	var blobs Blobs
	if err := attempt(r.ctx, func(ctx context.Context) (err error) { blobs, err = r.BlobsOf(ctx, r.owner, files); return err }); err != nil {
		return nil, err
	}
	found := make([]Blob, len(files))
	for i, file := range files {
		var ok bool
		if found[i], ok = blobs[string(file.GetSha256())]; !ok {
			return nil, gone(file)
		}
	}
	return found, nil
}

func gone(file *controllerv1.File) error {
	return fmt.Errorf("the content of %q is gone", file.GetPath())
}

func (r *contentReader) large(file *controllerv1.File, send func([]byte) error) error {
	blobs, err := r.find(file)
	if err != nil {
		return err
	}
	return r.ReadBlob(r.ctx, blobs[0], send)
}

func (r *contentReader) small(files []*controllerv1.File, send func([]byte) error) error {
	contents := make([][]byte, len(files))
	var missing []*controllerv1.File
	var places []int
	for i, file := range files {
		var have bool
		if contents[i], have = r.recent.files.get(contentKey{r.owner, string(file.GetSha256())}); !have {
			missing, places = append(missing, file), append(places, i)
		}
	}
	if len(missing) > 0 {
		blobs, err := r.find(missing...)
		if err != nil {
			return err
		}
		read, err := r.together(blobs)
		if err != nil {
			return err
		}
		for i, file := range missing {
			content := read[blobs[i].id]
			if int64(len(content)) != file.GetSize() {
				return gone(file)
			}
			contents[places[i]] = content
			r.recent.files.put(contentKey{r.owner, string(file.GetSha256())}, content, len(content))
		}
	}
	return send(slices.Concat(contents...))
}

// together gives the content of blobs by their ids.
func (r *contentReader) together(blobs []Blob) (map[string][]byte, error) {
	ids := make([]string, len(blobs))
	for i, blob := range blobs {
		ids[i] = blob.id
	}
	var p params
	query, content := `SELECT blob_id, number, data FROM blob_parts WHERE blob_id IN `+p.list(ids)+` ORDER BY blob_id, number`, map[string][]byte{}
	add := func(rows *sql.Rows) error {
		var id string
		var number int
		var sealed sql.RawBytes
		if err := rows.Scan(&id, &number, &sealed); err != nil {
			return err
		}
		part, err := r.unseal(sealed, partPlace(id, number))
		content[id] = append(content[id], part...)
		return err
	}
	return content, attempt(r.ctx, func(ctx context.Context) error { clear(content); return r.read(ctx).each(add, query, p...) })
}
