package filetree

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// Mirror is what it takes to make a destination match a manifest.
type Mirror struct {
	// Report has a line for each change, in the form of rsync --itemize-changes.
	Report []string

	options *Options
	makeDir string // The destination, if it is missing and no entry stands for it.
	steps   []*step
	extra   []string // Paths to delete.
	// base is the directory that the entries go into, as it was given. backupDir has no links.
	base, backupDir string
}

// step is one entry and what stands in its place.
type step struct {
	*Entry
	dest    string
	old     fs.FileInfo // Nil if there is nothing of the entry's kind.
	clear   bool        // What is there must go first.
	content bool        // The file, directory or link must be made anew.
	meta    bool        // Its permissions, ownership or time must be set.
	// first is the step of the file that this one is a hard link to, if any.
	first *step
	// linkTo is the path of a file that is linked in place of sending this one.
	linkTo string
	// inTheWay is what a directory that must go holds, innermost first.
	inTheWay []string
	// uid and gid are the entry's on this machine, or -1 to leave them.
	uid, gid int
	// attributes are the entry's on this machine.
	attributes                 Attributes
	otherACLs, otherAttributes bool
	// inPlace says that the new content is written over the old.
	inPlace bool
}

type planner struct {
	*Mirror
	users, groups func(id int) int
	// The ids in an ACL are mapped whoever may own a file.
	aclUsers, aclGroups func(id int) int

	root   string // The directory that the entries go into.
	listed map[string]bool
	dirs   map[string]*step // Nil for a directory that is passed over.
	files  map[string]*step // Only those that others may be hard links to.
}

