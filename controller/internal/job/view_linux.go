package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWIPC

// sharedMemory is the size of a job's /dev/shm, which counts neither as its memory nor as its disk.
const sharedMemory = "256m"

// CanHaveView says whether this process may give a job namespaces, as root in a container often may not.
func CanHaveView() bool {
	// The child makes them and mounts, and only then finds that there is no such program.
	probe := exec.Command("/dev/null/none")
	probe.SysProcAttr = &syscall.SysProcAttr{Unshareflags: namespaces}
	return errors.Is(probe.Start(), syscall.ENOTDIR)
}

// Attributes are those to start the job's process with.
func (s Sandbox) Attributes() *syscall.SysProcAttr {
	if s.Landlock {
		return &syscall.SysProcAttr{Setsid: true}
	}
	return &syscall.SysProcAttr{Setsid: true, Cloneflags: namespaces}
}

// cover is what a job sees at a path: source, or with none an empty folder of some mode.
type cover struct {
	path   string
	source *os.File
	mode   string
}

// makeView gives the job its own copy of each folder that all users may write to, and hides what it must not see.
func (s Sandbox) makeView() error {
	own, _ := os.Readlink("/proc/self/ns/mnt")
	if parents, _ := os.Readlink("/proc/" + strconv.Itoa(os.Getppid()) + "/ns/mnt"); own == parents {
		return errors.New("only a server may start a job's process")
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	covers, err := s.covers()
	for _, c := range covers {
		if err == nil {
			if err = c.apply(); err != nil {
				err = fmt.Errorf("mount on %s: %w", c.path, err)
			}
		}
		_ = c.source.Close()
	}
	// Other jobs' commands may hold secrets. Linux refuses this before 5.8, and so do some containers.
	_ = unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "hidepid=invisible")
	return err
}

// covers opens every source while it can still be reached, and puts folders before what is in them.
func (s Sandbox) covers() (covers []cover, err error) {
	show := func(source, at string) {
		for _, path := range resolved([]string{at}) {
			file, failed := os.OpenFile(source, unix.O_PATH, 0)
			covers, err = append(covers, cover{path: path, source: file}), cmp.Or(err, failed)
		}
	}
	for _, path := range resolved(s.Hidden) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			covers = append(covers, cover{path: path, mode: "0755"})
		} else {
			show(os.DevNull, path)
		}
	}
	for _, path := range resolved([]string{"/dev/shm", "/dev/mqueue", "/run/lock"}) {
		covers = append(covers, cover{path: path, mode: "1777"})
	}
	for _, file := range accountFiles() {
		show(s.copyOf(file), file)
	}
	for seenAt, dir := range tempFolders {
		show(filepath.Join(s.Dir, dir), seenAt)
	}
	for _, path := range resolved(append([]string{s.Dir}, s.Readable...)) {
		show(path, path)
	}
	slices.SortStableFunc(covers, func(a, b cover) int { return cmp.Compare(a.path, b.path) })
	return covers, err
}

func (c cover) apply() error {
	_, hidden := os.Stat(c.path)
	if c.source == nil {
		if hidden != nil {
			return nil
		}
		return unix.Mount("tmpfs", c.path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "size="+sharedMemory+",mode="+c.mode)
	}
	info, err := c.source.Stat()
	switch {
	case err != nil || hidden == nil:
	case c.source.Name() == os.DevNull:
		return nil
	case info.IsDir():
		err = os.MkdirAll(c.path, 0o755)
	default:
		err = errors.Join(os.MkdirAll(filepath.Dir(c.path), 0o755), os.WriteFile(c.path, nil, 0o600))
	}
	if err != nil {
		return err
	}
	return unix.Mount("/proc/self/fd/"+strconv.Itoa(int(c.source.Fd())), c.path, "", unix.MS_BIND|unix.MS_REC, "")
}
