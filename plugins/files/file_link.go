package files

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
)

func (f *fileTask) symlink(ctx context.Context, found *fileops.File) error {
	old, _ := os.Readlink(found.Path) // Empty unless it is a link.
	src := string(f.Src)
	if src == "" {
		src = old
	}
	f.result.Values = sdk.NewValues("dest", found.Path, "src", src)
	if src == "" {
		return sdk.Fail("src is required for creating new symlinks")
	}
	target := src
	if !filepath.IsAbs(src) {
		target = filetree.Join(safefile.Dir(found.Path), src)
	}
	switch {
	case f.Src != "" && !f.Force && !fileops.Exists(target):
		return sdk.Fail(`src file does not exist, use "force=yes" if you really want to create the link: `+target, "path", found.Path)
	case src == old && f.Src != "" && f.Follow: // The task names the target, so who made the link doesn't matter.
		return f.settlePath(ctx, target)
	case src == old:
		return f.settlePath(ctx, found.Path)
	case found.Exists() && !found.IsLink() && !f.Force:
		return sdk.Fail(fmt.Sprintf("refusing to convert from %s to symlink for %s", found.State(), found.Path), "path", found.Path)
	case found.IsDir():
		if children, err := os.ReadDir(found.Path); err != nil || len(children) > 0 {
			return sdk.Fail(fmt.Sprintf("the directory %s is not empty, refusing to convert it", found.Path), "path", found.Path)
		}
	}
	diff := found.StateDiff("link")
	if found.IsLink() {
		diff = func() sdk.Diff {
			return sdk.Diff{Before: sdk.NewValues("path", found.Path, "src", old), After: sdk.NewValues("path", found.Path, "src", src)}
		}
	}
	return f.create(ctx, found, diff, func() error {
		if found.IsDir() {
			if err := os.Remove(found.Path); err != nil {
				return err
			}
		}
		return safefile.Symlink(src, found.Path)
	})
}

func (f *fileTask) hardLink(ctx context.Context, found *fileops.File) error {
	src := string(f.Src)
	if src == "" {
		f.result.Values = sdk.NewValues("dest", found.Path, "src", nil)
		if found.State() != "hard" {
			return sdk.Fail("src is required for creating new hardlinks")
		}
		return f.settle(ctx, found)
	}
	source, err := fileops.Inspect(f.task, src, f.Follow)
	if err == nil && fileops.IsDir(found.Path) {
		found, err = fileops.Inspect(f.task, filetree.Join(found.Path, filepath.Base(src)), false)
	}
	if err == nil {
		err = source.MayTake(f.attrs)
	}
	if err != nil {
		return err
	}
	f.subject, f.result.Values = found.Path, sdk.NewValues("dest", found.Path, "src", src)
	switch {
	case !source.Exists():
		return sdk.Fail("src does not exist")
	case !found.Exists():
	case os.SameFile(source.Info, found.Info):
		return f.settle(ctx, found)
	case f.Force || found.IsLink():
	case found.State() == "hard":
		return sdk.Fail("Cannot link, different hard link exists at destination")
	default:
		return sdk.Fail("Cannot link, " + found.State() + " exists at destination")
	}
	return f.create(ctx, found, found.StateDiff("hard"), func() error { return safefile.Link(source.Path, found.Path) })
}
