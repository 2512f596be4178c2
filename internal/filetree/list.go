package filetree

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// List scans src as the sender of a mirror. It warns of each file that it can't send.
func (o *Options) List(ctx context.Context, src string, warn func(text string)) (*Manifest, error) {
	filter, err := NewFilter(o.Rules)
	if err != nil {
		return nil, err
	}
	skipped := func(name string) { warn("skipping non-regular file " + name) }
	options := ScanOptions{
		Links: SkipLinks, Shallow: !o.Recursive, Filter: filter, Skipped: skipped,
		Devices: o.Devices, Specials: o.Specials, OneFilesystem: o.OneFilesystem,
		FollowDirLinks: o.CopyDirLinks, FollowUnsafeLinks: o.CopyUnsafeLinks,
	}
	if o.CopyLinks {
		options.Links = FollowLinks
	} else if o.Links {
		options.Links = KeepLinks
	}
	m, err := Scan(src, RootName(src), options)
	if err != nil {
		return nil, err
	}
	if len(m.Entries) > 0 && m.Entries[0].Kind == Dir && !o.Recursive && !o.Dirs {
		warn("skipping directory " + src + ", since neither recursive nor dirs is set")
		return &Manifest{}, nil
	}
	if o.PruneEmptyDirs {
		m.pruneEmptyDirs()
	}
	if o.HardLinks {
		m.markHardLinks()
	}
	if !o.NumericIDs {
		m.nameOwners(ctx, o)
	}
	return m, m.chmod(o.Chmod)
}

func (m *Manifest) nameOwners(ctx context.Context, o *Options) {
	m.Users, m.Groups = map[int]string{}, map[int]string{}
	for _, e := range m.Entries {
		if _, named := m.Users[e.UID]; o.Owner && !named {
			m.Users[e.UID] = o.Owners.UserName(ctx, e.UID)
		}
		if _, named := m.Groups[e.GID]; o.Group && !named {
			m.Groups[e.GID] = o.Owners.GroupName(ctx, e.GID)
		}
	}
}

func (m *Manifest) chmod(modes string) error {
	for text := range strings.FieldsFuncSeq(modes, func(r rune) bool { return r == ',' }) {
		text, dirsOnly := strings.CutPrefix(text, "D")
		text, filesOnly := strings.CutPrefix(text, "F")
		mode, err := safefile.ParseMode(text)
		if err != nil {
			return fmt.Errorf("--chmod: %w", err)
		}
		for _, e := range m.Entries {
			if e.Kind == Dir && !filesOnly || (e.Kind == File || e.Kind == Special) && !dirsOnly {
				e.Perm = mode.Apply(e.Perm, e.Kind == Dir)
			}
		}
	}
	return nil
}

// pruneEmptyDirs drops the directories that hold nothing but directories.
func (m *Manifest) pruneEmptyDirs() {
	filled := map[string]bool{".": true}
	for _, e := range m.Entries {
		for dir := path.Dir(e.Path); e.Kind != Dir && !filled[dir]; dir = path.Dir(dir) {
			filled[dir] = true
		}
	}
	m.Entries = slices.DeleteFunc(m.Entries, func(e *Entry) bool { return e.Kind == Dir && !filled[e.Path] })
}

// markHardLinks gives each further name of a file the first as its Target.
func (m *Manifest) markHardLinks() {
	first := map[[2]uint64]string{}
	for _, e := range m.Entries {
		if e.Kind != File {
			continue
		}
		id := [2]uint64{e.Stamp.Device, e.Stamp.Inode}
		e.Target = first[id]
		if e.Target == "" {
			first[id] = e.Path
		}
	}
}
