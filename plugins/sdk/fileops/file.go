// Package fileops is how modules look at files and change them.
//
// A module embeds spec.FileAttrs, and perhaps spec.Safeguards, in its arguments:
//
//	attrs, err := fileops.Resolve(ctx, t, args.FileAttrs)
//	file, err := fileops.Inspect(t, string(args.Path), true)
//	changes, err := file.ChangesTo(ctx, content, fileops.Write{Attrs: attrs, Safeguards: args.Safeguards})
//	return sdk.Plan{Changes: changes, After: fileops.Describing(t, file.Path)}, err
//
// New content is written beside the old, given its attributes, validated, synced and only then renamed into place.
package fileops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/sys/selinux"
	"github.com/drover-project/drover/plugins/sdk"
)

const (
	// MaxRead is the largest file that Read takes into memory.
	MaxRead = 1 << 30
	// MaxDiff is the largest content that a diff shows.
	MaxDiff = 104448
)

// File is what was at a path when it was inspected.
type File struct {
	Path string
	// Info is nil if there was nothing. It describes a link itself.
	Info fs.FileInfo
	// Backup is where a write has kept the old content.
	Backup string

	task    *sdk.Task
	content []byte
	// link is the link that was followed to get here, if any.
	link        *File
	contentOnly bool
}

// Inspect looks at path. A missing file is a state, not an error.
// With follow, a link stands for where it leads, and Path becomes that.
func Inspect(t *sdk.Task, path string, follow bool) (*File, error) {
	f := Absent(t, path)
	info, err := os.Lstat(path)
	if err != nil && !safefile.Missing(err) {
		return nil, err
	}
	if f.Info = info; !follow || !f.IsLink() {
		return f, nil
	}
	if path, err = safefile.RealPath(path); err != nil {
		return nil, err
	}
	target, err := Inspect(t, path, false)
	if err == nil {
		target.link = f
	}
	return target, err
}

// Absent is Inspect for a path at which there is known to be nothing.
func Absent(t *sdk.Task, path string) *File {
	t.DependsOn(path)
	return &File{Path: path, task: t}
}

// Exists reports whether path leads to anything.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsDir reports whether path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Exists reports whether there was anything, be it a link that leads nowhere.
func (f *File) Exists() bool { return f.Info != nil }

// IsDir reports whether it is a directory.
func (f *File) IsDir() bool { return f.Exists() && f.Info.IsDir() }

// IsLink reports whether it is a symbolic link.
func (f *File) IsLink() bool { return f.Exists() && f.Info.Mode()&fs.ModeSymlink != 0 }

// IsRegular reports whether it is a plain file.
func (f *File) IsRegular() bool { return f.Exists() && f.Info.Mode().IsRegular() }

// State is the file module's word for it: absent, link, directory, hard or file.
func (f *File) State() string {
	switch {
	case !f.Exists():
		return "absent"
	case f.IsLink():
		return "link"
	case f.IsDir():
		return "directory"
	case safefile.Stat(f.Info).Links > 1:
		return "hard"
	}
	return "file"
}

// Read returns the content, which is empty if the file is missing. It refuses a FIFO or a device.
func (f *File) Read() ([]byte, error) {
	if f.content != nil || !f.Exists() || f.IsLink() && !Exists(f.Path) {
		return f.content, nil
	}
	var err error
	f.content, err = ReadFile(f.Path, MaxRead)
	return f.content, err
}

// ErrTooLarge is wrapped by the error of a ReadFile past its limit.
var ErrTooLarge = errors.New("the file is too large to be read whole")

// ReadFile returns the content of a regular file of at most limit bytes. /dev/null counts as an empty one.
func ReadFile(path string, limit int64) ([]byte, error) {
	if path == os.DevNull {
		return nil, nil
	}
	file, info, err := safefile.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content bytes.Buffer
	if info.Size() <= limit {
		content.Grow(int(info.Size()) + bytes.MinRead)
		_, err = content.ReadFrom(io.LimitReader(file, limit+1))
	}
	if max(info.Size(), int64(content.Len())) > limit {
		return nil, fmt.Errorf("%s: %w (the limit is %d MiB)", path, ErrTooLarge, limit>>20)
	}
	return content.Bytes(), err
}

// ChangesTo returns what it takes for the file to have this content and w's attributes: nothing, if it has them.
func (f *File) ChangesTo(ctx context.Context, content []byte, w Write) ([]sdk.Change, error) {
	if f.IsRegular() {
		if old, err := f.Read(); err == nil && bytes.Equal(old, content) {
			return f.AttrChanges(ctx, w.Attrs)
		}
	}
	return []sdk.Change{{
		Diff: func() sdk.Diff { return f.Diff(content, int64(len(content))) },
		Apply: func(ctx context.Context) error {
			return f.Replace(ctx, w, func(to io.Writer) error {
				_, err := to.Write(content)
				return err
			})
		},
	}}, nil
}

// Diff compares the file with new content of that size, which is not needed if it is over MaxDiff.
func (f *File) Diff(content []byte, size int64) sdk.Diff {
	diff := sdk.Diff{Before: "", After: "", AfterHeader: f.Path}
	if f.IsRegular() {
		diff.BeforeHeader = f.Path
		switch old, err := ReadFile(f.Path, MaxDiff); {
		case errors.Is(err, ErrTooLarge):
			diff.BeforeLarger = MaxDiff
		case bytes.IndexByte(old, 0) >= 0:
			diff.BeforeBinary = true
		default:
			diff.Before = string(old)
		}
	}
	switch {
	case size > MaxDiff:
		diff.AfterLarger = MaxDiff
	case bytes.IndexByte(content, 0) >= 0:
		diff.AfterBinary = true
	default:
		diff.After = string(content)
	}
	if diff.BeforeBinary || diff.AfterBinary || diff.BeforeLarger+diff.AfterLarger > 0 {
		diff.Before, diff.After = nil, nil
	}
	return diff
}

// StateDiff shows the file going from its state to another.
func (f *File) StateDiff(state string) func() sdk.Diff {
	return func() sdk.Diff {
		return sdk.Diff{Before: sdk.NewValues("path", f.Path, "state", f.State()), After: sdk.NewValues("path", f.Path, "state", state)}
	}
}

// MakeDirs makes the directory path and those missing above it, and gives each new one the attributes, if any.
func MakeDirs(ctx context.Context, path string, a *Attrs) error {
	if IsDir(path) {
		return nil
	}
	if parent := safefile.Dir(strings.TrimRight(path, "/")); parent != path && !Exists(parent) {
		if err := MakeDirs(ctx, parent, a); err != nil {
			return err
		}
	}
	usual, perm := 0o777&^safefile.Umask(), uint32(0o777)
	if a != nil && a.mode.IsSet() {
		perm = a.mode.Apply(usual, true) & 0o777 // It is never more open than it ends up.
	}
	err := os.Mkdir(path, fs.FileMode(perm))
	if errors.Is(err, fs.ErrExist) && IsDir(path) {
		return nil
	}
	if err == nil {
		err = LabelNew(path, selinux.Dir)
	}
	if err != nil || a == nil {
		return err
	}
	return a.Set(ctx, path)
}
