package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

// maxTreeDiff is how much new content the diffs of one task show.
const maxTreeDiff = 8 << 20

// copier puts the entries of a manifest in place, and asks its origin only for the files that differ.
type copier struct {
	spec.Copy
	task   *sdk.Task
	origin origin

	attrs, dirAttrs *fileops.Attrs
	// ownPerms says that new files and directories take the mode of their source.
	ownPerms bool
	// assembled says that the content is assemble's, which has no mode of its own.
	assembled bool
	// top is the directory that takes mode when a tree is copied on the host.
	top     string
	files   []*placed
	changes []sdk.Change
}

// placed is a file of the manifest and what stands in its place.
type placed struct {
	*filetree.Entry
	dest  *fileops.File
	old   *filetree.Digest // Nil if the content is known to differ without it.
	kept  bool             // It exists and force is off.
	stale bool
}

func newCopier(ctx context.Context, t *sdk.Task, a spec.Copy, from origin) (*copier, error) {
	if a.Dest == "" {
		return nil, errors.New("dest is required")
	}
	c := &copier{Copy: a, task: t, origin: from}
	forFiles, forDirs := a.FileAttrs, a.FileAttrs
	if forDirs.Mode, forDirs.Attributes = a.DirectoryMode, ""; a.Mode == spec.PreserveMode {
		forFiles.Mode = ""
	}
	var err error
	if c.attrs, err = fileops.Resolve(ctx, t, forFiles); err != nil {
		return nil, err
	}
	if !strings.HasSuffix(string(a.Dest), "/") && a.Content != nil {
		return c, nil // No directory will be made.
	}
	c.dirAttrs, err = fileops.Resolve(ctx, t, forDirs)
	return c, err
}

func (c *copier) run(ctx context.Context, entries []*filetree.Entry) (sdk.Result, error) {
	tree := len(entries) != 1 || entries[0].Kind != filetree.File
	top := c.attrs
	var err error
	if c.ownPerms = tree && c.RemoteSrc; c.ownPerms {
		// Ansible gives mode to the top directory alone, and leaves what it copies on the host its own.
		given := c.FileAttrs
		given.Mode = ""
		if c.attrs, err = fileops.Resolve(ctx, c.task, given); err != nil {
			return sdk.Result{}, err
		}
	}
	if tree {
		err = c.planTree(ctx, entries)
	} else {
		err = c.planFile(entries[0])
	}
	if err == nil {
		err = c.compare(ctx)
	}
	var batch fileops.Batch
	defer batch.Close()
	if err == nil {
		err = c.planWrites(ctx, &batch)
	}
	if err == nil && c.ownPerms {
		err = c.planLocalModes(ctx, entries, top)
	}
	if err != nil {
		return sdk.Result{}, err
	}
	result, err := c.task.CarryOut(ctx, sdk.Plan{Changes: c.changes})
	if err == nil {
		result.Values = c.report(ctx, tree)
	} else if len(c.files) == 1 && c.files[0].Digest != nil {
		result.Values.Set("checksum", c.files[0].Digest.Checksum())
	}
	return result, err
}

func (c *copier) change(apply func(ctx context.Context) error) {
	c.changes = append(c.changes, sdk.Change{Apply: apply})
}

func (c *copier) makeDirs(dir string, attrs *fileops.Attrs) {
	c.change(func(ctx context.Context) error {
		var above []string
		for parent := parentOf(dir); parent != "." && !fileops.Exists(parent); parent = parentOf(parent) {
			above = append(above, parent)
		}
		// Those above take their mode last, since it may keep them from passing on a group.
		err := fileops.MakeDirs(ctx, parentOf(dir), nil)
		if err == nil {
			err = fileops.MakeDirs(ctx, dir, attrs)
		}
		for _, parent := range above {
			if err == nil {
				err = c.dirAttrs.Set(ctx, parent)
			}
		}
		return err
	})
}

func parentOf(dir string) string { return safefile.Dir(strings.TrimRight(dir, "/")) }

