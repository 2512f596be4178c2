package safefile

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Symlink makes path a symbolic link to target, replacing any file or link there in one step.
func Symlink(target, path string) error {
	return replaceWith(path, func(name string) error { return unix.Symlink(target, name) })
}

// Link makes path another name of the file existing, replacing any file or link there in one step.
func Link(existing, path string) error {
	return replaceWith(path, func(name string) error { return unix.Link(existing, name) })
}

func replaceWith(path string, create func(name string) error) error {
	err := create(path)
	if !errors.Is(err, unix.EEXIST) {
		return pathError("link", path, err)
	}
	// Links can't be locked, so their temporary names are apart from those that are swept.
	name := tempName(path, -os.Getpid()) + strconv.FormatInt(time.Now().UnixNano(), 36)
	if err := create(name); err != nil {
		return pathError("link", path, err)
	}
	defer func() { _ = unix.Unlink(name) }() // Renaming one name of a file onto another leaves both.
	return pathError("replace", path, unix.Rename(name, path))
}

// RealPath makes path absolute and resolves its links, as far as they lead.
func RealPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = dir + "/" + path
	}
	links := 40 // As many as the kernel follows.
	return resolve(path, &links)
}

func resolve(path string, links *int) (string, error) {
	for ; *links > 0; *links-- {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved, nil
		}
		dir, err := resolve(Dir(strings.TrimRight(path, "/")), links)
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, filepath.Base(path))
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil //nolint:nilerr // It is no link, so it ends here.
		}
		if path = target; !filepath.IsAbs(target) {
			path = dir + "/" + target
		}
	}
	return "", pathError("resolve", path, unix.ELOOP)
}
