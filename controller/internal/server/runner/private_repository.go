package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// privateRepository is git's folder of a repository on this machine that a job's user can't read.
// The process that fetches it gets a copy, so that it needs no more rights, and root runs no git.
type privateRepository struct{ *os.Root }

// openPrivate gives nil if the process can read the repository at path by itself, or there is none.
func openPrivate(path string) (*privateRepository, error) {
	if path == "" || os.Geteuid() != 0 || !isClosed(path) {
		return nil, nil
	}
	top, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	if err := checkNoLink(top, path); err != nil {
		return nil, err
	}
	root, err := top.OpenRoot(".git")
	if errors.Is(err, fs.ErrNotExist) { // It is bare.
		root, err = top.OpenRoot(".")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; name the main repository, not a worktree of it", err)
	}
	return &privateRepository{root}, nil
}

func isClosed(path string) bool {
	const othersMayPass = 0o001
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false
	}
	for dir := filepath.Join(target, ".git"); dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.IsDir() && info.Mode()&othersMayPass == 0 {
			return true
		}
	}
	return false
}

// checkNoLink keeps whoever may write on the way to path from having root read another repository.
func checkNoLink(root *os.Root, path string) error {
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	opened, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(dir.Fd())))
	if err == nil && opened != filepath.Clean(path) {
		return fmt.Errorf("a link leads to %s, which not all users may read; if that is meant, name it in server.yml", opened)
	}
	return err
}

// isAt spares a poll the copy. It knows only the usual places of a branch, and says no when in doubt.
func (p *privateRepository) isAt(branch, commit string) bool {
	ref := "refs/heads/" + branch
	if branch == "" {
		head, _ := p.read("HEAD")
		ref = strings.TrimSpace(strings.TrimPrefix(head, "ref:"))
	}
	loose, err := p.read(ref)
	if errors.Is(err, fs.ErrNotExist) {
		packed, _ := p.read("packed-refs")
		return strings.Contains(packed, "\n"+commit+" "+ref+"\n")
	}
	return loose == commit+"\n"
}

func (p *privateRepository) read(name string) (string, error) {
	const most = 16 << 20
	file, err := p.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, most))
	return string(text), err
}

// open takes only a plain file, since a pipe would hold up the server.
func (p *privateRepository) open(name string) (*os.File, error) {
	file, err := p.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a plain file", name), file.Close())
	}
	return file, nil
}

// copyTo makes the folder dir for the user uid, with at most room bytes. Only root may write to its parent.
func (p *privateRepository) copyTo(ctx context.Context, dir string, uid int, room int64) error {
	made := []string{dir}
	copyEntry := func(name string, entry fs.DirEntry, err error) error {
		target := filepath.Join(dir, name)
		if err == nil && entry.IsDir() {
			err = os.Mkdir(target, 0o700)
		} else if err == nil {
			err = p.copyFile(name, target, &room)
		}
		if errors.Is(err, fs.ErrNotExist) { // Not every repository has each part, and git's own temporary files come and go.
			return nil
		}
		made = append(made, target)
		return errors.Join(err, ctx.Err())
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	// A push writes objects before the refs that name them, so they are read the other way round.
	for _, part := range []string{"config", "HEAD", "refs", "packed-refs", "reftable", "shallow", "objects", "lfs"} {
		if err := fs.WalkDir(p.FS(), part, copyEntry); err != nil {
			return err
		}
	}
	for _, path := range slices.Backward(made) { // The top is last, so the user can't redirect any of this.
		if err := os.Lchown(path, uid, uid); err != nil {
			return err
		}
	}
	return nil
}

func (p *privateRepository) copyFile(name, target string, room *int64) error {
	from, err := p.open(name)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	size, err := io.Copy(to, io.LimitReader(from, *room+1))
	*room -= size
	if *room < 0 {
		err = errors.New("a copy of it is over job_disk; raise that, or let all users read the repository")
	}
	return errors.Join(err, to.Close())
}
