package filetree

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// Links says what Scan makes of a symbolic link.
type Links int

// The ways to treat a link.
const (
	KeepLinks   Links = iota
	FollowLinks       // One that leads nowhere, or in a circle, stays a link.
	SkipLinks
)

// ScanOptions say what belongs to a tree.
type ScanOptions struct {
	Links Links
	// FollowDirLinks and FollowUnsafeLinks follow the links to directories, and those that lead out of the tree.
	FollowDirLinks, FollowUnsafeLinks bool
	// Devices lists devices, and Specials FIFOs and sockets.
	Devices, Specials bool
	// OneFilesystem leaves out what is below a mount.
	OneFilesystem bool
	// Shallow leaves out what directories hold, but for a root whose name is "." or whose path ends in a slash.
	Shallow bool
	// Filter, if set, leaves out what it and the directories' own rules exclude.
	Filter *Filter
	// Skipped, if set, is told of each FIFO, socket, device and link that is not listed. Otherwise they are errors.
	Skipped func(path string)
}

// RootName is the name that src takes in its destination: its own, or "." if only its content is meant.
func RootName(src string) string {
	if name := path.Base(src); !strings.HasSuffix(src, "/") && name != ".." {
		return name
	}
	return "."
}

// Scan lists root, under the given name, and all that it holds. It reads no file's content.
func Scan(root, name string, options ScanOptions) (*Manifest, error) {
	s := scanner{ScanOptions: options}
	if err := s.visit(root, name, options.Filter); err != nil {
		return nil, err
	}
	return &Manifest{Entries: s.entries}, nil
}

type scanner struct {
	ScanOptions
	entries   []*Entry
	ancestors []fs.FileInfo
}

func (s *scanner) visit(origin, name string, filter *Filter) error {
	info, err := os.Lstat(origin)
	if err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink != 0 && s.follows(origin, name) {
		target, err := os.Stat(origin)
		if err == nil && !slices.ContainsFunc(s.ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, target) }) {
			info = target
		}
	}
	if name != "." && filter.Excludes(name, info.IsDir()) {
		return nil
	}
	if len(s.entries) == MaxEntries {
		return fmt.Errorf("%s: a tree may hold at most %d entries; copy it in parts", origin, MaxEntries)
	}
	e := NewEntry(origin, name, info)
	switch {
	case e.Kind == File:
	case e.Kind == Dir:
		s.entries = append(s.entries, e)
		return s.descend(e, info, filter)
	case e.Kind == Link && s.Links != SkipLinks:
		if e.Target, err = os.Readlink(origin); err != nil {
			return err
		}
	case e.Kind == Special && (s.Devices && info.Mode()&fs.ModeDevice != 0 || s.Specials && info.Mode()&fs.ModeDevice == 0):
	case s.Skipped != nil:
		s.Skipped(name)
		return nil
	default:
		return fmt.Errorf("%s is not a file, a directory or a link, and can't be copied", origin)
	}
	s.entries = append(s.entries, e)
	return nil
}

func (s *scanner) follows(origin, name string) bool {
	if s.Links == FollowLinks {
		return true
	}
	if s.FollowUnsafeLinks {
		if target, err := os.Readlink(origin); err == nil && leadsOut(name, target) {
			return true
		}
	}
	if !s.FollowDirLinks {
		return false
	}
	info, err := os.Stat(origin)
	return err == nil && info.IsDir()
}

// leadsOut reports whether the link at name is what rsync calls unsafe.
func leadsOut(name, target string) bool {
	return path.IsAbs(target) || !filepath.IsLocal(path.Join(path.Dir(name), target))
}

// NewEntry describes the file at origin.
func NewEntry(origin, name string, info fs.FileInfo) *Entry {
	meta, stamp := safefile.MetaOf(info), StampOf(info)
	e := &Entry{Path: name, Perm: meta.Perm, UID: meta.UID, GID: meta.GID, Modified: stamp.Modified, Origin: origin, Stamp: stamp}
	switch info.Mode().Type() {
	case 0:
		e.Kind, e.Size = File, info.Size()
	case fs.ModeDir:
		e.Kind = Dir
	case fs.ModeSymlink:
		e.Kind = Link
	default:
		e.Kind = Special
		e.Target = specialTarget(info)
	}
	return e
}

func (o ScanOptions) opens(dir *Entry) bool {
	return !o.Shallow || dir.Path == "." || strings.HasSuffix(dir.Origin, "/")
}

func (s *scanner) descend(dir *Entry, info fs.FileInfo, filter *Filter) error {
	if !s.opens(dir) || s.OneFilesystem && dir.Stamp.Device != s.entries[0].Stamp.Device {
		return nil
	}
	children, err := os.ReadDir(dir.Origin)
	if err != nil {
		return err
	}
	if filter != nil {
		if dir.Rules, err = filter.ownRules(dir.Origin, children); err != nil {
			return err
		}
		if filter, err = filter.within(dir.Path, dir.Rules); err != nil {
			return err
		}
	}
	s.ancestors = append(s.ancestors, info)
	defer func() { s.ancestors = s.ancestors[:len(s.ancestors)-1] }()
	for _, child := range children {
		if err := s.visit(Join(dir.Origin, child.Name()), path.Join(dir.Path, child.Name()), filter); err != nil {
			return err
		}
	}
	return nil
}

// Join puts an entry's path below dir. Unlike filepath.Join it keeps "link/..", which only the kernel can resolve.
func Join(dir, name string) string {
	if name == "." {
		return dir
	}
	return strings.TrimRight(dir, "/") + "/" + name
}
