package job

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// minLandlock is the first version that guards truncation, from Linux 6.2.
const minLandlock = 3

// threadsLandlock is the first version that confines all of a process's threads as one.
const threadsLandlock = 8

// socketsLandlock is the first version that guards sockets in the file system.
const socketsLandlock = 9

// CheckLandlock says why this kernel can't keep a job from its server's files.
func CheckLandlock() error {
	if version, err := landlocksys.LandlockGetABIVersion(); err != nil || version < minLandlock {
		return errors.New("the server can't isolate jobs: run it as root with the right to mount (CAP_SYS_ADMIN), or on Linux 6.2 or later with Landlock enabled")
	}
	return nil
}

// CheckSession refuses a user whose own systemd a job could ask to run anything, unconfined.
func CheckSession() error {
	version, _ := landlocksys.LandlockGetABIVersion()
	return checkSession(version, "/run/user/"+strconv.Itoa(os.Geteuid()))
}

func checkSession(landlockVersion int, runtimeDir string) error {
	if _, err := os.Stat(runtimeDir + "/systemd/private"); err == nil && landlockVersion < socketsLandlock {
		return errors.New("on this kernel, a job could reach the CA keys through this user's login session; run the server as root, or as a user who never logs in")
	}
	return nil
}

func (s Sandbox) enter() (own accounts, err error) {
	if s.Entered {
		return nil, hideMemory()
	}
	if err := s.limit(); err != nil {
		return nil, err
	}
	if err = s.makeFolders(); err == nil && !s.Landlock {
		if own, err = s.copyAccounts(); err == nil {
			err = s.makeView()
		}
	}
	if err == nil && s.UID != 0 {
		err = errors.Join(syscall.Setgroups(nil), syscall.Setgid(s.UID), syscall.Setuid(s.UID))
	}
	if err != nil {
		return nil, err
	}
	return own, s.restrict()
}

func (s Sandbox) limit() error {
	// When the machine runs out of memory, the kernel kills a job and not its server. Some containers forbid this.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	var threads unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &threads); err != nil {
		return err
	}
	maxThreads := s.MaxThreads
	if s.UID == 0 { // The kernel counts all of the user's, so this only leaves the server room for its own.
		maxThreads = threads.Cur / 2
	}
	return errors.Join(lowerLimit(unix.RLIMIT_NPROC, maxThreads), lowerLimit(unix.RLIMIT_FSIZE, s.MaxFileSize))
}

func lowerLimit(resource int, to uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return err
	}
	return unix.Setrlimit(resource, &unix.Rlimit{Cur: min(limit.Cur, to), Max: min(limit.Max, to)})
}

// hideMemory keeps the job's key out of reach of the commands that it starts.
func hideMemory() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

func (s Sandbox) restrict() error {
	if err := hideMemory(); err != nil {
		return err
	}
	if err := landlocksys.AllThreadsPrctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil { // Unlike Go's own, it works with cgo too.
		return fmt.Errorf("give up new privileges: %w", err)
	}
	if !s.Landlock {
		return nil
	}
	if err := CheckLandlock(); err != nil {
		return err
	}
	rules := []landlock.Rule{
		landlock.RWDirs(s.Dir).WithRefer().WithResolveUnix(),
		landlock.RWFiles("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom").IgnoreIfMissing(),
	}
	for _, path := range s.readable() {
		info, err := os.Stat(path)
		if err == nil && info.IsDir() {
			rules = append(rules, landlock.RODirs(path))
		} else if err == nil {
			rules = append(rules, landlock.ROFiles(path))
		}
	}
	newest := landlock.V9.BestEffort()
	if err := errors.Join(newest.RestrictPaths(rules...), newest.RestrictScoped()); err != nil {
		return err
	}
	if version, _ := landlocksys.LandlockGetABIVersion(); version < threadsLandlock {
		return s.startAgain()
	}
	return nil
}

// startAgain puts all threads in one Landlock domain. With one each, the network guard
// could not look into the commands that another thread has started.
func (s Sandbox) startAgain() error {
	descriptors := []uintptr{3, folderDescriptor, 5}
	if s.Journal {
		descriptors = append(descriptors, journalDescriptor)
	}
	for _, inherited := range descriptors {
		if _, err := unix.FcntlInt(inherited, unix.F_SETFD, 0); err != nil {
			return err
		}
	}
	s.Entered = true
	return syscall.Exec("/proc/self/exe", append([]string{os.Args[0]}, s.Args()...), os.Environ())
}
