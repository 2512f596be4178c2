package runner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const folderPrefix = "drover-job-"

// makeFolder gives a job's folder, open and locked. The server and the job's process both hold that lock,
// so a folder without it is left over, whichever server made it.
func (r *Runner) makeFolder(id string) (*os.File, error) {
	parent, err := filepath.EvalSymlinks(r.WorkDir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(parent, folderPrefix+id)
	_ = r.sweep(path) // What stays is in the way, which Mkdir says.
	err = os.Mkdir(path, 0o700)
	if errors.Is(err, fs.ErrExist) { // The job has been queued again, and its first folder is not swept yet.
		path, err = os.MkdirTemp(parent, folderPrefix+id+"-")
	}
	if err != nil {
		return nil, err
	}
	folder, err := os.Open(path)
	if err == nil {
		err = unix.Flock(int(folder.Fd()), unix.LOCK_EX)
	}
	if err != nil {
		return nil, errors.Join(err, folder.Close(), os.Remove(path))
	}
	return folder, nil
}

// Sweep clears away the folders and processes of jobs whose server was killed, and the shared files that no job wants.
func (r *Runner) Sweep() error {
	r.Trees.Expire(time.Now())
	r.spare.check()
	entries, err := os.ReadDir(r.WorkDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), folderPrefix) {
			err = errors.Join(err, r.sweep(filepath.Join(r.WorkDir, entry.Name())))
		}
	}
	return err
}

func (r *Runner) sweep(path string) error {
	folder, err := os.OpenFile(path, unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil // It is gone, or another user's.
	}
	defer folder.Close()
	var stat unix.Stat_t
	if unix.Fstat(int(folder.Fd()), &stat) != nil || int(stat.Uid) != os.Geteuid() {
		return nil
	}
	if names, _ := folder.Readdirnames(1); len(names) == 0 && time.Since(time.Unix(stat.Mtim.Unix())) < time.Minute {
		return nil // Its server may be about to lock it.
	}
	if unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return nil
	}
	var user *jobUser
	if uid := int(stat.Gid); os.Geteuid() == 0 && uid >= r.FirstUID && uid < r.FirstUID+r.UIDs {
		if user, err = lockUser(uid); err != nil {
			return err
		}
	}
	return clearAway(path, user)
}

// clearAway removes a job's folder and, if it had a user, ends what still runs as that and releases it.
func clearAway(path string, user *jobUser) error {
	if user != nil {
		defer user.release() // Not before the files are gone, which the uid's next job could read.
		if err := user.endProcesses(); err != nil {
			return err
		}
	}
	return removeAll(path)
}

// removeAll also removes the folders that a job has made read-only.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
		_ = root.Close()
	}
	return os.RemoveAll(dir)
}
