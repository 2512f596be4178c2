// Package filetree describes, compares and mirrors trees of files, for both ends of a transfer.
package filetree

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/delta"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/wire"
)

// MaxEntries bounds the files, directories and links of one tree.
const MaxEntries = 2_000_000

// Kind is what an entry is.
type Kind byte

// The kinds of entry.
const (
	File Kind = 'f'
	Dir  Kind = 'd'
	Link Kind = 'L'
	// Special is a FIFO, a socket or a device.
	Special Kind = 'S'

	// On the wire, these say more of the entry before them.
	attributeRecord Kind = 'x'
	partialRecord   Kind = 'p'
)

// Entry is one file, directory or link.
type Entry struct {
	Path     string // Relative to the destination; "." is the destination itself.
	Kind     Kind
	Perm     uint32
	UID, GID int
	Size     int64
	Modified int64  // Nanoseconds since the epoch.
	Target   string // Where a link points, the first name of a hard-linked file, or the type and number of a Special.
	Rules    string // A directory's own filter rules.

	// Partial marks a directory whose content is not listed whole, so that nothing is deleted from it.
	Partial    bool
	Attributes Attributes

	// Source is the index under which a file's content is sent.
	Source int
	// Digest is nil while the sender is still hashing. It then comes as source Source+1.
	Digest *Digest

	// Sample is set if the sender can send a delta of a file. Its index then comes as source Source-1.
	Sample delta.Sample
	// Old is the path at which the receiver has an older version of a file, if any.
	Old string
	// Missing, unless it is nil, is all that the receiver needs of a file. Its offsets count from Skip.
	Missing wire.Ranges

	// Skip is how many of a file's first bytes the receiver has. It comes from Options.Parts.
	Skip int64

	// Origin is where the sender reads a file, and Stamp its state there. Neither is sent.
	Origin string
	Stamp  Stamp
}

// Manifest lists a tree, each directory before what it holds.
type Manifest struct {
	Entries []*Entry
	// Users and Groups name the entries' ids, where ownership is to be kept.
	Users, Groups map[int]string
}

// Encode returns the manifest's wire form.
func (m *Manifest) Encode() []byte {
	data := make([]byte, 0, 80*len(m.Entries))
	number := func(n int64) { data = binary.AppendVarint(data, n) }
	text := func(s string) {
		number(int64(len(s)))
		data = append(data, s...)
	}
	for _, names := range []map[int]string{m.Users, m.Groups} {
		number(int64(len(names)))
		for _, id := range slices.Sorted(maps.Keys(names)) {
			number(int64(id))
			text(names[id])
		}
	}
	record := func(e *Entry) {
		for _, n := range []int64{int64(e.Kind), int64(e.Perm), int64(e.UID), int64(e.GID), e.Size, e.Modified, int64(e.Source)} {
			number(n)
		}
		digest := ""
		if e.Digest != nil {
			digest = string(e.Digest[:])
		}
		// A sample takes the place of a directory's rules, where an older agent ignores it.
		for _, s := range []string{e.Path, e.Target, cmp.Or(e.Rules, string(e.Sample)), digest} {
			text(s)
		}
	}
	for _, e := range m.Entries {
		record(e)
		if e.Partial {
			record(&Entry{Kind: partialRecord})
		}
		for _, name := range e.Attributes.names() {
			record(&Entry{Kind: attributeRecord, Path: name, Target: e.Attributes[name]})
		}
	}
	return data
}

var errDamaged = errors.New("the list of files is damaged")

type decoder struct {
	data    []byte
	damaged bool
}

func (d *decoder) number() int64 {
	n, width := binary.Varint(d.data)
	if width <= 0 {
		d.damaged = true
		return 0
	}
	d.data = d.data[width:]
	return n
}

func (d *decoder) text() string {
	size := d.number()
	if size < 0 || size > int64(len(d.data)) {
		d.damaged = true
		return ""
	}
	text := string(d.data[:size])
	d.data = d.data[size:]
	return text
}

func (d *decoder) names() map[int]string {
	names := map[int]string{}
	for count := d.number(); count > 0 && !d.damaged; count-- {
		id := int(d.number())
		names[id] = d.text()
	}
	return names
}

// Decode reads a manifest from a sender that need not be trusted: every entry is listed once,
// and lies in the destination or in a directory listed before it, so none is reached through a link.
func Decode(data []byte) (*Manifest, error) {
	m, err := decode(data)
	if err != nil {
		return nil, err
	}
	kinds := make(map[string]Kind, len(m.Entries))
	for _, e := range m.Entries {
		if !fits(e, kinds) {
			return nil, fmt.Errorf("the list of files names %q, which is not a new path inside the destination", e.Path)
		}
		kinds[e.Path] = e.Kind
	}
	return m, nil
}

// DecodeWanted reads some of the files that were listed for src, so that they can be sent as they were then.
func DecodeWanted(data []byte, src string) ([]*Entry, error) {
	m, err := decode(data)
	if err != nil {
		return nil, err
	}
	if RootName(src) != "." {
		src = safefile.Dir(src)
	}
	for _, e := range m.Entries {
		e.Origin, e.Stamp = Join(src, e.Path), Stamp{Size: e.Size, Modified: e.Modified}
	}
	return m.Entries, nil
}

func decode(data []byte) (*Manifest, error) {
	d := decoder{data: data}
	m := &Manifest{Users: d.names(), Groups: d.names()}
	for len(d.data) > 0 && !d.damaged {
		e := &Entry{
			Kind: Kind(d.number()), Perm: uint32(d.number()), UID: int(d.number()), GID: int(d.number()),
			Size: d.number(), Modified: d.number(), Source: int(d.number()),
			Path: d.text(), Target: d.text(), Rules: d.text(),
		}
		if e.Kind == File && e.Rules != "" {
			e.Sample = delta.Sample(e.Rules)
			e.Rules = ""
		}
		if digest := d.text(); len(digest) == DigestSize {
			e.Digest = (*Digest)([]byte(digest))
		}
		if len(m.Entries) > 0 && m.Entries[len(m.Entries)-1].takes(e) {
			continue
		}
		if d.damaged || e.Size < 0 || !slices.Contains([]Kind{File, Dir, Link, Special}, e.Kind) || len(m.Entries) == MaxEntries {
			return nil, errDamaged
		}
		m.Entries = append(m.Entries, e)
	}
	if d.damaged {
		return nil, errDamaged
	}
	return m, nil
}

// takes adds what a record says of the entry, and reports whether it was such a one.
func (e *Entry) takes(record *Entry) bool {
	switch record.Kind {
	case partialRecord:
		e.Partial = true
	case attributeRecord:
		if e.Attributes == nil {
			e.Attributes = Attributes{}
		}
		e.Attributes[record.Path] = record.Target
	default:
		return false
	}
	return true
}

func fits(e *Entry, listed map[string]Kind) bool {
	if e.Path == "." {
		return e.Kind == Dir && len(listed) == 0
	}
	parent := path.Dir(e.Path)
	return listed[e.Path] == 0 && e.Path == path.Clean(e.Path) && path.Base(e.Path) != ".." &&
		!strings.Contains(e.Path, "\x00") && (parent == "." || listed[parent] == Dir)
}
