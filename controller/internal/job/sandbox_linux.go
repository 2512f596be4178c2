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

func (s Sandbox) restrict() error {
	// The job's key is in this process's memory, out of reach of the commands that it starts.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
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
	return errors.Join(newest.RestrictPaths(rules...), newest.RestrictScoped())
}
