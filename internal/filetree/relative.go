package filetree

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// splitRelative parts src into where its name in the destination starts, and that name, as rsync -R does.
func splitRelative(src string) (anchor, name string) {
	if anchor, name, marked := strings.Cut(src, "/./"); marked {
		return anchor + "/", name
	}
	if path.IsAbs(src) {
		return "/", src
	}
	return "./", src
}

// Anchor returns the source that DecodeWanted needs for the files that List has given for src.
func (o *Options) Anchor(src string) string {
	if o.FromList {
		return Join(src, "")
	}
	if o.Relative {
		src, _ = splitRelative(src)
	}
	return src
}

// names returns what is sent of src under Relative. One that ends in a slash stands for a directory's content too.
func (o *Options) names(src string) []string {
	if o.FromList {
		return strings.FieldsFunc(string(o.Names), func(r rune) bool { return r == 0 })
	}
	_, name := splitRelative(src)
	return []string{name}
}

func (o *Options) cleanNames() error {
	names := listed(o.Names)
	if o.nulSeparated {
		names = o.names("")
	}
	if i := slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "/./") }); i >= 0 {
		return fmt.Errorf("the /./ in %q of --files-from %w; synchronize that directory by itself", names[i], ErrUnsupported)
	}
	o.Names = []byte(strings.Join(names, "\x00"))
	return nil
}

func entryPath(name string) string { return path.Clean("./" + name) }

// Asked returns a test of whether a sender may list a path for src under Relative:
// it is one of the names, or above or below one.
func (o *Options) Asked(src string) func(path string) bool {
	named, above := map[string]bool{}, map[string]bool{}
	for _, name := range o.names(src) {
		if !o.FromList && (strings.Contains(name, "$") || strings.HasPrefix(name, "~")) {
			name = "." // Only the sender knows what that stands for.
		}
		name = entryPath(name)
		named[name] = true
		for ; name != "."; name = path.Dir(name) {
			above[path.Dir(name)] = true
		}
	}
	return func(name string) bool {
		below := name
		for !named[below] && below != "." {
			below = path.Dir(below)
		}
		return named[below] || above[name]
	}
}

// scanRelative lists each name under its whole path, with the directories that lead to it.
func (o *Options) scanRelative(src string, options ScanOptions) (*Manifest, error) {
	anchor, byPath := o.Anchor(src), map[string]*Entry{}
	for _, name := range o.names(src) {
		if slices.Contains(strings.Split(name, "/"), "..") {
			return nil, fmt.Errorf("%s has .. in it, which --relative can't make in the destination; put /./ after it", name)
		}
		origin := Join(anchor, entryPath(name))
		if strings.HasSuffix(name, "/") || strings.HasSuffix(name, "/.") {
			origin = Join(origin, "")
		}
		found, err := Scan(origin, entryPath(name), options)
		if err != nil {
			return nil, err
		}
		for _, e := range found.Entries {
			e.Partial = e.Kind == Dir && !options.opens(e)
			if known := byPath[e.Path]; known == nil || known.Partial && e.Kind == Dir {
				byPath[e.Path] = e
			}
		}
		if err := addParents(byPath, anchor, entryPath(name)); err != nil {
			return nil, err
		}
		if len(byPath) > MaxEntries {
			return nil, fmt.Errorf("%s: a tree may hold at most %d entries; copy it in parts", src, MaxEntries)
		}
	}
	m := &Manifest{}
	for _, e := range byPath {
		m.Entries = append(m.Entries, e)
	}
	slices.SortFunc(m.Entries, func(a, b *Entry) int { return strings.Compare(sortKey(a), sortKey(b)) })
	return m, nil
}

// sortKey puts each directory before what it holds.
func sortKey(e *Entry) string {
	if e.Path == "." {
		return ""
	}
	return e.Path
}

// addParents lists what leads to name as directories, even where that is a link.
func addParents(byPath map[string]*Entry, anchor, name string) error {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if known := byPath[dir]; known != nil && known.Kind == Dir {
			return nil
		}
		info, err := os.Stat(Join(anchor, dir))
		if err != nil {
			return err
		}
		byPath[dir] = NewEntry(Join(anchor, dir), dir, info)
		byPath[dir].Partial = true
	}
	return nil
}
