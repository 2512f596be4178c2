package cli

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/internal/sys/safefile"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func isPrivate(file *controllerv1.File) bool { return file.GetMode()&0o077 == 0 }

// downloadFetched saves each file of a job where place says, whole or not at all.
func downloadFetched(ctx context.Context, c *client.Client, id string, place func(*controllerv1.File) string, warn func(error)) error {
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
