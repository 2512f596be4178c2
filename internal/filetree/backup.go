package filetree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// suffix ends the name of each backup.
func (o *Options) suffix() string {
	if o.Suffix != nil {
		return *o.Suffix
	}
	if o.BackupDir != "" {
		return ""
	}
	return "~"
}

// backsUpBeside reports whether backups stay in the directories of their files.
func (o *Options) backsUpBeside() bool { return o.Backup && o.BackupDir == "" }

func (o *Options) isBackup(name string) bool {
	return o.backsUpBeside() && strings.HasSuffix(name, o.suffix())
}

// findBackupDir resolves its links now, so that none that the sender makes can lead backups elsewhere.
func (p *planner) findBackupDir() (err error) {
	switch dir := p.options.BackupDir; {
	case path.IsAbs(dir):
		p.backupDir, err = safefile.RealPath(dir)
	case dir != "":
		p.backupDir, err = safefile.RealPath(Join(p.root, dir))
	}
	return err
}

// remove deletes a file, which is backed up first, or an empty directory.
func (m *Mirror) remove(path string) error {
	if !m.options.isBackup(path) {
		if err := m.backUp(path, false); err != nil {
			return err
		}
	}
	return os.Remove(path)
}

// backUp keeps what is at file, unless that is a directory. One that will be overwritten is copied, and any other linked.
func (m *Mirror) backUp(file string, overwritten bool) error {
	if !m.options.Backup {
		return nil
	}
	info, err := os.Lstat(file)
	if safefile.Missing(err) || err == nil && info.IsDir() {
		return nil
	} else if err != nil {
		return err
	}
	backup, err := m.backupPath(file)
	if err != nil {
		return err
	}
	if !overwritten {
		err = safefile.Link(file, backup)
		if !errors.Is(err, syscall.EXDEV) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return copyFile(file, backup, info)
}

// backupPath makes the directories that a backup needs, each like the one that it stands for.
func (m *Mirror) backupPath(file string) (string, error) {
	if m.backupDir == "" {
		return file + m.options.suffix(), nil
	}
	name, err := filepath.Rel(m.base, file)
	if err != nil {
		return "", err
	}
	dir := Join(m.backupDir, path.Dir(name))
	if resolved, err := safefile.RealPath(dir); err != nil || resolved != dir {
		return "", errors.Join(err, fmt.Errorf("a link is in the way of the backups in %s; move it away", dir))
	}
	return Join(m.backupDir, name) + m.options.suffix(), m.makeBackupDir(path.Dir(name))
}

func (m *Mirror) makeBackupDir(name string) error {
	dir := Join(m.backupDir, name)
	if _, err := os.Lstat(dir); err == nil {
		return nil
	}
	if name == "." {
		return os.MkdirAll(dir, 0o777)
	}
	if err := m.makeBackupDir(path.Dir(name)); err != nil {
		return err
	}
	model, err := os.Stat(Join(m.base, name))
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	meta := metaFor(model)
	meta.Perm |= 0o700
	return safefile.SetMeta(dir, meta)
}

// metaFor is a file's mode and, where this user may give them, its owner and group.
func metaFor(model fs.FileInfo) safefile.Meta {
	meta := safefile.MetaOf(model)
	if os.Geteuid() != 0 {
		meta.UID = os.Geteuid()
		meta.GID = os.Getegid()
	}
	return meta
}

func copyFile(from, to string, info fs.FileInfo) error {
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return safefile.Symlink(target, to)
	}
	source, info, err := safefile.OpenRegular(from)
	if err != nil {
		return err
	}
	defer source.Close()
	staged, err := safefile.Stage(to)
	if err != nil {
		return err
	}
	defer staged.Close()
	staged.Model = from
	if _, err := io.Copy(staged, source); err != nil {
		return err
	}
	err = errors.Join(staged.SetModified(info.ModTime()), staged.SetMeta(info, func(meta safefile.Meta) safefile.Meta { return meta }))
	if err != nil {
		return err
	}
	return staged.Commit()
}
