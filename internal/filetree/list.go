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
	m, err := o.scan(src, options)
	if err != nil {
		return nil, err
	}
	if !o.Recursive && !o.Dirs && o.isDir(src, m) {
		warn("skipping directory " + src + ", since neither recursive nor dirs is set")
		return &Manifest{}, nil
	}
	if o.PruneEmptyDirs {
		m.pruneEmptyDirs()
	}
	if o.HardLinks {
		m.markHardLinks()
	}
	if err := o.readAttributes(m); err != nil {
		return nil, err
	}
	if !o.NumericIDs {
		m.nameOwners(ctx, o)
	}
	return m, m.chmod(o.Chmod)
}

func (o *Options) scan(src string, options ScanOptions) (*Manifest, error) {
	if o.Relative {
		return o.scanRelative(src, options)
	}
	return Scan(src, RootName(src), options)
}

// isDir reports whether src itself is listed as a directory.
func (o *Options) isDir(src string, m *Manifest) bool {
	name := RootName(src)
	if o.Relative {
		name = entryPath(o.names(src)[0])
	}
	return slices.ContainsFunc(m.Entries, func(e *Entry) bool { return e.Path == name && e.Kind == Dir })
}

func (m *Manifest) nameOwners(ctx context.Context, o *Options) {
	m.Users, m.Groups = map[int]string{}, map[int]string{}
	namer := func(names map[int]string, find func(context.Context, int) string) func(int) int {
		return func(id int) int {
			if _, named := names[id]; !named {
				names[id] = find(ctx, id)
			}
			return id
		}
	}
	user, group := namer(m.Users, o.Owners.UserName), namer(m.Groups, o.Owners.GroupName)
	for _, e := range m.Entries {
		if o.Owner {
			user(e.UID)
		}
		if o.Group {
			group(e.GID)
		}
		e.Attributes.forReceiver(e.Perm, user, group)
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
