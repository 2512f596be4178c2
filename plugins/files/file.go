package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/sys/selinux"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

// fileTask is one run of the file module. It carries out each change as it comes to it,
// because what it can see of a tree depends on the modes that it has already set.
type fileTask struct {
	spec.File
	task   *sdk.Task
	attrs  *fileops.Attrs
	times  times
	result sdk.Result
	// subject is the path that the result describes.
	subject string
	// tree is the real path of the directory that recurse walks, with a final slash.
	tree string
}

func runFile(ctx context.Context, t *sdk.Task, a spec.File) (sdk.Result, error) {
	if a.OriginalBasename != "" && a.State != "link" && a.State != "absent" && fileops.IsDir(string(a.Path)) {
		a.Path = spec.Path(filetree.Join(string(a.Path), a.OriginalBasename))
	}
	f := &fileTask{File: a, task: t, subject: string(a.Path)}
	err := f.run(ctx)
	if t.DiffMode() && err == nil && f.result.Diffs == nil {
		same := sdk.NewValues("path", f.subject)
		f.result.Values.Set("diff", sdk.Diff{Before: same, After: same})
	}
	f.result.Values.Update(fileops.Describe(ctx, t, f.subject))
	return f.result, err
}

func (f *fileTask) run(ctx context.Context) error {
	found, err := fileops.Inspect(f.task, f.subject, false)
	if err != nil {
		return err
	}
	if f.DiffPeek != nil {
		f.result.Values = sdk.NewValues("path", f.Path, "appears_binary", appearsBinary(f.subject))
		return nil
	}
	state := f.State
	switch {
	case state != "":
	case found.Exists():
		state = found.State()
	case f.Recurse:
		state = "directory"
	}
	switch {
	case f.Recurse && state != "directory":
		return sdk.Fail("recurse option requires state to be 'directory'", "path", f.Path)
	case f.Src != "" && state != "link" && state != "hard":
		return sdk.Fail("src option requires state to be 'link' or 'hard'", "path", f.Path)
	case state == "absent":
		return f.remove(ctx, found)
	}
	if f.attrs, err = fileops.Resolve(ctx, f.task, f.FileAttrs); err != nil {
		return err
	}
	if f.task.CheckMode() {
		f.warnOfUnknownIDs(ctx)
	}
	if f.times, err = parseTimes(f.File, state == "touch"); err != nil {
		return err
	}
	switch state {
	case "link":
		return f.symlink(ctx, found)
	case "hard":
		return f.hardLink(ctx, found)
	case "touch":
		return f.touch(ctx)
	}
	if found, err = f.followed(found); err != nil {
		return err
	}
	f.subject = found.Path
	f.result.Values.Set("path", found.Path)
	if state == "directory" {
		return f.directory(ctx, found)
	}
	if !found.Exists() || found.IsDir() || found.IsLink() {
		return sdk.Fail(fmt.Sprintf("file (%s) is %s, cannot continue", found.Path, found.State()), "state", found.State())
	}
	return f.settle(ctx, found)
}

// warnOfUnknownIDs does for an owner or group that is a number what Resolve does for a name.
func (f *fileTask) warnOfUnknownIDs(ctx context.Context) {
	owners := fileops.Owners(f.task)
	if uid, err := strconv.Atoi(f.Owner); err == nil && owners.UserName(ctx, uid) == "" {
		f.task.Warn("failed to look up user with uid %d", uid)
	}
	if gid, err := strconv.Atoi(f.Group); err == nil && owners.GroupName(ctx, gid) == "" {
		f.task.Warn("failed to look up group with gid %d", gid)
	}
}

func appearsBinary(path string) bool {
	file, _, err := safefile.OpenRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 8192))
	return slices.Contains(head, 0)
}

func (f *fileTask) followed(found *fileops.File) (*fileops.File, error) {
	if !f.Follow || !found.IsLink() {
		return found, nil
	}
	return fileops.Inspect(f.task, found.Path, true)
}

func (f *fileTask) carryOut(ctx context.Context, changes ...sdk.Change) error {
	result, err := f.task.CarryOut(ctx, sdk.Plan{Changes: changes})
	f.result.Changed = f.result.Changed || result.Changed
	f.result.Diffs = append(f.result.Diffs, result.Diffs...)
	return err
}

// settle gives an existing file the task's attributes and times.
func (f *fileTask) settle(ctx context.Context, found *fileops.File) error {
	changes, err := found.AttrChanges(ctx, f.attrs)
	if err != nil {
		return err
	}
	return f.carryOut(ctx, append(f.times.changes(found), changes...)...)
}

// create makes something at found's path and then settles it, all as one change.
func (f *fileTask) create(ctx context.Context, found *fileops.File, diff func() sdk.Diff, create func() error) error {
	return f.carryOut(ctx, sdk.Change{Diff: diff, Apply: func(ctx context.Context) error {
		if err := create(); err != nil {
			return err
		}
		shown := f.result.Diffs
		defer func() { f.result.Diffs = shown }()
		return f.settlePath(ctx, found.Path)
	}})
}

