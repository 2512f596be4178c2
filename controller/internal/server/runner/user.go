package runner

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// uidLocks is shared by the machine's servers, so that no two give out the same uid.
const uidLocks = "/run/drover-job-uids"

// jobUser is a uid that no account has, and that no process had when the job took it.
type jobUser struct {
	uid  int
	lock *os.File
}

func takeUser(first, count int) (*jobUser, error) {
	start := rand.IntN(count) // A uid rests for as long as it can.
	for i := range count {
		u, err := lockUser(first + (start+i)%count)
		if err != nil {
			return nil, err
		} else if u == nil {
			continue
		}
		if pids, err := u.processes(); err == nil && len(pids) == 0 {
			return u, nil
		}
		u.release()
	}
	return nil, fmt.Errorf("no uid from %d to %d is free for the job; set first_job_uid to another range", first, first+count-1)
}

// lockUser gives nil for a uid that an account or a job has.
func lockUser(uid int) (*jobUser, error) {
	id := strconv.Itoa(uid)
	_, noUser := user.LookupId(id)
	if _, noGroup := user.LookupGroupId(id); noUser == nil || noGroup == nil {
		return nil, nil
	}
	if err := os.MkdirAll(uidLocks, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(uidLocks, id), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return nil, lock.Close()
	}
	return &jobUser{uid: uid, lock: lock}, nil
}

func (u *jobUser) release() { _ = u.lock.Close() }

// processes lists those that run as the uid. Zombies can do nothing, so they don't count.
func (u *jobUser) processes() (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && u.owns(pid) {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func (u *jobUser) owns(pid int) bool {
	dir := "/proc/" + strconv.Itoa(pid)
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) != nil || int(stat.Uid) != u.uid {
		return false
	}
	status, err := os.ReadFile(dir + "/status")
	return err == nil && (!bytes.Contains(status, []byte("\nState:\tZ")) || !bytes.Contains(status, []byte("\nThreads:\t1\n")))
}

// endProcesses kills what the job left behind: all that runs as its uid came from it.
func (u *jobUser) endProcesses() error {
	for range 200 {
		pids, err := u.processes()
		if err != nil || len(pids) == 0 {
			return err
		}
		for _, pid := range pids {
			// The handle keeps to one process, so the second look rules out a reused pid.
			if p, err := os.FindProcess(pid); err == nil {
				if u.owns(pid) {
					_ = p.Kill()
				}
				_ = p.Release()
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
	return errors.New("some of the job's processes outlive SIGKILL; the uid stays out of use while they do")
}
