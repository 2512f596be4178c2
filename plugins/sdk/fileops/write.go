package fileops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// Batch puts many files in place for the price of one sync. Commit it, and always Close it.
type Batch = safefile.Batch

// Birth is how Ansible's module makes a new file.
type Birth int

const (
	// Beside is for a file that takes the default ACL's entries, and its mode from the umask.
	Beside Birth = iota
	// Moved is for one from the user's home, which on the same filesystem takes nothing of the default ACL.
	Moved
	// Created is for one that takes its mode from the default ACL too.
	Created
)

// Write says how a file is to be replaced. All of it is optional.
type Write struct {
	Attrs *Attrs
	spec.Safeguards
	// MakeDirs makes the directories that are missing above the file.
	MakeDirs bool
	// Fresh gives a file that replaces a link the owner and mode of any new file, not those of the link's target.
	Fresh bool
	// CopyOf names a file whose ACL and extended attributes it takes. It then has the owner and mode of any new file.
	CopyOf string
	// Birth says what a new file takes from its directory's default ACL.
	Birth Birth
	// Modified, if set, is the file's time of last change.
	Modified time.Time
	// Size, if known, lets a full disk be noticed before the content is written.
	Size int64
	// Batch puts off the rename until its Commit.
	Batch *Batch
}

// Replace gives the file the content that fill writes. If anything fails, fill included, the old file stays as it was.
// It keeps the old file's owner, group, mode, ACL and extended attributes, unless w says otherwise.
func (f *File) Replace(ctx context.Context, w Write, fill func(to io.Writer) error) error {
	if w.Attrs == nil {
		w.Attrs = &Attrs{task: f.task, uid: -1, gid: -1}
	}
	if !f.contentOnly {
		return f.replace(ctx, w, fill)
	}
	forLink := w.Attrs
	w.Attrs = &Attrs{task: f.task, uid: -1, gid: -1, given: spec.FileAttrs{UnsafeWrites: forLink.given.UnsafeWrites}}
	if err := f.replace(ctx, w, fill); err != nil {
		return err
	}
	return forLink.Set(ctx, f.link.Path)
}

func (f *File) replace(ctx context.Context, w Write, fill func(to io.Writer) error) error {
	if err := f.MayTake(w.Attrs); err != nil {
		return err
	}
	if f.IsDir() || f.Exists() && f.Info.Mode()&fs.ModeDevice != 0 {
		return fmt.Errorf("%s is a directory or a device, and is not replaced by a file", f.Path)
	}
	if w.MakeDirs {
		if err := MakeDirs(ctx, safefile.Dir(f.Path), nil); err != nil {
			return err
		}
	}
	staged, beside, err := f.stage(w)
	if err != nil {
		return err
	}
	err = f.prepare(ctx, staged, w, fill)
	if err == nil && w.Batch != nil && !w.Attrs.given.UnsafeWrites && w.Attrs.flags == nil {
		return w.Batch.Add(staged)
	}
	defer staged.Close()
	if err != nil {
		return err
	}
	if beside {
		err = staged.Commit()
	}
	switch {
	case !beside || cannotRename(err) && w.Attrs.given.UnsafeWrites && f.IsRegular():
		err = f.overwrite(staged)
	case errors.Is(err, unix.EBUSY):
		return fmt.Errorf("%w; it seems to be a mount, so set unsafe_writes to write it in place", err)
	case w.Attrs.flags == nil:
		return err
	}
	if err != nil {
		return err
	}
	return w.Attrs.Set(ctx, f.Path)
}

func cannotRename(err error) bool {
	for _, cause := range []error{fs.ErrPermission, unix.EBUSY, unix.EXDEV, unix.EROFS, unix.ETXTBSY, unix.ENOENT} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return false
}

// stage starts the new content beside the file or, if it is to be written in place, in the temporary directory.
func (f *File) stage(w Write) (staged *safefile.Staged, beside bool, err error) {
	staged, err = safefile.Stage(f.Path)
	if !cannotRename(err) || !w.Attrs.given.UnsafeWrites || !f.IsRegular() {
		return staged, true, err
	}
	staged, err = safefile.Stage(filepath.Join(os.TempDir(), filepath.Base(f.Path)))
	return staged, false, err
}