func (f *fileTask) settlePath(ctx context.Context, path string) error {
	found, err := fileops.Inspect(f.task, path, f.Follow)
	if err != nil {
		return err
	}
	if !found.Exists() && (f.FileAttrs != spec.FileAttrs{}) {
		f.task.Warn("Cannot set fs attributes on a non-existent symlink target. follow should be set to False to avoid this.")
	}
	return f.settle(ctx, found)
}

func (f *fileTask) remove(ctx context.Context, found *fileops.File) error {
	f.result.Values = sdk.NewValues("path", f.Path, "state", "absent")
	if !found.Exists() {
		return nil
	}
	if real, _ := safefile.RealPath(found.Path); found.IsDir() && real == "/" {
		return fmt.Errorf("refusing to remove %s, which is the root directory; is a variable in path empty?", found.Path)
	}
	return f.carryOut(ctx, sdk.Change{
		Diff: func() sdk.Diff {
			diff := found.StateDiff("absent")()
			if found.IsDir() {
				diff.Before = append(diff.Before.(sdk.Values), spec.Pair{Key: "path_content", Value: contentOf(found.Path)})
			}
			return diff
		},
		Apply: func(context.Context) error {
			return os.RemoveAll(cmp.Or(strings.TrimRight(found.Path, "/"), found.Path))
		},
	})
}

func contentOf(dir string) sdk.Values {
	var dirs, files []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == dir: // The removal reports what it can't read.
		case entry.IsDir():
			dirs = append(dirs, path)
		default:
			files = append(files, path)
		}
		return nil
	})
	return sdk.NewValues("directories", dirs, "files", files)
}

func (f *fileTask) touch(ctx context.Context) error {
	f.result.Values.Set("dest", f.Path)
	found, err := fileops.Inspect(f.task, f.subject, f.Follow)
	if err != nil {
		return err
	}
	if found.Exists() {
		return f.settle(ctx, found)
	}
	if err := found.MayTake(f.attrs); err != nil {
		return err
	}
	made := false
	err = f.create(ctx, found, found.StateDiff("touch"), func() error {
		// The file is never more open than it ends up.
		perm := f.attrs.Meta(safefile.Meta{Perm: 0o666}, false).Perm & 0o666
		file, err := os.OpenFile(found.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(perm))
		if errors.Is(err, fs.ErrExist) { // Another task has just made it.
			return nil
		} else if err != nil {
			return fmt.Errorf("Error, could not touch target: %w", err)
		}
		made = true
		return errors.Join(file.Close(), fileops.LabelNew(found.Path, selinux.File))
	})
	if err != nil && made { // With the wrong owner, it would pass for done under `creates`.
		f.result.Changed = os.Remove(found.Path) != nil
	}
	return err
}

func (f *fileTask) directory(ctx context.Context, found *fileops.File) error {
	switch {
	case found.Path == "":
		return errors.New("path is empty; is a variable in it?")
	case !found.Exists():
		if err := found.MayTake(f.attrs); err != nil {
			return err
		}
		return f.carryOut(ctx, sdk.Change{Diff: found.StateDiff("directory"), Apply: func(ctx context.Context) error {
			if err := fileops.MakeDirs(ctx, found.Path, f.attrs); err != nil {
				return fmt.Errorf("There was an issue creating %s as requested: %w", found.Path, err) //nolint:staticcheck // Ansible's wording.
			}
			return f.times.set(found.Path)
		}})
	case found.IsLink():
		return sdk.Fail(found.Path + " already exists as a link")
	case !found.IsDir():
		return sdk.Fail(found.Path + " already exists as a file")
	}
	if err := f.settle(ctx, found); err != nil || !f.Recurse {
		return err
	}
	tree, err := safefile.RealPath(found.Path)
	if err != nil {
		return err
	}
	f.tree = filetree.Join(tree, "")
	return f.descend(ctx, found, map[[2]uint64]bool{})
}

func (f *fileTask) descend(ctx context.Context, dir *fileops.File, seen map[[2]uint64]bool) error {
	status := safefile.Stat(dir.Info)
	id := [2]uint64{status.Device, status.Inode}
	if seen[id] {
		return nil
	}
	seen[id] = true
	children, err := os.ReadDir(dir.Path)
	if err != nil && !safefile.Missing(err) {
		return err
	}
	for _, child := range children {
		// A file that goes away meanwhile needs no attributes.
		if err := f.visit(ctx, dir, child.Name(), seen); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return ctx.Err()
}

func (f *fileTask) visit(ctx context.Context, dir *fileops.File, name string, seen map[[2]uint64]bool) error {
	found, err := dir.Child(name)
	if err != nil {
		return err
	}
	if found.IsLink() && f.Follow && fileops.Exists(found.Path) {
		// The target comes first, while the link still shows who made it.
		if err := f.visitTarget(ctx, found, seen); err != nil {
			return err
		}
	}
	if err := f.settle(ctx, found); err != nil || !found.IsDir() {
		return err
	}
	return f.descend(ctx, found, seen)
}

func (f *fileTask) visitTarget(ctx context.Context, link *fileops.File, seen map[[2]uint64]bool) error {
	target, err := f.followed(link)
	if err != nil || strings.HasPrefix(target.Path+"/", f.tree) { // What is in the tree has a visit of its own.
		return err
	}
	if err := f.settle(ctx, target); err != nil || !target.IsDir() {
		return err
	}
	return f.descend(ctx, target, seen)
}
