package archive

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/sys/selinux"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
)

// Unpacking puts an archive's members below a directory, and nowhere else. In check mode it only compares.
type Unpacking struct {
	Task   *sdk.Task
	Dest   string
	Format Format
	Options
	// Attrs are laid over each member's own owner and mode.
	Attrs *fileops.Attrs

	// Files names the members, and Changed those that differed.
	Files, Changed []string

	owners   *safefile.Owners
	batch    safefile.Batch
	root     string
	dirs     map[string]string // The real paths of those known to lie inside root.
	existed  map[string]bool   // The directories that were there before.
	staged   map[string]bool
	included map[string]bool
	// last is what must wait for the files: links, which nothing may be written through, and directories' modes.
	last    []*tar.Header
	buffers [2][]byte
}

// Run unpacks content.
func (u *Unpacking) Run(ctx context.Context, content *io.SectionReader) (err error) {
	if u.root, err = safefile.RealPath(u.Dest); err != nil {
		return err
	}
	u.owners, u.dirs, u.staged, u.included = fileops.Owners(u.Task), map[string]string{".": u.root}, map[string]bool{}, map[string]bool{}
	u.existed = map[string]bool{".": true}
	u.buffers = [2][]byte{make([]byte, 256<<10), make([]byte, 256<<10)}
	defer u.batch.Close()
	err = walk(ctx, u.Task, u.Format, content, func(member *tar.Header, content io.Reader) error {
		return errors.Join(ctx.Err(), u.take(ctx, member, content))
	})
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(u.Include, func(pattern string) bool { return !u.included[pattern] }); i >= 0 {
		return fmt.Errorf("%s: not found in the archive", u.Include[i])
	}
	if err := u.batch.Commit(); err != nil {
		return err
	}
	return u.finish(ctx)
}

// Listing is what tar prints as it unpacks.
func (u *Unpacking) Listing() string {
	if !u.verbose || u.Files == nil {
		return ""
	}
	return strings.Join(u.Files, "\n") + "\n"
}

// inside returns a member's path relative to the destination.
func inside(name string) (string, error) {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return "", fmt.Errorf("the member %q would lead out of dest", name)
	}
	return path.Clean(strings.TrimLeft(name, "/")), nil
}

func (u *Unpacking) take(ctx context.Context, member *tar.Header, content io.Reader) (err error) {
	wanted := len(u.Include) == 0
	for _, pattern := range u.Include {
		if u.includes(pattern, member.Name) {
			wanted, u.included[pattern] = true, true
		}
	}
	name := u.rename(member.Name)
	if !wanted || name == "" || u.excludes(member.Name, u.Format) {
		return nil
	}
	if u.Files = append(u.Files, name); len(u.Files) > filetree.MaxEntries {
		return fmt.Errorf("the archive has more than %d members", filetree.MaxEntries)
	}
	if member.Name, err = inside(name); err != nil {
		return err
	}
	if member.Typeflag == tar.TypeReg || member.Typeflag == tar.TypeGNUSparse {
		return u.file(ctx, member, content)
	}
	u.last = append(u.last, member)
	if member.Typeflag == tar.TypeDir {
		return u.enter(ctx, member.Name)
	}
	return u.enter(ctx, path.Dir(member.Name))
}

// enter makes a directory if it is missing, and makes sure that no link takes it out of the destination.
func (u *Unpacking) enter(ctx context.Context, dir string) error {
	if u.dirs[dir] != "" {
		return nil
	}
	if err := u.enter(ctx, path.Dir(dir)); err != nil {
		return err
	}
	found, err := fileops.Inspect(u.Task, u.place(dir), true)
	if err != nil {
		return err
	}
	if found.Path != u.place(dir) && !strings.HasPrefix(found.Path+"/", strings.TrimSuffix(u.root, "/")+"/") {
		return fmt.Errorf("%s is a link that leads out of dest, so nothing is unpacked through it", u.place(dir))
	}
	if err := found.Planted(); err != nil {
		return err
	}
	u.dirs[dir] = found.Path
	if found.IsDir() {
		u.existed[dir] = true
		return nil
	}
	return u.change(dir+"/", func() error {
		if found.Exists() {
			return fmt.Errorf("%s is in the way of a directory in the archive", found.Path)
		}
		if u.Format == Zip {
			return fileops.MakeDirs(ctx, found.Path, nil)
		}
		// tar heeds the umask even under a default ACL.
		if err := os.Mkdir(found.Path, os.FileMode(0o777&^safefile.Umask())); err != nil && !fileops.IsDir(found.Path) {
			return err
		}
		return fileops.LabelNew(found.Path, selinux.Dir)
	})
}

