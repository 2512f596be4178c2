package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/webclient"
	"github.com/drover-project/drover/plugins/files/archive"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/sdk/web"
	"github.com/drover-project/drover/plugins/spec"
)

func runUnarchive(ctx context.Context, t *sdk.Task, a spec.Unarchive) (sdk.Result, error) {
	dest := string(a.Dest)
	if a.Creates != "" && fileops.Exists(string(a.Creates)) {
		return sdk.Result{Skipped: true, Values: sdk.NewValues("msg", fmt.Sprintf("skipped, since %s exists", a.Creates))}, nil
	}
	if !fileops.IsDir(dest) {
		return sdk.Result{}, fmt.Errorf("dest '%s' must be an existing dir", dest)
	}
	content, release, err := openArchive(ctx, t, a)
	if err != nil {
		return sdk.Result{}, err
	}
	defer release()
	u := &archive.Unpacking{Task: t, Dest: dest, Options: archive.Options{Include: a.Include, Exclude: a.Exclude, KeepNewer: a.KeepNewer}}
	u.Format, err = archive.Detect(content)
	if errors.Is(err, archive.ErrUnsupported) {
		return sdk.Result{}, sdk.Decline(webclient.Redact(string(a.Src)) + ": " + err.Error())
	} else if err != nil {
		return sdk.Result{}, fmt.Errorf("Failed to find handler for %q: %w", webclient.Redact(string(a.Src)), err) //nolint:staticcheck // Ansible's wording.
	}
	if t.CheckMode() && u.Format != archive.Zip {
		return sdk.Result{Skipped: true, Values: sdk.NewValues("msg", "remote module (unarchive) does not support check mode for tar files")}, nil
	}
	if err := u.Parse(a.ExtraOpts, u.Format); errors.Is(err, archive.ErrUnsupported) {
		return sdk.Result{}, sdk.Decline(err.Error())
	} else if err != nil {
		return sdk.Result{}, err
	}
	if u.Attrs, err = fileops.Resolve(ctx, t, a.FileAttrs); err != nil {
		return sdk.Result{}, err
	}
	err = u.Run(ctx, content)
	result := sdk.Result{Changed: len(u.Changed) > 0, Values: sdk.NewValues("handler", u.Format, "dest", dest, "src", webclient.Redact(string(a.Src)))}
	if result.Changed && err == nil && !t.CheckMode() {
		result.Values.Set("extract_results", sdk.NewValues("cmd", []string{}, "rc", 0, "out", u.Listing(), "err", ""))
	}
	if a.ListFiles {
		result.Values.Set("files", u.Files)
	}
	if result.Changed && t.DiffMode() {
		result.Diffs = []sdk.Diff{{Prepared: strings.Join(u.Changed, "\n") + "\n"}}
	}
	result.Values.Update(fileops.Describe(ctx, t, dest))
	return result, err
}

// openArchive returns the whole archive. One that comes from elsewhere is kept in a file that goes with release.
func openArchive(ctx context.Context, t *sdk.Task, a spec.Unarchive) (_ *io.SectionReader, release func(), _ error) {
	src := strings.TrimPrefix(string(a.Src), "file://")
	if a.OnHost() && !strings.Contains(src, "://") {
		file, info, err := safefile.OpenRegular(src)
		if safefile.Missing(err) {
			return nil, nil, sdk.Fail(fmt.Sprintf("Source '%s' does not exist", src))
		} else if err != nil {
			return nil, nil, err
		}
		return io.NewSectionReader(file, 0, info.Size()), func() { file.Close() }, nil
	}
	// dest has room for the archive if it has for its members, while the temporary directory may be memory.
	kept, err := safefile.Stage(filetree.Join(string(a.Dest), "archive"))
	if err != nil {
		if kept, err = safefile.Stage(filepath.Join(tempDir(t), "archive")); err != nil {
			return nil, nil, err
		}
	}
	if a.OnHost() {
		request := web.Request(t, src, a.ValidateCerts)
		request.Decompress = false // Some servers call a .tar.gz an encoded .tar.
		err = web.Download(ctx, t, request, kept)
	} else {
		err = receiveOne(ctx, t, kept)
	}
	if err != nil {
		kept.Close()
		return nil, nil, err
	}
	return kept.Reader(), kept.Close, nil
}

func receiveOne(ctx context.Context, t *sdk.Task, to io.Writer) error {
	manifest, err := sent{t}.manifest(ctx)
	if err != nil {
		return err
	}
	deliver := sent{t}.open(ctx, manifest.Entries)
	return deliver(manifest.Entries[0], to)
}
