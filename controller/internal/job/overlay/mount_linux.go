package overlay

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	workDir = "overlay-work"
	// options let a job rename a folder, give all its files one device, and spare its end a sync of the whole disk.
	options = "lowerdir=" + SentDir + ",upperdir=" + WrittenDir + ",workdir=" + workDir +
		",redirect_dir=on,xino=on,index=off,metacopy=off,volatile"
	// treeMountPoint is a folder that every machine has. Only the tree's own namespace sees it covered.
	treeMountPoint = "/dev"
)

func mountFailure(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %s: %w", ErrMount, step, err)
}

// onSpareThread calls do on a thread that ends afterwards, so that do may change its namespace.
func onSpareThread(do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			done <- do()
			return
		}
		defer runtime.UnlockOSThread() // The first thread never ends, so this only keeps it out of the way.
		done <- onSpareThread(do)
	}()
	return <-done
}

// keepMounts keeps the mounts of the thread's namespace from the rest of the machine.
func keepMounts() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "") }

func (t *Tree) fill(unpack func(dir string) error) error {
	if err := onSpareThread(t.mountMemory); err != nil {
		return mountFailure("mount a tmpfs that is never swapped out", err)
	}
	return unpack(fmt.Sprintf("/proc/self/fd/%d", t.root.Fd()))
}

func (t *Tree) mountMemory() (err error) {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := keepMounts(); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", treeMountPoint, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "noswap,mode=0700"); err != nil {
		return err
	}
	t.namespace, err = os.Open("/proc/thread-self/ns/mnt")
	if err == nil {
		t.root, err = os.Open(treeMountPoint)
	}
	return err
}

// Lend makes the folder name in dir a copy of the tree that belongs to the user. Only the process pid sees the copy,
// which must have a mount namespace of its own. After an ErrMount there is no such folder.
func (t *Tree) Lend(dir, name string, user *User, pid int) error {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/mnt", pid))
	if err != nil {
		return err
	}
	defer namespace.Close()
	err = onSpareThread(func() error {
		sent, err := t.cloneFor(user)
		if err != nil {
			return mountFailure("map the files to the job's user", err)
		}
		defer unix.Close(sent)
		if err := mountCopy(sent, namespace, dir, name, user.uid); err != nil {
			_ = os.Remove(dir + "/" + name)
			return mountFailure("mount an overlay in "+dir, err)
		}
		return nil
	})
	t.cache.noteFailure(err)
	return err
}

// cloneFor gives a mount of the tree that can only be read, and in which root's files are the user's. It moves the thread.
func (t *Tree) cloneFor(user *User) (mount int, err error) {
	if err := user.Prepare(); err != nil {
		return 0, err
	}
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return 0, err
	}
	if err := unix.Setns(int(t.namespace.Fd()), unix.CLONE_NEWNS); err != nil {
		return 0, err
	}
	mount, err = unix.OpenTree(int(t.root.Fd()), "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return 0, err
	}
	attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP | unix.MOUNT_ATTR_RDONLY, Userns_fd: uint64(user.namespace.Fd())}
	if err := unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH, &attributes); err != nil {
		_ = unix.Close(mount)
		return 0, err
	}
	return mount, nil
}

// userNamespace gives one in which root is uid. Only a new process can make one, and it has nothing else to do.
func userNamespace(uid int) (*os.File, error) {
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: uid, Size: 1}}
	maker := exec.Command("/proc/self/exe", "-h")
	maker.Env = []string{}
	maker.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
	if err := maker.Start(); err != nil {
		return nil, err
	}
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", maker.Process.Pid))
	_ = maker.Process.Kill()
	go func() { _ = maker.Wait() }()
	return namespace, err
}

// mountCopy works from within dir, since a path in the options could hold a comma.
func mountCopy(sent int, namespace *os.File, dir, name string, uid int) error {
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := keepMounts(); err != nil {
		return err
	}
	if err := unix.Chdir(dir); err != nil {
		return err
	}
	for _, folder := range []string{treeDir, WrittenDir, workDir, name} {
		if err := os.Mkdir(folder, 0o700); err != nil {
			return err
		}
	}
	if err := cmp.Or(os.Chown(WrittenDir, uid, uid), unix.MoveMount(sent, "", unix.AT_FDCWD, treeDir, unix.MOVE_MOUNT_F_EMPTY_PATH)); err != nil {
		return err
	}
	return unix.Mount("overlay", name, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
}
