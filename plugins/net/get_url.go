package net

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/webclient"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/sdk/web"
	"github.com/drover-project/drover/plugins/spec"
)

// download is one run of get_url.
type download struct {
	spec.GetURL
	task     *sdk.Task
	dest     string
	attrs    *fileops.Attrs
	checksum *checksum
	sdk.Result
}

func runGetURL(ctx context.Context, t *sdk.Task, a spec.GetURL) (sdk.Result, error) {
	d := &download{GetURL: a, task: t, dest: string(a.Dest)}
	d.Values = sdk.NewValues("url", webclient.Redact(a.URL))
	start := time.Now()
	err := d.run(ctx)
	d.Values.Update(sdk.NewValues("dest", d.dest, "elapsed", secondsSince(start)))
	d.Values.Update(fileops.Describe(ctx, t, d.dest))
	return d.Result, err
}

func (d *download) run(ctx context.Context) error {
	request, err := newRequest(d.task, d.HTTP, d.Username, d.Timeout)
	if err != nil {
		return err
	}
	if d.attrs, err = fileops.Resolve(ctx, d.task, d.FileAttrs); err != nil {
		return err
	}
	if d.checksum, err = readChecksum(ctx, d.task, d.Checksum, request); err != nil {
		d.Values.Update(sdk.NewValues("checksum_dest", nil, "checksum_src", nil))
		return err
	}
	if d.checksum != nil && !d.Force && d.checksum.matches(d.dest) {
		err := d.setAttrs(ctx)
		d.Values.Update(sdk.NewValues("msg", "file already exists", "checksum_dest", nil, "checksum_src", nil))
		if d.Changed {
			d.Values.Set("msg", "file already exists but file attributes changed")
		}
		return err
	}
	askIfNewer(request, d.dest, d.Force || d.checksum != nil && fileops.Exists(d.dest))
	if d.task.CheckMode() {
		request.Method = http.MethodHead
	}
	response, err := request.Do(ctx)
	if err != nil {
		return fmt.Errorf("Request failed: %w", err) //nolint:staticcheck // Ansible's wording.
	}
	defer response.Close()
	d.Values.Set("msg", summary(response))
	switch response.Status {
	case http.StatusOK:
		return d.receive(ctx, response)
	case http.StatusNotModified:
		d.Values.Set("status_code", response.Status)
		return d.setAttrs(ctx)
	}
	return sdk.Fail("Request failed", "status_code", response.Status, "response", summary(response))
}

func (d *download) setAttrs(ctx context.Context) error {
	file, err := fileops.Inspect(d.task, d.dest, false)
	if err != nil {
		return err
	}
	changes, err := file.AttrChanges(ctx, d.attrs)
	if err != nil {
		return err
	}
	result, err := d.task.CarryOut(ctx, sdk.Plan{Changes: changes})
	d.Changed = result.Changed
	return err
}

var errUnchanged = errors.New("the download is what the file holds")

func (d *download) receive(ctx context.Context, response *webclient.Response) error {
	if fileops.IsDir(d.dest) {
		d.dest = fileIn(d.dest, response, response.URL.Path)
	}
	d.Values.Update(sdk.NewValues("src", d.dest, "checksum_src", nil, "checksum_dest", nil))
	old := ""
	if digest, err := filetree.SumFile(d.dest); err == nil {
		old = digest.Checksum()
		d.Values.Set("checksum_dest", old)
	}
	if d.task.CheckMode() { // Without the content, nothing shows that it is the same.
		d.Changed = true
		return nil
	}
	if dir := filepath.Dir(d.dest); !fileops.IsDir(dir) {
		return sdk.Fail(fmt.Sprintf("Destination %s does not exist", dir))
	}
	fill := func(to io.Writer) error { return d.verified(ctx, response, to, old) }
	err := d.replace(ctx, fill, response.Size)
	if errors.Is(err, errUnchanged) {
		err = d.setAttrs(ctx)
	}
	if err != nil {
		return err
	}
	if d.Values.Set("status_code", response.Status); response.URL.Scheme == "file" {
		d.Values.Set("status_code", nil)
	}
	return nil
}

func (d *download) replace(ctx context.Context, fill func(io.Writer) error, size int64) error {
	if d.TmpDest != "" {
		if info, err := os.Stat(string(d.TmpDest)); err != nil {
			return fmt.Errorf("%s directory does not exist.", d.TmpDest) //nolint:staticcheck // Ansible's wording.
		} else if !info.IsDir() {
			return fmt.Errorf("%s is a file but should be a directory.", d.TmpDest) //nolint:staticcheck // Ansible's wording.
		}
		content, release, err := spool(string(d.TmpDest), fill)
		if err != nil {
			return err
		}
		defer release()
		fill = copying(content)
	}
	file, err := fileops.Inspect(d.task, d.dest, false)
	if err != nil {
		return err
	}
	write := fileops.Write{Attrs: d.attrs, Safeguards: spec.Safeguards{Backup: d.Backup}, Size: max(size, 0), Birth: fileops.Moved}
	err = file.Replace(ctx, write, fill)
	if d.Changed = err == nil; file.Backup != "" {
		d.Values.Set("backup_file", file.Backup)
	}
	return err
}

func copying(content io.Reader) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := filetree.Copy(to, content)
		return err
	}
}

// verified writes out the body, and fails if it is not to take the old file's place.
func (d *download) verified(ctx context.Context, response *webclient.Response, to io.Writer, old string) error {
	sums := []hash.Hash{sha1.New(), md5.New()}
	if d.checksum != nil {
		sums = append(sums, d.checksum.newHash())
	}
	if err := web.Save(ctx, d.task, response, hashing{to, sums}); err != nil {
		return fmt.Errorf("download %s: %w", webclient.Redact(d.URL), err)
	}
	d.Values.Set("checksum_src", hexOf(sums[0]))
	if d.checksum != nil && hexOf(sums[2]) != d.checksum.want {
		return sdk.Fail(fmt.Sprintf("The checksum for %s did not match %s; it was %s.", d.dest, d.checksum.want, hexOf(sums[2])))
	}
	if d.Values.Set("md5sum", hexOf(sums[1])); hexOf(sums[0]) == old {
		return errUnchanged
	}
	return nil
}

// hashing feeds its sums side by side, since on a fast link they are what a download waits for.
type hashing struct {
	to   io.Writer
	sums []hash.Hash
}

func (h hashing) Write(data []byte) (int, error) {
	var group sync.WaitGroup
	defer group.Wait()
	for _, sum := range h.sums {
		group.Go(func() { sum.Write(data) })
	}
	return h.to.Write(data)
}