func (f *File) prepare(ctx context.Context, staged *safefile.Staged, w Write, fill func(io.Writer) error) error {
	if err := staged.Reserve(w.Size); err != nil {
		return err
	}
	if err := fill(staged); err != nil {
		return err
	}
	if !w.Modified.IsZero() {
		if err := staged.SetModified(w.Modified); err != nil {
			return err
		}
	}
	label, err := w.Attrs.stagedLabel(f, staged)
	if err != nil {
		return err
	}
	model, err := f.model(w)
	if err != nil {
		return err
	}
	staged.Model = model.Path
	old := model.Info
	if w.CopyOf != "" {
		old = nil
		if err := staged.TakeAttributes(w.CopyOf); err != nil {
			return err
		}
	}
	isNew := old == nil || !old.Mode().IsRegular()
	if isNew && w.Birth == Moved {
		if err := staged.AsMovedFrom(f.task.Getenv("HOME")); err != nil {
			return err
		}
	}
	err = staged.SetMeta(old, func(meta safefile.Meta) safefile.Meta {
		if isNew && w.Birth == Created {
			meta.Perm = safefile.CreatedPerm(safefile.Dir(f.Path), safefile.Umask())
		}
		if model != f {
			meta.Perm &= 0o777 // A link to a setuid program must not make another.
		}
		meta = w.Attrs.Meta(meta, false)
		meta.Label = label
		return meta
	})
	if err != nil {
		return err
	}
	if w.Validate != "" {
		if err := f.validate(ctx, staged, w.Validate); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil || !w.Backup {
		return err
	}
	return f.MakeBackup()
}

// Rejected is the failure of a validate command.
type Rejected struct{ sdk.Exit }

func (r *Rejected) Error() string { return "failed to validate" }

func (r *Rejected) Unwrap() error {
	return sdk.Fail(r.Error(), "exit_status", r.Code, "stdout", r.Stdout, "stderr", r.Stderr)
}

func (f *File) validate(ctx context.Context, staged *safefile.Staged, command string) error {
	if !strings.Contains(command, "%s") {
		return fmt.Errorf("validate must contain %%s: %s", command)
	}
	argv, err := shlex.Split(command)
	if err != nil {
		return fmt.Errorf("validate: %w", err)
	}
	path, err := staged.Expose()
	if err != nil {
		return err
	}
	if !filepath.IsAbs(path) {
		path = "./" + path
	}
	// The path goes in after the split, so that spaces and quotes in it stay part of it.
	filler := strings.NewReplacer("%%", "%", "%s", path)
	for i, word := range argv {
		argv[i] = filler.Replace(f.task.ExpandPath(word))
	}
	exit, err := f.task.Run(ctx, sdk.Command{Argv: argv})
	if err != nil {
		return fmt.Errorf("validate: %w", err)
	}
	if exit.Code != 0 {
		return &Rejected{exit}
	}
	return nil
}

func (f *File) overwrite(staged *safefile.Staged) error {
	file, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_TRUNC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	if _, err = filetree.Copy(struct{ io.Writer }{file}, staged.Reader()); err == nil {
		if err = file.Sync(); errors.Is(err, unix.EINVAL) { // The kernel's own files have nothing to sync.
			err = nil
		}
	}
	return errors.Join(err, file.Close())
}

// MakeBackup copies a regular file to a name with the time in it, which it leaves in Backup.
func (f *File) MakeBackup() error {
	if info, err := os.Stat(f.Path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	old, info, err := safefile.OpenRegular(f.Path)
	if err != nil {
		return fmt.Errorf("make a backup: %w", err)
	}
	defer old.Close()
	// One process serves many tasks, so its id and the second don't make a name unique.
	name := ""
	for id := os.Getpid(); name == "" || Exists(name); id++ {
		name = fmt.Sprintf("%s.%d.%s~", f.Path, id, time.Now().Format("2006-01-02@15:04:05"))
	}
	backup, err := safefile.Stage(name)
	if err != nil {
		return err
	}
	defer backup.Close()
	if _, err := filetree.Copy(backup, old); err != nil {
		return err
	}
	backup.Model = f.Path
	if err := errors.Join(backup.SetModified(info.ModTime()), backup.SetMeta(info, func(meta safefile.Meta) safefile.Meta { return meta })); err != nil {
		return err
	}
	if err := backup.Commit(); err != nil {
		return err
	}
	f.Backup = name
	return nil
}