// place goes by the real path of a directory that has been entered, since a member may yet redirect a link to it.
func (u *Unpacking) place(name string) string {
	return filetree.Join(u.dirs[path.Dir(name)], path.Base(name))
}

func (u *Unpacking) change(name string, apply func() error) error {
	if len(u.Changed) == 0 || u.Changed[len(u.Changed)-1] != name {
		u.Changed = append(u.Changed, name)
	}
	if u.Task.CheckMode() {
		return nil
	}
	return apply()
}

// meta returns the permissions and ownership that a member gets, given those that it has.
func (u *Unpacking) meta(ctx context.Context, member *tar.Header, meta safefile.Meta) safefile.Meta {
	inherited := meta.Perm & unix.S_ISGID
	meta.Perm = uint32(member.Mode) & safefile.PermBits
	if !u.samePerms {
		meta.Perm &= 0o777 &^ safefile.Umask()
	}
	if member.Typeflag == tar.TypeDir && (!u.samePerms || u.Format == Zip) {
		meta.Perm |= inherited
	}
	if u.sameOwner && u.numericOwner {
		meta.UID = member.Uid
		meta.GID = member.Gid
	} else if u.sameOwner {
		var err error
		if meta.UID, err = u.owners.UserID(ctx, member.Uname); err != nil {
			meta.UID = member.Uid
		}
		if meta.GID, err = u.owners.GroupID(ctx, member.Gname); err != nil {
			meta.GID = member.Gid
		}
	}
	return u.Attrs.Meta(meta, member.Typeflag == tar.TypeDir)
}

func (u *Unpacking) keeps(member *tar.Header, found *fileops.File) bool {
	return found.Exists() && (u.keepOld || u.KeepNewer && found.Info.ModTime().Unix() > member.ModTime.Unix())
}

func (u *Unpacking) file(ctx context.Context, member *tar.Header, content io.Reader) error {
	if err := u.enter(ctx, path.Dir(member.Name)); err != nil {
		return err
	}
	if u.staged[member.Name] { // Of two members with one name, the later counts.
		if err := u.batch.Commit(); err != nil {
			return err
		}
	}
	found, err := fileops.Inspect(u.Task, u.place(member.Name), false)
	if err != nil || u.keeps(member, found) {
		return err
	}
	if found.IsRegular() && found.Info.Size() == member.Size {
		if old, _, err := safefile.OpenRegular(found.Path); err == nil {
			defer old.Close()
			if content, err = u.difference(old, content); err != nil {
				return damaged(err)
			} else if content == nil {
				return u.settle(ctx, member, found)
			}
		}
	}
	u.staged[member.Name] = true
	return u.change(member.Name, func() error {
		staged, err := safefile.Stage(found.Path)
		if err != nil {
			return err
		}
		if err := u.fill(ctx, staged, member, found, content); err != nil {
			staged.Close()
			return fmt.Errorf("unpack %s: %w", member.Name, err)
		}
		return u.batch.Add(staged)
	})
}

func (u *Unpacking) fill(ctx context.Context, staged *safefile.Staged, member *tar.Header, found *fileops.File, content io.Reader) error {
	var to io.Writer = staged
	if isSparse(member) {
		to = staged.Sparse()
	} else if err := staged.Reserve(member.Size); err != nil {
		return err
	}
	if _, err := filetree.Copy(to, content); err != nil {
		return err
	}
	label, err := fileops.NewLabel(found.Path, selinux.File)
	if err != nil {
		return err
	}
	if !u.touch {
		if err := staged.SetModified(member.ModTime); err != nil {
			return err
		}
	}
	return staged.SetMeta(nil, func(meta safefile.Meta) safefile.Meta {
		meta.Label = label
		return u.meta(ctx, member, meta)
	})
}

// difference returns nil if content is what old holds. Otherwise it returns all of content, whose start is then read from old.
func (u *Unpacking) difference(old *os.File, content io.Reader) (io.Reader, error) {
	for same := int64(0); ; {
		n, err := content.Read(u.buffers[0])
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		fresh, known := u.buffers[0][:n], u.buffers[1][:n]
		if _, short := io.ReadFull(old, known); short != nil || !bytes.Equal(fresh, known) {
			return io.MultiReader(io.NewSectionReader(old, 0, same), bytes.NewReader(fresh), content), nil
		}
		if same += int64(n); err != nil {
			return nil, nil
		}
	}
}

