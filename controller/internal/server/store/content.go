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
	// maxRecent bounds the memory of recentContent, which counts entryCost for each file besides its content.
	maxRecent, entryCost = 64 << 20, 256
)

// recentContent holds the small files that jobs have lately had, since the next job of a project has mostly the same.
type recentContent struct {
	mu    sync.Mutex
	files map[contentKey][]byte
	size  int
}

type contentKey struct{ owner, sum string }

func (r *recentContent) get(key contentKey) ([]byte, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	content, ok := r.files[key]
	return content, ok
}

func (r *recentContent) put(key contentKey, content []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.size += len(content) + entryCost; r.files == nil || r.size > maxRecent {
		r.files, r.size = map[contentKey][]byte{}, len(content)+entryCost
	}
	r.files[key] = content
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
	blobs Blobs // Listed at the first need.
}

func (r *contentReader) find(file *controllerv1.File) (Blob, error) {
	if r.blobs == nil {
		if err := attempt(r.ctx, func(ctx context.Context) (err error) { r.blobs, err = r.Blobs(ctx, r.owner); return err }); err != nil {
			return Blob{}, err
		}
	}
	blob, ok := r.blobs[string(file.GetSha256())]
	if !ok {
		return blob, fmt.Errorf("the content of %q is gone", file.GetPath())
	}
	return blob, nil
}

func (r *contentReader) large(file *controllerv1.File, send func([]byte) error) error {
	blob, err := r.find(file)
	if err != nil {
		return err
	}
	return r.ReadBlob(r.ctx, blob, send)
}

func (r *contentReader) small(files []*controllerv1.File, send func([]byte) error) error {
	contents, ids := make([][]byte, len(files)), make([]string, len(files))
	var missing []string
	for i, file := range files {
		var have bool
		if contents[i], have = r.recent.get(contentKey{r.owner, string(file.GetSha256())}); !have {
			blob, err := r.find(file)
			if err != nil {
				return err
			}
			ids[i], missing = blob.id, append(missing, blob.id)
		}
	}
	if len(missing) > 0 {
		read, err := r.together(missing)
		if err != nil {
			return err
		}
		for i, id := range ids {
			if id == "" {
				continue
			} else if contents[i] = read[id]; int64(len(contents[i])) != files[i].GetSize() {
				return fmt.Errorf("the content of %q is gone", files[i].GetPath())
			}
			r.recent.put(contentKey{r.owner, string(files[i].GetSha256())}, contents[i])
		}
	}
	return send(slices.Concat(contents...))
}

// together gives the content of blobs by their ids.
func (r *contentReader) together(ids []string) (map[string][]byte, error) {
	var p params
	query, content := `SELECT blob_id, number, data FROM blob_parts WHERE blob_id IN `+p.list(ids)+` ORDER BY blob_id, number`, map[string][]byte{}
	add := func(rows *sql.Rows) error {
		var id string
		var number int
		var sealed sql.RawBytes
		if err := rows.Scan(&id, &number, &sealed); err != nil {
			return err
		}
		part, err := r.unseal(sealed, fmt.Sprint(id, "/", number))
		content[id] = append(content[id], part...)
		return err
	}
	return content, attempt(r.ctx, func(ctx context.Context) error { clear(content); return r.read(ctx).each(add, query, p...) })
}
