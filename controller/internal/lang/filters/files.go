package filters

import (
	"cmp"
	"io"
	"os"
	"path"
	"syscall"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/controller/internal/project/withheld"
)

// pathTests look at the controller's files, never at a host's.
func pathTests() testTable {
	tests := testTable{
		"abs":          {Func: withInput(asString, holds(path.IsAbs))},
		"directory":    fileTest(holds(isDirectory)),
		"file":         fileTest(holds(IsFile)),
		"link":         fileTest(holds(isLink)),
		"mount":        fileTest(holds(isMount)),
		"exists":       fileTest(holds(func(p string) bool { _, err := os.Stat(p); return err == nil })),
		"link_exists":  fileTest(holds(func(p string) bool { _, err := os.Lstat(p); return err == nil })),
		"same_file":    fileTest(isSameFile),
		"vaulted_file": fileTest(isVaultedFile),
	}
	return tests.withAliases(map[string]string{
		"is_abs": "abs", "is_dir": "directory", "is_file": "file", "is_link": "link",
		"is_mount": "mount", "is_same_file": "same_file",
	})
}

func (t testTable) withAliases(aliases map[string]string) testTable {
	for alias, name := range aliases {
		t[alias] = t[name]
	}
	return t
}

func fileTest(f func(*jinja.Call, string) (bool, error)) jinja.Test {
	return jinja.Test{Func: withInput(asString, func(c *jinja.Call, p string) (bool, error) {
		c.SeesFiles() // A task may make or remove the file.
		if err := c.Renderer.NeedTurn(); err != nil {
			return false, err
		}
		p, err := withheld.Locate(p)
		if err != nil {
			return false, err
		}
		return f(c, p)
	})}
}

// IsFile reports whether p leads to a regular file.
func IsFile(p string) bool {
	info, err := os.Stat(p)
	return err == nil && info.Mode().IsRegular()
}

func isDirectory(p string) bool {
	info, err := os.Stat(p)
	return err == nil && info.IsDir()
}

func isLink(p string) bool {
	_, err := os.Readlink(p)
	return err == nil
}

func isMount(p string) bool {
	var self, parent syscall.Stat_t
	return !isLink(p) && syscall.Stat(p, &self) == nil && syscall.Stat(p+"/..", &parent) == nil &&
		(self.Dev != parent.Dev || self.Ino == parent.Ino)
}

func isSameFile(c *jinja.Call, p string) (bool, error) {
	var other string
	if err := c.Unpack("f2", &other); err != nil {
		return false, err
	}
	a, errA := os.Stat(p)
	b, errB := os.Stat(other)
	return os.SameFile(a, b), cmp.Or(errA, errB)
}

func isVaultedFile(c *jinja.Call, p string) (bool, error) {
	f, err := os.Open(p)
	if err != nil {
		return false, err
	}
	defer f.Close()
	const enoughForTheHeader = 64
	head, err := io.ReadAll(io.LimitReader(f, enoughForTheHeader))
	return vault.IsEncrypted(head), cmp.Or(err, c.Unpack())
}
