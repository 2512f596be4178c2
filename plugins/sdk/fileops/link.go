package fileops

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
)

// ContentOnly makes a file that was reached through a link take only content. As under Ansible, the
// task's owner, group and context then go to the link itself, and its mode to neither.
func (f *File) ContentOnly() *File {
	f.contentOnly = f.link != nil
	return f
}

// Child inspects an entry of the directory f. It counts as reached through the same link as f.
func (f *File) Child(name string) (*File, error) {
	child, err := Inspect(f.task, filetree.Join(f.Path, name), false)
	if err == nil {
		child.link = f.link
	}
	return child, err
}

// linkChanges is AttrChanges for a file that takes only content.
func (f *File) linkChanges(ctx context.Context, a *Attrs) ([]sdk.Change, error) {
	now := safefile.Meta{Perm: 0o666 &^ safefile.Umask()}
	if f.Exists() {
		now = safefile.MetaOf(f.Info)
	}
	if a.mode.Apply(now.Perm, false) != now.Perm {
		f.task.Warn("mode is not applied, since %s is a link; to set it, name %s", f.link.Path, f.Path)
	}
	return f.link.AttrChanges(ctx, a)
}

// Planted returns an error if the file was reached through another user's link, and is not that user's own.
// Giving it an owner or a mode could hand any file of the host to whoever made the link.
func (f *File) Planted() error {
	if f.link == nil {
		return nil
	}
	for path := f.link.Path; ; {
		info, missing := os.Lstat(path)
		target, notLink := os.Readlink(path)
		if missing != nil || notLink != nil {
			return nil //nolint:nilerr // The chain of links ends here.
		}
		maker := safefile.MetaOf(info).UID
		if maker != 0 && maker != os.Geteuid() && (!f.Exists() || safefile.MetaOf(f.Info).UID != maker) {
			return fmt.Errorf("%s is a link of user %d to %s, which is not theirs, so its owner and mode are not changed; "+
				"name the real path, or set follow: false", path, maker, f.Path)
		}
		if !filepath.IsAbs(target) {
			target = filetree.Join(safefile.Dir(path), target)
		}
		path = target
	}
}

// MayTake is Planted, if the attributes would give anyone a right to the file that they lack now.
func (f *File) MayTake(a *Attrs) error {
	if f.link == nil {
		return nil
	}
	now := safefile.Meta{Perm: 0o666 &^ safefile.Umask(), UID: os.Geteuid(), GID: os.Getegid()}
	if f.Exists() {
		now = safefile.MetaOf(f.Info)
	}
	want := a.Meta(now, f.IsDir())
	if want.UID == now.UID && want.GID == now.GID && want.Perm&^now.Perm == 0 {
		return nil
	}
	return f.Planted()
}

// model returns the file whose owner and mode new content starts from. Content that replaces
// a link starts from those of the file behind it, so that it is no more open than that was.
func (f *File) model(w Write) (*File, error) {
	if !f.IsLink() || w.Fresh || !Exists(f.Path) {
		return f, nil
	}
	return Inspect(f.task, f.Path, true)
}