// settle gives a member that is there its owner, mode and, if it is a file, time.
func (u *Unpacking) settle(ctx context.Context, member *tar.Header, found *fileops.File) error {
	if !found.Exists() {
		return nil
	}
	now := safefile.MetaOf(found.Info)
	want := u.meta(ctx, member, now)
	if found.IsLink() {
		want.Perm = now.Perm
	}
	var err error
	if want != now {
		err = u.change(member.Name, func() error { return safefile.SetMeta(found.Path, want) })
	}
	if err == nil && !u.touch && found.IsRegular() && found.Info.ModTime().Unix() != member.ModTime.Unix() {
		err = u.change(member.Name, func() error { return safefile.SetTimes(found.Path, time.Time{}, member.ModTime) })
	}
	return err
}

func (u *Unpacking) finish(ctx context.Context) error {
	listed := map[string]*tar.Header{}
	for _, member := range u.last {
		if member.Typeflag == tar.TypeDir {
			listed[member.Name] = member
		} else if err := u.special(ctx, member); err != nil {
			return err
		}
	}
	tops := map[string]bool{}
	for _, name := range u.Files {
		if top, _, nested := strings.Cut(strings.TrimLeft(name, "/"), "/"); nested {
			tops[top] = true
		}
	}
	keepsExisting := u.keepDirs || u.keepOld || u.Format == Zip
	// Deepest first, since a directory's mode may close it.
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(u.dirs))) {
		found, err := fileops.Inspect(u.Task, u.dirs[dir], false)
		switch member := listed[dir]; {
		case err != nil:
		case member != nil && (!keepsExisting || !u.existed[dir]):
			err = u.settle(ctx, member, found)
		case member != nil || tops[dir]: // Of the directories that are no members, Ansible sets only those at the top.
			err = u.giveAttrs(ctx, dir, found)
		}
		if err != nil {
			return err
		}
	}
	return u.finishAttrs(ctx)
}

func (u *Unpacking) giveAttrs(ctx context.Context, name string, found *fileops.File) error {
	changes, err := found.AttrChanges(ctx, u.Attrs)
	if err != nil || changes == nil {
		return err
	}
	return u.change(name, func() error { return changes[0].Apply(ctx) })
}

// finishAttrs sets the flags and SELinux contexts, which go by name.
func (u *Unpacking) finishAttrs(ctx context.Context) error {
	if !u.Attrs.BeyondMeta() {
		return nil
	}
	for _, name := range u.Files {
		found, err := fileops.Inspect(u.Task, u.place(path.Clean(strings.TrimLeft(name, "/"))), false)
		if err == nil {
			err = u.giveAttrs(ctx, name, found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// special makes a link, FIFO or device.
func (u *Unpacking) special(ctx context.Context, member *tar.Header) error {
	if u.dirs[member.Name] != "" {
		return fmt.Errorf("the archive has %s both as a directory and as something else", member.Name)
	}
	found, err := fileops.Inspect(u.Task, u.place(member.Name), false)
	if err != nil || u.keeps(member, found) {
		return err
	}
	create, err := u.creation(member, found)
	if err == nil && create != nil {
		if err = u.change(member.Name, create); err == nil {
			found, err = fileops.Inspect(u.Task, found.Path, false)
		}
	}
	if err != nil || member.Typeflag == tar.TypeLink {
		return err
	}
	return u.settle(ctx, member, found)
}

// creation returns what makes the member, or nil if it is there.
func (u *Unpacking) creation(member *tar.Header, found *fileops.File) (func() error, error) {
	switch member.Typeflag {
	case tar.TypeSymlink:
		if target, _ := os.Readlink(found.Path); target == member.Linkname {
			return nil, nil
		}
		return func() error { return safefile.Symlink(member.Linkname, found.Path) }, nil
	case tar.TypeLink:
		other, err := inside(u.rename(member.Linkname))
		if err != nil || u.dirs[path.Dir(other)] == "" {
			return nil, errors.Join(err, fmt.Errorf("%s is a hard link to %s, which is not unpacked", member.Name, member.Linkname))
		}
		if info, err := os.Lstat(u.place(other)); err == nil && found.Exists() && os.SameFile(info, found.Info) {
			return nil, nil
		}
		return func() error { return safefile.Link(u.place(other), found.Path) }, nil
	}
	kind, known := map[byte]uint32{tar.TypeFifo: unix.S_IFIFO, tar.TypeChar: unix.S_IFCHR, tar.TypeBlock: unix.S_IFBLK}[member.Typeflag]
	if !known {
		return nil, fmt.Errorf("%s is of the kind %q, which is not supported", member.Name, member.Typeflag)
	}
	if found.Exists() && safefile.Stat(found.Info).Mode&unix.S_IFMT == kind {
		return nil, nil
	}
	return func() error {
		device := unix.Mkdev(uint32(member.Devmajor), uint32(member.Devminor))
		return os.NewSyscallError("make "+found.Path, unix.Mknod(found.Path, kind|0o600, int(device)))
	}, nil
}
