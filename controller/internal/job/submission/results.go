package submission

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/sys/safefile"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func isPrivate(file *controllerv1.File) bool { return file.GetMode()&0o077 == 0 }

// TakeResults saves the files of the job that ran the spec.
func (p *Packed) TakeResults(ctx context.Context, c *client.Client, id string) error {
	return Download(ctx, c, id, p.placeFetched(p.warn), p.warn)
}

// placeFetched lets a job write in the project, the working folder and the temporary folder,
// but not to hidden files there: a server has no business with a client's keys or hooks.
// Nor does a password that the job made replace one that it was never shown.
func (p *Packed) placeFetched(warn func(error)) func(*controllerv1.File) string {
	return func(file *controllerv1.File) string {
		path, why := string(file.GetPath()), "is outside the project or hidden"
		allowed := !bundle.Within(path, home.Dir()) && slices.ContainsFunc(append([]string{p.cwd, os.TempDir()}, p.roots...), func(dir string) bool {
			return dir != "/" && bundle.Within(path, dir) && !strings.Contains(path[len(dir):], "/.")
		})
		if _, err := os.Lstat(path); allowed && err == nil && isPrivate(file) &&
			!slices.ContainsFunc(p.spec.GetFiles(), func(sent *controllerv1.File) bool { return string(sent.GetPath()) == path }) {
			allowed, why = false, "would replace a private file that was not in the bundle"
		}
		if allowed {
			return path
		}
		stray := filepath.Join(strayFetches, path)
		warn(fmt.Errorf("the job fetched %s, which %s; it is in %s instead", path, why, stray))
		return stray
	}
}

// Download saves each file of a job where place says, whole or not at all.
func Download(ctx context.Context, c *client.Client, id string, place func(*controllerv1.File) string, warn func(error)) error {
	return c.Download(ctx, id, func(file *controllerv1.File, content io.Reader) error {
		target := string(file.GetLink())
		// Through any other link, a later job could write where place would not let it.
		if target != "" && (filepath.IsAbs(target) || strings.Contains("/"+target, "/.")) {
			warn(fmt.Errorf("the job fetched %s, a link to %s, which was not made: a job's link may lead only below its own folder", file.GetPath(), target))
			return nil
		}
		dest := place(file)
		switch err := os.MkdirAll(filepath.Dir(dest), 0o777); {
		case err != nil:
			return err
		case file.GetFolder():
			return os.MkdirAll(dest, 0o777)
		case target != "":
			return safefile.Symlink(target, dest)
		}
		return saveFetched(dest, file, content)
	})
}

func saveFetched(dest string, file *controllerv1.File, content io.Reader) error {
	staged, err := safefile.Stage(dest)
	if err != nil {
		return err
	}
	defer staged.Close()
	if _, err := io.Copy(staged, content); err != nil {
		return err
	}
	old, err := os.Lstat(dest)
	if err == nil && !old.Mode().IsRegular() {
		return &fs.PathError{Op: "replace", Path: dest, Err: safefile.ErrNotRegular}
	}
	if err := staged.SetModified(time.Unix(0, file.GetModified())); err != nil {
		return err
	}
	if err := staged.SetMeta(old, func(meta safefile.Meta) safefile.Meta {
		if meta.Perm |= file.GetMode() & 0o111 &^ safefile.Umask(); isPrivate(file) {
			meta.Perm &= 0o700
		}
		return meta
	}); err != nil {
		return err
	}
	return staged.Commit()
}
