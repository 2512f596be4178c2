package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

func runTemplate(ctx context.Context, t *sdk.Task, a spec.Template) (sdk.Result, error) {
	return runCopy(ctx, t, spec.Copy{Src: a.Src, Placement: a.Placement})
}

func runCopy(ctx context.Context, t *sdk.Task, a spec.Copy) (sdk.Result, error) {
	if a.RemoteSrc {
		return copyNearby(ctx, t, a)
	}
	manifest, err := sent{t}.manifest(ctx)
	if err != nil {
		return sdk.Result{}, err
	}
	if a.Content != nil && namesDirectory(string(a.Dest)) {
		return sdk.Result{}, errors.New("can not use content with a dir as dest")
	}
	result, err := copySent(ctx, t, a, manifest.Entries)
	if errors.Is(err, filetree.ErrRebuilt) {
		filetree.RefuseDeltas(manifest.Entries)
		return copySent(ctx, t, a, manifest.Entries)
	}
	return result, err
}

func copySent(ctx context.Context, t *sdk.Task, a spec.Copy, entries []*filetree.Entry) (sdk.Result, error) {
	c, err := newCopier(ctx, t, a, sent{t})
	if err != nil {
		return sdk.Result{}, err
	}
	return c.run(ctx, entries)
}

func namesDirectory(dest string) bool { return strings.HasSuffix(dest, "/") || fileops.IsDir(dest) }

func copyNearby(ctx context.Context, t *sdk.Task, a spec.Copy) (sdk.Result, error) {
	src := string(a.Src)
	info, err := os.Stat(src)
	if safefile.Missing(err) {
		return sdk.Result{}, sdk.Fail("Source " + src + " not found")
	} else if err != nil {
		return sdk.Result{}, err
	}
	c, err := newCopier(ctx, t, a, nearby(readOrigin))
	if err != nil {
		return sdk.Result{}, err
	}
	links := filetree.KeepLinks
	if !info.IsDir() || a.LocalFollow != nil && *a.LocalFollow {
		links = filetree.FollowLinks
	}
	root := src
	if info.IsDir() {
		root += "/" // A link to a directory stands for the directory.
	}
	manifest, err := filetree.Scan(root, filetree.RootName(src), filetree.ScanOptions{Links: links})
	if err != nil {
		return sdk.Result{}, err
	}
	return c.run(ctx, manifest.Entries)
}

func runAssemble(ctx context.Context, t *sdk.Task, a spec.Assemble) (sdk.Result, error) {
	args := spec.Copy{Src: a.Src, RemoteSrc: a.RemoteSrc, Placement: spec.Placement{
		Dest: a.Dest, Force: true, Follow: a.Follow, Safeguards: a.Safeguards, FileAttrs: a.FileAttrs,
	}}
	if namesDirectory(string(a.Dest)) {
		return sdk.Result{}, fmt.Errorf("dest must name a file, and %s is a directory", a.Dest)
	}
	if !a.RemoteSrc {
		return runCopy(ctx, t, args)
	}
	fragments := filetree.Fragments{Dir: string(a.Src), Regexp: a.Regexp, Delimiter: a.Delimiter, IgnoreHidden: a.IgnoreHidden}
	paths, err := fragments.List()
	if err != nil {
		return sdk.Result{}, err
	}
	join := nearby(func(file *filetree.Entry, copies ...io.Writer) (*filetree.Digest, error) {
		whole := filetree.NewSummer()
		err := fragments.Join(io.MultiWriter(append(copies, whole)...), paths, func(to io.Writer, path string) error {
			_, err := filetree.SumFile(path, to)
			return err
		})
		file.Size = whole.Size
		return whole.Digest(), err
	})
	files := []*filetree.Entry{{Path: path.Base(string(a.Dest)), Kind: filetree.File, Perm: 0o666 &^ safefile.Umask()}}
	if err := join.digests(ctx, files); err != nil {
		return sdk.Result{}, err
	}
	c, err := newCopier(ctx, t, args, join)
	if err != nil {
		return sdk.Result{}, err
	}
	c.assembled = true
	result, err := c.run(ctx, files)
	result.Values.Set("msg", "OK")
	return result, err
}

// report returns the values of a copy: in full for one file, and for a tree only where it went.
func (c *copier) report(ctx context.Context, tree bool) sdk.Values {
	values := sdk.NewValues("src", c.Src)
	if tree && c.RemoteSrc {
		values.Update(sdk.NewValues("dest", c.top, "checksum", nil, "md5sum", nil))
		return append(values, fileops.Describe(ctx, c.task, c.top)...)
	}
	if len(c.files) != 1 {
		return append(values, sdk.NewValues("dest", filetree.Join(string(c.Dest), ""))...)
	}
	file := c.files[0]
	if !c.RemoteSrc && !file.kept {
		values.Set("diff", file.blankDiff(c.task.DiffMode()))
	}
	values.Set("dest", file.dest.Path)
	if file.Digest != nil {
		values.Set("checksum", file.Digest.Checksum())
	}
	switch {
	case file.kept && c.RemoteSrc:
		values.Set("msg", "file already exists")
	case !file.stale && !c.RemoteSrc:
		values.Set("path", file.dest.Path)
	case !c.task.CheckMode():
		values.Set("md5sum", filetree.MD5(file.dest.Path, c.Registered))
	}
	if file.dest.Backup != "" {
		values.Set("backup_file", file.dest.Backup)
	}
	return append(values, fileops.Describe(ctx, c.task, file.dest.Path)...)
}

// blankDiff is what Ansible's copy returns as its diff when it shows no content.
func (p *placed) blankDiff(wanted bool) any {
	if p.stale || !wanted {
		return []any{}
	}
	same := sdk.NewValues("path", p.dest.Path)
	return sdk.Diff{Before: same, After: same}
}
