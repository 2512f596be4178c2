// Package overlay lets jobs share unpacked files. A server that is root keeps each recent bundle as a tree in memory, and
// lays a folder of each job's own over it. A tree has no path and is never swapped out, so it ends with the server.
package overlay

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// The folders in a job's own that its copy is made of.
const (
	// treeDir shows the tree, to be read only. In it, SentDir has the files, and ListFile is what bundle.Encode gives for them.
	treeDir  = "tree"
	SentDir  = treeDir + "/" + filesName
	ListFile = treeDir + "/" + listName
	// WrittenDir has each path that the job has changed, and the folders above it.
	WrittenDir = "written"
)

const (
	filesName, listName = "files", "list"
	// life is how long a tree is kept after its last job.
	life = time.Hour
	// fewestFiles is about where mounting costs less than unpacking.
	fewestFiles = 100
	// pageSize and entryCost are about what the kernel rounds a file up to, and what it needs to list one.
	pageSize, entryCost = 4 << 10, 1 << 10
)

// ErrMount says that the kernel, a container or the file system of the job's folder does not allow sharing.
var ErrMount = errors.New("jobs can't share unpacked files")

// Key keeps one caller's trees from another's.
type Key struct {
	Owner string
	Files [sha256.Size]byte
}

// Cache is safe for concurrent use.
type Cache struct {
	// Limit is the most memory that all trees may take, in bytes.
	Limit uint64

	mu    sync.Mutex
	trees map[Key]*Tree
	size  uint64
	// failed is when mounting last failed. For a while after that, no tree is made in vain.
	failed time.Time
}

// Tree is an unpacked bundle, which nothing changes.
type Tree struct {
	cache *Cache
	key   Key
	size  uint64

	once sync.Once
	err  error
	// namespace is the only one in which root is mounted.
	namespace, root *os.File

	// The cache's lock guards these.
	users    int
	released time.Time
}

// Take gives the tree for files, which unpack writes into an empty folder if there is none yet. The caller must Release it.
// It gives nil if the files are too few to gain from that, or if there is no room for them.
func (c *Cache) Take(key Key, files []*controllerv1.File, unpack func(dir string) error) (*Tree, error) {
	if len(files) < fewestFiles {
		return nil, nil
	}
	t := c.reserve(key, sizeOf(files))
	if t == nil {
		return nil, nil
	}
	t.once.Do(func() { t.err = t.fill(func(root string) error { return populate(root, files, unpack) }) })
	if t.err != nil {
		c.noteFailure(t.err)
		t.Release()
		return nil, t.err
	}
	return t, nil
}

func populate(root string, files []*controllerv1.File, unpack func(dir string) error) error {
	list, err := bundle.Encode(files)
	if err != nil {
		return err
	}
	if err := cmp.Or(os.WriteFile(root+"/"+listName, list, 0o400), os.Mkdir(root+"/"+filesName, 0o700)); err != nil {
		return err
	}
	return unpack(root + "/" + filesName)
}

func sizeOf(files []*controllerv1.File) (size uint64) {
	for _, file := range files {
		content := max(uint64(file.GetSize()), uint64(len(file.GetContent())), 1)
		size += (content+pageSize-1)/pageSize*pageSize + entryCost + uint64(len(file.GetContent())) // The list holds that too.
	}
	return size
}

func (c *Cache) reserve(key Key, size uint64) *Tree {
	c.mu.Lock()
	defer c.mu.Unlock()
	if size > c.Limit || time.Since(c.failed) < life {
		return nil
	}
	if t := c.trees[key]; t != nil {
		t.users++
		return t
	}
	for c.size+size > c.Limit {
		oldest := c.oldestIdle()
		if oldest == nil {
			return nil
		}
		c.drop(oldest)
	}
	if c.trees == nil {
		c.trees = map[Key]*Tree{}
	}
	c.trees[key] = &Tree{cache: c, key: key, size: size, users: 1}
	c.size += size
	return c.trees[key]
}

func (c *Cache) oldestIdle() (oldest *Tree) {
	for _, t := range c.trees {
		if t.users == 0 && (oldest == nil || t.released.Before(oldest.released)) {
			oldest = t
		}
	}
	return oldest
}

func (c *Cache) drop(t *Tree) {
	delete(c.trees, t.key)
	c.size -= t.size
	go func() { // The kernel frees each file before the last Close returns.
		_ = t.root.Close()
		_ = t.namespace.Close()
	}()
}

func (c *Cache) noteFailure(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, ErrMount) {
		c.failed = time.Now()
	}
}

// Expire drops the trees that no job has used for an hour before now.
func (c *Cache) Expire(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.trees {
		if t.users == 0 && now.Sub(t.released) > life {
			c.drop(t)
		}
	}
}

// Release says that a job is done with the tree.
func (t *Tree) Release() {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	t.users--
	t.released = time.Now()
	if t.users == 0 && t.err != nil {
		t.cache.drop(t)
	}
}