func (c *copier) planFile(e *filetree.Entry) error {
	dest := string(c.Dest)
	switch {
	case fileops.IsDir(dest):
		dest = filetree.Join(dest, e.Path)
	case strings.HasSuffix(dest, "/"):
		c.makeDirs(dest, c.dirAttrs)
		dest = filetree.Join(dest, e.Path)
	case !c.task.CheckMode(): // In check mode an earlier task may be about to make it.
		if _, err := os.Stat(safefile.Dir(dest)); safefile.Missing(err) {
			return sdk.Fail("Destination directory " + safefile.Dir(dest) + " does not exist")
		}
	}
	return c.addFile(e, dest)
}

func (c *copier) addFile(e *filetree.Entry, dest string) error {
	// A link that leads nowhere is replaced even with follow.
	file, err := fileops.Inspect(c.task, dest, c.Follow && fileops.Exists(dest))
	if err != nil {
		return err
	}
	if file.IsDir() {
		return sdk.Fail("can't copy the file " + e.Path + " to " + dest + ", which is a directory")
	}
	c.files = append(c.files, &placed{Entry: e, dest: file, kept: file.Exists() && !c.Force})
	return nil
}

func (c *copier) planTree(ctx context.Context, entries []*filetree.Entry) error {
	root := string(c.Dest)
	missing, holdsFiles := map[string]bool{".": !fileops.IsDir(root)}, map[string]bool{".": true}
	if !c.RemoteSrc {
		c.planDirsOfFiles(entries)
	}
	switch {
	case !missing["."]:
	case !c.RemoteSrc:
		c.makeEachDir(root)
	case len(entries) > 0 && entries[0].Path == ".":
		c.makeDirs(root, c.newDirAttrs(entries[0], root))
	case c.ownPerms && !strings.HasSuffix(root, "/"):
		c.makeDirs(root, c.attrs)
	default:
		c.makeDirs(root, c.dirAttrs)
	}
	for _, e := range entries {
		for dir := path.Dir(e.Path); e.Kind == filetree.File && !holdsFiles[dir]; dir = path.Dir(dir) {
			holdsFiles[dir] = true
		}
	}
	for _, e := range entries {
		dest, isNew := filetree.Join(root, e.Path), missing[path.Dir(e.Path)]
		var err error
		switch {
		case e.Path == ".":
		case e.Kind == filetree.File && isNew:
			c.files = append(c.files, &placed{Entry: e, dest: fileops.Absent(c.task, dest)})
		case e.Kind == filetree.File:
			err = c.addFile(e, dest)
		case e.Kind == filetree.Link:
			err = c.planLink(ctx, e, dest)
		case isNew || !fileops.IsDir(dest):
			missing[e.Path] = true
			if c.RemoteSrc {
				c.makeDirs(dest, c.newDirAttrs(e, dest))
			} else {
				c.makeEachDir(dest)
			}
		case c.RemoteSrc:
			err = c.planAttrs(ctx, dest, c.attrs, false)
		case !holdsFiles[e.Path]: // Of the directories that exist, Ansible sets only these.
			err = c.planAttrs(ctx, dest, c.dirAttrs, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// planDirsOfFiles makes the way to each file of a tree that is sent, before any other directory.
// That is Ansible's order, which decides how far a group is passed on when directory_mode clears the setgid bit.
func (c *copier) planDirsOfFiles(entries []*filetree.Entry) {
	hasFile := map[string]bool{}
	for _, e := range entries {
		if e.Kind == filetree.File {
			hasFile[path.Dir(e.Path)] = true
		}
	}
	for _, e := range entries {
		if dest := filetree.Join(string(c.Dest), e.Path); hasFile[e.Path] && !fileops.IsDir(dest) {
			c.makeDirs(dest, c.dirAttrs)
		}
	}
}

// makeEachDir is makeDirs where each directory takes its mode before the next is made.
func (c *copier) makeEachDir(dir string) {
	c.change(func(ctx context.Context) error { return fileops.MakeDirs(ctx, dir, c.dirAttrs) })
}

func (c *copier) newDirAttrs(e *filetree.Entry, dest string) *fileops.Attrs {
	if c.keepsDirPerm(e) {
		return c.dirAttrs.WithPerm(fillingPerm(e, dest))
	}
	return c.dirAttrs
}

// keepsDirPerm reports whether a new directory takes its source's mode. In a copy on the host,
// directory_mode is only for those that a dest with a final slash names.
func (c *copier) keepsDirPerm(e *filetree.Entry) bool {
	return c.ownPerms && (e.Path != "." || !strings.HasSuffix(string(c.Dest), "/"))
}

// fillingPerm is a new directory's mode until it has been filled. It is writable, and passes on a group that it inherits.
func fillingPerm(e *filetree.Entry, dest string) uint32 {
	for dir := dest; ; dir = parentOf(dir) {
		if info, err := os.Stat(dir); err == nil {
			return e.Perm | 0o700 | safefile.MetaOf(info).Perm&syscall.S_ISGID
		}
		if dir == "." {
			return e.Perm | 0o700
		}
	}
}

// planLocalModes finishes a tree that was copied on the host.
func (c *copier) planLocalModes(ctx context.Context, entries []*filetree.Entry, top *fileops.Attrs) error {
	root := string(c.Dest)
	for _, e := range slices.Backward(entries) {
		dest := filetree.Join(root, e.Path)
		if e.Kind == filetree.Dir && c.keepsDirPerm(e) && !fileops.Exists(dest) && fillingPerm(e, dest) != e.Perm {
			c.change(func(ctx context.Context) error { return c.dirAttrs.WithPerm(e.Perm).Set(ctx, dest) })
		}
	}
	if c.Mode == spec.PreserveMode {
		top = top.WithPerm(entries[0].Perm)
	}
	c.top = root
	if namesDirectory(root) {
		c.top = filetree.Join(root, entries[0].Path)
	}
	if !fileops.IsDir(c.top) {
		c.change(func(ctx context.Context) error { return top.Set(ctx, c.top) })
		return nil
	}
	return c.planAttrs(ctx, cmp.Or(strings.TrimRight(c.top, "/"), "/"), top, c.Follow || entries[0].Path == ".")
}

func (c *copier) planAttrs(ctx context.Context, dest string, attrs *fileops.Attrs, follow bool) error {
	file, err := fileops.Inspect(c.task, dest, follow)
	if err != nil {
		return err
	}
	changes, err := file.AttrChanges(ctx, attrs)
	c.changes = append(c.changes, changes...)
	return err
}

func (c *copier) planLink(ctx context.Context, e *filetree.Entry, dest string) error {
	if target, err := os.Readlink(dest); err == nil && target == e.Target {
		return c.planAttrs(ctx, dest, c.attrs, false)
	}
	if _, err := os.Lstat(dest); err == nil && !c.Force {
		return nil
	}
	c.change(func(ctx context.Context) error {
		if err := safefile.Symlink(e.Target, dest); err != nil {
			return err
		}
		return c.attrs.Set(ctx, dest)
	})
	return nil
}

// compare finds the stale files. It hashes here first, while the sender is still hashing its large files.
func (c *copier) compare(ctx context.Context) error {
	err := filetree.Spread(len(c.files), func(i int) error {
		file := c.files[i]
		if file.kept || !file.dest.IsRegular() {
			return nil
		}
		file.Old = file.dest.Path
		size := file.dest.Info.Size()
		// In check mode no content follows, so the checksum has to be asked for here.
		if size == file.Size && (c.task.CheckMode() || !file.OldDiffers()) || max(size, file.Size) <= pageSize {
			// A file that can't be read can still be replaced.
			file.old, _ = filetree.SumFile(file.dest.Path, &meter{ctx: ctx, to: io.Discard})
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	var unhashed []*filetree.Entry
	for _, file := range c.files {
		if file.old != nil && file.Digest == nil {
			unhashed = append(unhashed, file.Entry)
		}
	}
	if err := c.origin.digests(ctx, unhashed); err != nil {
		return err
	}
	for _, file := range c.files {
		file.stale = !file.kept && (file.old == nil || *file.old != *file.Digest)
	}
	return nil
}

func (c *copier) attrsOf(file *placed) *fileops.Attrs {
	if c.Mode == spec.PreserveMode || c.ownPerms && !file.dest.Exists() {
		return c.attrs.WithPerm(file.Perm)
	}
	if !c.replacesNearby(file) || !c.ownPerms && c.Mode != "" {
		return c.attrs
	}
	owner := os.Geteuid()
	if c.ownPerms {
		owner = safefile.MetaOf(file.dest.Info).UID
	}
	if file.UID != owner {
		return c.attrs.WithPerm(file.Perm &^ 0o6000) // One user's setuid program must not become another's.
	}
	return c.attrs.WithPerm(file.Perm)
}

// replacesNearby reports whether a copy made on the host replaces a file. As under Ansible, it then has the
// source's mode and, unless it is part of a tree, keeps nothing of the old file.
func (c *copier) replacesNearby(file *placed) bool {
	return c.RemoteSrc && !c.assembled && file.stale && file.dest.IsRegular()
}

func (c *copier) planWrites(ctx context.Context, batch *fileops.Batch) error {
	var stale []*filetree.Entry
	for _, file := range c.files {
		if file.stale {
			stale = append(stale, file.Entry)
		}
	}
	shown, err := c.contentToShow(ctx, stale)
	if err != nil {
		return err
	}
	deliver := c.origin.open(ctx, stale)
	for _, file := range c.files {
		write := fileops.Write{Attrs: c.attrsOf(file), Safeguards: c.Safeguards, Size: file.Size, Fresh: !c.assembled}
		if c.RemoteSrc && !c.assembled && (!c.ownPerms || !file.dest.Exists()) {
			write.Modified = time.Unix(0, file.Modified)
		}
		if !c.RemoteSrc || c.assembled {
			write.Birth = fileops.Moved
		}
		if c.replacesNearby(file) && !c.ownPerms {
			write.CopyOf, err = safefile.RealPath(file.Origin)
			if err != nil {
				return err
			}
		}
		if len(stale) > 1 {
			write.Batch = batch
		}
		switch {
		case file.stale:
			c.changes = append(c.changes, sdk.Change{
				Diff: func() sdk.Diff {
					if content, ok := shown[file.Entry]; ok || file.Size > fileops.MaxDiff {
						return file.dest.Diff(content, file.Size)
					}
					return sdk.Diff{Prepared: file.dest.Path + " differs, but this task has shown all the content that it may\n"}
				},
				Apply: func(ctx context.Context) error {
					return file.dest.Replace(ctx, write, func(to io.Writer) error { return c.verified(file, deliver(file.Entry, to)) })
				},
			})
		case !file.kept:
			changes, err := file.dest.AttrChanges(ctx, write.Attrs)
			if err = c.verified(file, err); err != nil {
				return err
			}
			c.changes = append(c.changes, changes...)
		}
	}
	if len(stale) > 1 {
		c.change(func(context.Context) error { return batch.Commit() })
	}
	return nil
}

// verified holds a file that arrived without an error to the checksum that the user gave.
func (c *copier) verified(file *placed, err error) error {
	if err != nil || c.Checksum == "" || strings.EqualFold(c.Checksum, file.Digest.Checksum()) {
		return err
	}
	return sdk.Fail("Copied file does not match the expected checksum. Transfer failed.",
		"checksum", file.Digest.Checksum(), "expected_checksum", c.Checksum)
}

// contentToShow gets the new content of the files that a diff can show.
func (c *copier) contentToShow(ctx context.Context, stale []*filetree.Entry) (map[*filetree.Entry][]byte, error) {
	if !c.task.DiffMode() {
		return nil, nil
	}
	var small []*filetree.Entry
	room := int64(maxTreeDiff)
	for _, e := range stale {
		if e.Size <= min(fileops.MaxDiff, room) {
			small, room = append(small, e), room-e.Size
		}
	}
	deliver := c.origin.open(ctx, small)
	var err error
	shown := map[*filetree.Entry][]byte{}
	for i := 0; err == nil && i < len(small); i++ {
		var content bytes.Buffer
		err = deliver(small[i], &content)
		shown[small[i]] = content.Bytes()
	}
	return shown, err
}
