package submission

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/sys/safefile"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// strayFiles takes the files from a job that could not be put in their own places.
const strayFiles = "drover-fetched"

// Take is Results.Take for the changes that each hands to save.
func (p *Packed) Take(each func(save func(*controllerv1.File, io.Reader) error) error) error {
	sent := sync.OnceValues(p.sent)
	var first error
	refused := 0
	var folders []*controllerv1.File
	err := each(func(file *controllerv1.File, content io.Reader) error {
		name := string(file.GetPath())
		files, err := sent()
		if err != nil {
			return err
		}
		had := files.Find(name)
		refusal := cmp.Or(p.checkPlace(file), checkConflict(had, file, content))
		if refusal == nil && file.GetFolder() && file.GetCollected() {
			folders = append(folders, file)
		}
		if refusal == nil {
			return apply(name, file, content, had != nil && had.GetLeftOut() == nil)
		}
		first = cmp.Or(first, refusal)
		refused++
		if file.GetSha256() == nil {
			return nil
		}
		return apply(filepath.Join(strayFiles, name), file, content, true)
	})
	for _, folder := range folders { // Only now do they stay as they are.
		err = cmp.Or(err, bundle.SetModified(string(folder.GetPath()), folder))
	}
	if err != nil || first == nil {
		return err
	}
	return diag.Errorf(diag.Pos{}, "%w", first).
		WithHint("%d of the job's changes were not made here; the files among them are in %s", refused, strayFiles)
}

// checkPlace also follows the client's own links, of which the job knows nothing.
func (p *Packed) checkPlace(file *controllerv1.File) error {
	if err := bundle.Receivable(p.receiveDirs, file); err != nil {
		return err
	}
	name := string(file.GetPath())
	dir, err := safefile.RealPath(filepath.Dir(name))
	if err != nil {
		return err
	}
	place := filepath.Join(dir, filepath.Base(name))
	if own, _ := safefile.RealPath(home.Dir()); bundle.Within(place, own) {
		return fmt.Errorf("a job may not change %s, which is in %s", name, home.EnvVar)
	}
	return bundle.Receivable(p.realReceiveDirs(), &controllerv1.File{Path: []byte(place)})
}

// checkConflict keeps a job from replacing what it has not seen. What it collected from a host is meant to, unless it is private.
func checkConflict(sent, file *controllerv1.File, content io.Reader) error {
	name := string(file.GetPath())
	info, err := os.Lstat(name)
	if err != nil || info.IsDir() && (file.GetFolder() || sent.GetFolder()) {
		return nil
	}
	if file.GetCollected() && (info.Mode().IsRegular() && file.GetMode()&0o077 != 0 || !info.IsDir() && file.GetLink() != nil) {
		return nil
	}
	if target, err := os.Readlink(name); err == nil && (sent.GetLink() != nil || target == string(file.GetLink())) {
		return nil
	}
	if now, err := describeRegular(name, info); err == nil &&
		(bytes.Equal(now.GetSha256(), sent.GetSha256()) || bytes.Equal(now.GetSha256(), sumOf(file, content))) {
		return nil
	}
	if sent == nil || sent.GetLeftOut() != nil {
		return fmt.Errorf("the job's %s would replace a file that was not in its bundle; send that with --bundle %[1]s", name)
	}
	return fmt.Errorf("%s was changed both here and by the job", name)
}

// sumOf gives a file's SHA-256, or nil. The content of an unsummed one is on this machine already, and is not used up.
func sumOf(file *controllerv1.File, content io.Reader) []byte {
	held, isHeld := content.(io.ReaderAt)
	if !isHeld || !bundle.IsUnsummed(file) {
		return file.GetSha256()
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(held, 0, file.GetSize())); err != nil {
		return nil
	}
	return sum.Sum(nil)
}

func describeRegular(name string, info fs.FileInfo) (*controllerv1.File, error) {
	if !info.Mode().IsRegular() {
		return nil, safefile.ErrNotRegular
	}
	return bundle.Describe(name, name)
}

// Download saves the files that a job wrote or fetched under dir, each at its path on the client.
func Download(ctx context.Context, c *client.Client, id, dir string, warn func(error)) error {
	return c.Download(ctx, id, func(file *controllerv1.File, content io.Reader) error {
		if err := bundle.CheckLinkBack(file); err != nil {
			warn(err)
			return nil
		}
		if file.GetRemoved() {
			return nil
		}
		return apply(dir+string(file.GetPath()), file, content, false)
	})
}

// apply makes one change, whole or not at all. What is at dest keeps its mode, unless the job has seen that.
func apply(dest string, file *controllerv1.File, content io.Reader, seen bool) error {
	if file.GetRemoved() {
		if err := os.Remove(dest); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dest), 0o777); err != nil {
		return err
	}
	old, _ := os.Lstat(dest) // Nil for a new file.
	mode := file.GetMode() & 0o777
	if old != nil && !seen && old.Mode().Type() != fs.ModeSymlink {
		mode = uint32(old.Mode().Perm())
	}
	if old == nil && mode == 0o666&^safefile.Umask() { // The job could not know of a default ACL here.
		mode &= safefile.CreatedPerm(filepath.Dir(dest), safefile.Umask())
	}
	switch {
	case file.GetLink() != nil:
		return cmp.Or(safefile.Symlink(string(file.GetLink()), dest), bundle.SetModified(dest, file))
	case file.GetFolder():
		return cmp.Or(os.MkdirAll(dest, 0o700), os.Chmod(dest, fs.FileMode(mode|0o700)))
	}
	if early, ok := content.(earlyContent); ok && early.path == dest {
		if commit(early.staged, old, mode, file) == nil { // If not, its folder may have turned out to be on another disk.
			return nil
		}
	}
	staged, err := safefile.Stage(dest)
	if err != nil {
		return err
	}
	defer staged.Close()
	if _, err := io.Copy(staged, content); err != nil {
		return err
	}
	return commit(staged, old, mode, file)
}

func commit(staged *safefile.Staged, old fs.FileInfo, mode uint32, file *controllerv1.File) error {
	if err := staged.SetModified(time.Unix(0, file.GetModified())); err != nil {
		return err
	}
	if err := staged.SetMeta(old, func(meta safefile.Meta) safefile.Meta {
		meta.Perm = mode
		return meta
	}); err != nil {
		return err
	}
	return staged.Commit()
}
