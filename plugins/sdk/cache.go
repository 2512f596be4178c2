package sdk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/drover-project/drover/internal/wire"
)

// CacheDir returns a folder for what only saves time, which nobody but the task's user can read or change.
// It is in the agent's state. Other users can't enter that, and get a folder where Ansible has its own.
func (t *Task) CacheDir() (string, error) {
	dirs := []string{os.Getenv(wire.PluginCacheKey)}
	name := fmt.Sprintf("drover-cache-%d", os.Geteuid())
	if home := t.Getenv("HOME"); ownFolder(os.Stat(home)) {
		dirs = append(dirs, filepath.Join(home, ".ansible", "tmp", name))
	}
	for _, parent := range []string{"/var/tmp", "/tmp", t.Getenv("TMPDIR")} {
		dirs = append(dirs, filepath.Join(parent, name))
	}
	var problems error
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			continue
		}
		err := makePrivate(dir)
		if err == nil {
			return dir, nil
		}
		problems = errors.Join(problems, err)
	}
	return "", problems
}

func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(dir); !ownFolder(info, err) || info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s is not private to this user", dir)
	}
	const readWriteSearch = 7
	return syscall.Access(dir, readWriteSearch)
}

func ownFolder(info fs.FileInfo, err error) bool {
	return err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