// PlanMirror compares dest with the manifest. It changes nothing.
func PlanMirror(ctx context.Context, m *Manifest, dest string, options *Options) (*Mirror, error) {
	p := planner{Mirror: &Mirror{options: options}, listed: map[string]bool{}, dirs: map[string]*step{}, files: map[string]*step{}}
	if len(m.Entries) == 0 {
		return p.Mirror, nil
	}
	if err := p.mapOwners(ctx, m); err != nil {
		return nil, err
	}
	info, err := os.Stat(dest)
	isDir := err == nil && info.IsDir()
	renames := len(m.Entries) == 1 && m.Entries[0].Kind != Dir && !isDir && !strings.HasSuffix(dest, "/")
	switch {
	case err != nil && !safefile.Missing(err):
		return nil, err
	case renames && options.MakePath:
		p.makeDir = safefile.Dir(dest)
	case renames || isDir:
	case err == nil:
		return nil, fmt.Errorf("the destination %s is not a directory", dest)
	default:
		p.makeDir = dest
	}
	if renames && options.Copying {
		if dest, err = copyTarget(dest); err != nil {
			return nil, err
		}
	}
	p.base = dest
	if renames {
		p.base = safefile.Dir(dest)
	}
	if p.root, err = safefile.RealPath(p.base); err != nil {
		return nil, err
	}
	if err := p.findBackupDir(); err != nil {
		return nil, err
	}
	for _, e := range m.Entries {
		s := &step{Entry: e, dest: Join(dest, e.Path), uid: p.users(e.UID), gid: p.groups(e.GID)}
		if renames {
			s.dest = dest
		} else if e.Path == "." {
			s.dest = Join(dest, "") + "." // The destination itself may be a link to a directory.
		}
		if err := p.compare(s); err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return p.Mirror, p.findExtra()
}

func (p *planner) mapOwners(ctx context.Context, m *Manifest) (err error) {
	root := os.Geteuid() == 0
	groups, _ := os.Getgroups()
	mayGive := map[int]bool{os.Getegid(): true}
	for _, gid := range groups {
		mayGive[gid] = true
	}
	anyID := func(int) bool { return true }
	p.aclUsers, _ = idMap(ctx, true, "", m.Users, p.options.Owners.UserID, anyID) // Only a fixed name can fail.
	p.aclGroups, _ = idMap(ctx, true, "", m.Groups, p.options.Owners.GroupID, anyID)
	p.users, err = idMap(ctx, p.options.Owner, p.options.ChownUser, m.Users, p.options.Owners.UserID, func(int) bool { return root })
	if err != nil {
		return err
	}
	p.groups, err = idMap(ctx, p.options.Group, p.options.ChownGroup, m.Groups, p.options.Owners.GroupID, func(gid int) bool { return root || mayGive[gid] })
	return err
}

// idMap turns the sender's ids into this machine's: by name where that is known here, and to -1 where they can't be given.
func idMap(ctx context.Context, keep bool, fixed string, names map[int]string, find func(context.Context, string) (int, error), allowed func(int) bool) (func(int) int, error) {
	if fixed != "" {
		id, err := find(ctx, fixed)
		if !allowed(id) {
			id = -1
		}
		return func(int) int { return id }, err
	}
	known := map[int]int{}
	return func(theirs int) int {
		ours, seen := known[theirs]
		if !seen {
			ours = theirs
			if name := names[theirs]; name != "" && theirs != 0 {
				if id, err := find(ctx, name); err == nil {
					ours = id
				}
			}
			known[theirs] = ours
		}
		if !keep || !allowed(ours) {
			return -1
		}
		return ours
	}, nil
}

func (p *planner) compare(s *step) error {
	p.listed[s.Path] = true
	parent, hasParent := p.dirs[path.Dir(s.Path)]
	if s.Kind == Dir {
		p.dirs[s.Path] = nil
	}
	if hasParent && parent == nil || p.options.passesOver(s.Entry) {
		return nil
	}
	var found fs.FileInfo
	if !hasParent || parent.old != nil {
		var err error
		if found, err = p.look(s); err != nil {
			return err
		}
	}
	o := p.options
	if found == nil && o.Existing || found != nil && o.IgnoreExisting && s.Kind != Dir ||
		s.old != nil && o.Update && s.Kind == File && s.old.ModTime().Unix() > s.modified().Unix() {
		return nil
	}
	if s.Kind == Dir {
		p.dirs[s.Path] = s
	}
	if o.Copying && found != nil && s.old == nil && (s.Kind != File || found.Mode()&fs.ModeSymlink == 0) {
		return fmt.Errorf("%s exists, and is another kind of file than its source; move it away", s.dest)
	}
	s.clear = found != nil && s.old == nil && (found.IsDir() || s.Kind == Dir)
	if s.Kind == File && o.HardLinks {
		s.first = p.files[s.Target]
		if s.first == nil {
			p.files[s.Path] = s
		}
	}
	err := p.planAttributes(s)
	if err != nil {
		return err
	}
	if s.content, err = p.differs(s); err != nil {
		return err
	}
	if s.content && s.first != nil {
		s.linkTo = s.first.dest
	} else if s.content && s.Kind == File {
		s.linkTo = p.equalFile(s)
	}
	s.inPlace = o.InPlace && s.needsContent() && s.old != nil
	if s.needsContent() && s.old != nil && !s.inPlace { // A delta needs the old content to its end.
		s.Old = s.dest
	}
	p.itemize(s)
	p.steps = append(p.steps, s)
	return nil
}

// passesOver reports whether the receiver leaves an entry out. What is in its place is then not deleted.
func (o *Options) passesOver(e *Entry) bool {
	switch e.Kind {
	case File:
		return e.Size < o.MinSize || o.MaxSize != nil && e.Size > *o.MaxSize
	case Link:
		return o.SafeLinks && leadsOut(e.Path, e.Target)
	case Special:
		return !o.makes(e)
	default:
		return false
	}
}

func (p *planner) look(s *step) (fs.FileInfo, error) {
	found, err := os.Lstat(s.dest)
	if safefile.Missing(err) {
		return nil, nil //nolint:nilnil // Nothing is there.
	} else if err != nil {
		return nil, err
	}
	if p.options.KeepDirLinks && s.Kind == Dir && found.Mode()&fs.ModeSymlink != 0 {
		if target, err := os.Stat(s.dest); err == nil && target.IsDir() {
			found, s.dest = target, s.dest+"/."
		}
	}
	if NewEntry("", "", found).Kind == s.Kind {
		s.old = found
	}
	return found, nil
}

// equalFile returns a file below one of LinkDest that is all that s is to be, or "".
func (p *planner) equalFile(s *step) string {
	for _, dir := range p.options.LinkDest {
		if !path.IsAbs(dir) {
			dir = path.Join(p.root, dir)
		}
		other := &step{Entry: s.Entry, dest: Join(dir, s.Path), uid: s.uid, gid: s.gid}
		if _, err := p.look(other); err != nil || other.old == nil {
			continue
		}
		if p.planAttributes(other) != nil || other.otherACLs || other.otherAttributes {
			continue
		}
		meta := safefile.MetaOf(other.old)
		differs, _ := p.differs(other)
		if !differs && p.wanted(other, meta) == meta && (!p.keepsTime(other) || p.sameTime(other)) {
			return other.dest
		}
	}
	return ""
}

func (e *Entry) modified() time.Time { return time.Unix(0, e.Modified) }

func (p *planner) differs(s *step) (bool, error) {
	switch {
	case s.old == nil || s.Kind == File && s.old.Size() != s.Size:
		return true, nil
	case s.first != nil:
		return s.first.content || !os.SameFile(s.first.old, s.old), nil
	case s.Kind == Special:
		return specialTarget(s.old) != s.Target, nil
	case s.Kind == Link:
		target, err := os.Readlink(s.dest)
		return target != s.Target, err
	case s.Kind == Dir:
		return false, nil
	case p.options.Checksum:
		digest, err := SumFile(s.dest)
		return err != nil || s.Digest == nil || *digest != *s.Digest, nil
	default:
		return !p.options.SizeOnly && (p.options.IgnoreTimes || !p.sameTime(s)), nil
	}
}

// sameTime goes by whole seconds only where the destination seems to keep no more.
func (m *Mirror) sameTime(s *step) bool {
	old := s.old.ModTime()
	if window := m.options.ModifyWindow; window > 0 {
		apart := old.Unix() - s.modified().Unix()
		return max(apart, -apart) <= window
	}
	return old.Equal(s.modified()) || old.Nanosecond() == 0 && old.Unix() == s.modified().Unix()
}

func (m *Mirror) keepsTime(s *step) bool {
	return m.options.Times && (s.Kind != Dir || !m.options.OmitDirTimes) && (s.Kind != Link || !m.options.OmitLinkTimes)
}

// wanted returns the permissions and ownership that the entry gets, given those it has or would start with.
func (m *Mirror) wanted(s *step, meta safefile.Meta) safefile.Meta {
	switch {
	case s.Kind == Link:
	case m.options.Perms:
		meta.Perm = s.Perm & safefile.PermBits
	case s.old == nil:
		meta.Perm = s.Perm & 0o777 &^ safefile.Umask()
	}
	if s.uid >= 0 {
		meta.UID = s.uid
	}
	if s.gid >= 0 {
		meta.GID = s.gid
	}
	return meta
}

func (p *planner) itemize(s *step) {
	item := []byte{'.', byte(s.Kind), '.', '.', '.', '.', '.', '.', '.', '.', '.'}
	mark := func(index int, letter byte, differs bool) {
		if differs {
			item[index], s.meta = letter, true
		}
	}
	mark(0, 'c', s.content)
	mark(0, '>', s.content && s.Kind == File)
	mark(0, 'h', s.linkTo != "")
	if s.old == nil {
		copy(item[2:], "+++++++++")
	} else {
		old := safefile.MetaOf(s.old)
		want := p.wanted(s, old)
		mark(2, 'c', s.content && (s.Kind == Link || p.options.Checksum))
		mark(3, 's', s.Kind == File && s.old.Size() != s.Size)
		mark(4, 't', p.keepsTime(s) && !p.sameTime(s))
		mark(4, 'T', s.content && !p.keepsTime(s))
		mark(5, 'p', want.Perm != old.Perm)
		mark(6, 'o', want.UID != old.UID)
		mark(7, 'g', want.GID != old.GID)
		mark(9, 'a', s.otherACLs)
		mark(10, 'x', s.otherAttributes)
	}
	if s.meta {
		p.Report = append(p.Report, string(item)+" "+s.Path+map[Kind]string{Dir: "/", Link: " -> " + s.Target}[s.Kind])
	}
}

func (p *planner) findExtra() error {
	deletes := p.options.Delete || p.options.DeleteExcluded
	top, err := NewFilter(p.options.Rules)
	if err != nil {
		return err
	}
	if p.options.DeleteExcluded {
		top = nil
	}
	filters := map[string]*Filter{".": top}
	for _, s := range p.steps {
		outer := filters[path.Dir(s.Path)]
		switch {
		case s.Kind != Dir && s.clear:
			err = p.makeWay(s, outer, deletes || p.options.Force)
		case s.Kind != Dir || s.old == nil:
		case deletes && !s.Partial && (p.options.Recursive || p.options.Relative || s.Path == "."):
			filters[s.Path], _, err = p.sweep(s.dest, s.Path, s.Rules, outer)
		default:
			filters[s.Path], err = outer.within(s.Path, s.Rules)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeWay plans to empty the directory that stands where a file or link must go.
func (p *planner) makeWay(s *step, outer *Filter, allowed bool) error {
	known := len(p.extra)
	_, emptied, err := p.sweep(s.dest, s.Path, "", outer)
	s.inTheWay, p.extra = slices.Clone(p.extra[known:]), p.extra[:known]
	switch {
	case err != nil:
		return err
	case !emptied:
		return fmt.Errorf("the directory %s is in the way of a file, and holds excluded files or would hold backups; move it away", s.dest)
	case !allowed && len(s.inTheWay) > 0:
		return fmt.Errorf("the directory %s is in the way of a file, and is not empty; set delete to replace it", s.dest)
	}
	return nil
}

// sweep marks for deletion what dir holds that is neither listed nor excluded, and reports whether that is all.
func (p *planner) sweep(dir, name, rules string, outer *Filter) (filter *Filter, emptied bool, err error) {
	children, err := os.ReadDir(dir)
	if err == nil && rules == "" {
		rules, err = outer.ownRules(dir, children)
	}
	if err == nil {
		filter, err = outer.within(name, rules)
	}
	if err != nil {
		return nil, false, err
	}
	emptied = true
	for _, child := range children {
		childName, childPath := path.Join(name, child.Name()), Join(dir, child.Name())
		goes := !p.listed[childName] && !filter.Excludes(childName, child.IsDir())
		goes = goes && (p.options.DeleteExcluded || !p.options.isBackup(childName))
		leavesBackup := p.options.backsUpBeside() && !child.IsDir() && !p.options.isBackup(childName)
		if goes && child.IsDir() {
			if _, goes, err = p.sweep(childPath, childName, "", filter); err != nil {
				return nil, false, err
			}
			childName += "/"
		}
		if goes {
			p.extra = append(p.extra, childPath)
			p.Report = append(p.Report, "*deleting   "+childName)
		}
		emptied = emptied && goes && !leavesBackup
	}
	return filter, emptied, nil
}
