package actions

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/internal/delta"
	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
)

const (
	// maxInline is the most content that travels with a task unasked.
	maxInline = 128 << 10
	// maxSmall is the largest file that is hashed before its manifest is sent.
	maxSmall = 1 << 20
	// maxHeld is how much of the small files' content, and of the large ones' indexes, a run keeps in memory.
	maxHeld = 24 << 20
	// clockTick is the time within which a file can change again and keep its stamp.
	clockTick = 20 * time.Millisecond
)

// offering says how the files of a manifest are offered.
type offering struct {
	decrypt bool
	// hashSmall and hashAll put digests in the manifest. The others are worked out when
	// the host asks or, with hashAhead, while the host looks at what it has.
	hashSmall, hashAll, hashAhead bool
	// deltas offers the large files' samples and indexes.
	deltas bool
}

type (
	offerKey struct {
		offering
		state [sha256.Size]byte
	}
	heldKey struct{}
)

// offer returns the sources for a manifest: itself, then each file's content, with its index before it
// if it suits a delta, and its digest after it if that comes late.
// Hosts that find the files unchanged share the reading and hashing.
func (t *Task) offer(m *filetree.Manifest, how offering) ([]remote.Source, error) {
	build := func() ([]remote.Source, error) { return t.buildOffer(m, how) }
	state, settled := m.Encode(), time.Now().Add(-clockTick).UnixNano()
	for _, e := range m.Entries {
		if e.Kind == filetree.File && e.Stamp.Changed > settled {
			return build()
		}
		for _, n := range []uint64{e.Stamp.Device, e.Stamp.Inode, uint64(e.Stamp.Changed)} {
			state = binary.AppendUvarint(state, n)
		}
		state = append(state, e.Origin...)
	}
	return Once(t.Shared, offerKey{how, sha256.Sum256(state)}, build)
}

func (t *Task) buildOffer(m *filetree.Manifest, how offering) ([]remote.Source, error) {
	var total int64
	for _, e := range m.Entries {
		if err := withheld.Read(e.Origin); err != nil {
			return nil, err
		}
		total += e.Size
	}
	contents := make([][]byte, len(m.Entries))
	err := filetree.Spread(len(m.Entries), func(i int) (err error) {
		if e := m.Entries[i]; e.Kind == filetree.File {
			contents[i], err = t.load(e, how, total <= maxInline)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if how.deltas {
		var onDisk []*filetree.Entry
		for i, e := range m.Entries {
			if contents[i] == nil {
				onDisk = append(onDisk, e)
			}
		}
		filetree.OfferDeltas(onDisk)
	}
	sources := make([]remote.Source, 1, len(m.Entries)+2)
	var late []func() (*filetree.Digest, error)
	for i, e := range m.Entries {
		if e.Kind != filetree.File {
			continue
		}
		if e.Sample != nil {
			sources = append(sources, t.lateIndex(e))
		}
		e.Source = len(sources)
		if contents[i] != nil {
			sources = append(sources, inMemory(contents[i], total <= maxInline))
			continue
		}
		sources = append(sources, remote.Source{Size: e.Size, Open: func() (io.ReadSeekCloser, error) {
			file, _, err := safefile.OpenRegular(e.Origin)
			return file, err
		}})
		if e.Digest == nil {
			digest := sync.OnceValues(func() (*filetree.Digest, error) { return e.SumOrigin() })
			sources, late = append(sources, lateDigest(digest)), append(late, digest)
		}
	}
	if how.hashAhead && late != nil {
		go func() {
			for _, digest := range late {
				_, _ = digest() // Whoever needs it gets the error.
			}
		}()
	}
	sources[0] = inMemory(m.Encode(), true)
	return sources, nil
}

// load fills in the entry's digest if that is due, and returns its content if that is to stay in memory.
func (t *Task) load(e *filetree.Entry, how offering, inline bool) (content []byte, err error) {
	encrypted := false
	switch {
	case how.hashSmall && e.Size <= maxSmall:
		buffer := bytes.NewBuffer(make([]byte, 0, e.Size))
		e.Digest, err = e.SumOrigin(buffer)
		content = buffer.Bytes()
		encrypted = how.decrypt && vault.IsEncrypted(content)
	case how.hashAll:
		e.Digest, err = e.SumOrigin()
	case how.decrypt:
		encrypted, err = startsAsVault(e.Origin)
	}
	if err != nil {
		return nil, err
	}
	if encrypted {
		if content, err = t.Files.Bytes(e.Origin); err != nil {
			return nil, err
		}
		e.Size, e.Digest = int64(len(content)), filetree.SumBytes(content)
		return append([]byte{}, content...), nil
	}
	if content == nil || !inline && !t.mayHold(e.Size) {
		return nil, nil
	}
	return content, nil
}

// mayHold counts bytes against maxHeld.
func (s *Shared) mayHold(size int64) bool {
	held, _ := Once(s, heldKey{}, func() (*atomic.Int64, error) { return new(atomic.Int64), nil })
	return held.Add(size) <= maxHeld
}

// lateIndex works out a file's index when a host asks for it, and keeps it for the others if there is room.
func (s *Shared) lateIndex(e *filetree.Entry) remote.Source {
	size := delta.IndexSize(e.Size)
	kept := sync.OnceValue(func() bool { return s.mayHold(size) })
	once := sync.OnceValues(e.IndexOrigin)
	return remote.Source{Size: size, Open: func() (io.ReadSeekCloser, error) {
		get := e.IndexOrigin
		if kept() {
			get = once
		}
		index, err := get()
		return unclosed{bytes.NewReader(index)}, err
	}}
}

func startsAsVault(path string) (bool, error) {
	file, _, err := safefile.OpenRegular(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 64))
	return vault.IsEncrypted(head), err
}

// OfferBytes returns the sources for one file that exists only in memory.
func OfferBytes(name string, perm uint32, content []byte) []remote.Source {
	m := filetree.Manifest{Entries: []*filetree.Entry{
		{Path: name, Kind: filetree.File, Perm: perm, Size: int64(len(content)), Source: 1, Digest: filetree.SumBytes(content)},
	}}
	return []remote.Source{inMemory(m.Encode(), true), inMemory(content, len(content) <= maxInline)}
}

type unclosed struct{ io.ReadSeeker }

func (unclosed) Close() error { return nil }

func inMemory(content []byte, inline bool) remote.Source {
	const maxWithTask = 16 << 20 // Only the manifest of a huge tree comes to this.
	source := remote.Source{Size: int64(len(content)), Open: func() (io.ReadSeekCloser, error) {
		return unclosed{bytes.NewReader(content)}, nil
	}}
	if inline && len(content) <= maxWithTask {
		source.Inline = content
	}
	return source
}

func lateDigest(get func() (*filetree.Digest, error)) remote.Source {
	return remote.Source{Size: filetree.DigestSize, Open: func() (io.ReadSeekCloser, error) {
		digest, err := get()
		if err != nil {
			return nil, err
		}
		return unclosed{bytes.NewReader(digest[:])}, nil
	}}
}
