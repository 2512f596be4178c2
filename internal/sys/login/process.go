package login

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// entryName is the name under which this program is started to set a process up.
const entryName = "drover-login"

// Process is what a login gives a process, beside its environment and folder.
type Process struct {
	UID, GID uint32
	Groups   []uint32
	Umask    uint32
	// Limits has keys such as "soft nofile". Those that it lacks are inherited.
	Limits   map[string]uint64
	Priority int
}

// Own is this process's, with nothing to change.
func Own() Process {
	return Process{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()), Umask: ownUmask()}
}

func ownUmask() uint32 { return safefile.Umask() }

// Equal reports whether a process that was started as one can stand for the other.
func (p Process) Equal(other Process) bool {
	return p.UID == other.UID && p.GID == other.GID && p.Umask == other.Umask && p.Priority == other.Priority &&
		slices.Equal(p.Groups, other.Groups) && maps.Equal(p.Limits, other.Limits)
}

// WithLimit returns p with one more limit.
func (p Process) WithLimit(key string, value uint64) Process {
	limits := map[string]uint64{}
	maps.Copy(limits, p.Limits)
	limits[key] = value
	p.Limits = limits
	return p
}

// DeferAddressSpace is for starting a Go program, which reserves over a gigabyte of addresses that it never uses.
// It takes that limit out of p, and returns the shell commands that set it, for the program's children.
func (p Process) DeferAddressSpace() (rest Process, ulimit string) {
	p.Limits = maps.Clone(p.Limits)
	if hard, ok := p.Limits["hard as"]; ok {
		if soft, ok := p.Limits["soft as"]; !ok || soft > hard {
			p.Limits["soft as"] = hard
		}
	}
	for _, side := range [][2]string{{"soft as", "-S"}, {"hard as", "-H"}} {
		if limit, ok := p.Limits[side[0]]; ok && limit != math.MaxUint64 {
			ulimit += fmt.Sprintf("ulimit %s -v %d; ", side[1], limit>>10)
			delete(p.Limits, side[0])
		}
	}
	return p, ulimit
}

// credential is nil if there is nothing to change, since a user namespace may forbid setting groups.
func (p Process) credential() *syscall.Credential {
	plainRoot := p.UID == 0 && p.GID == 0 && os.Getegid() == 0 && len(p.Groups) <= 1
	if os.Geteuid() != 0 || plainRoot {
		return nil
	}
	return &syscall.Credential{Uid: p.UID, Gid: p.GID, Groups: p.Groups}
}

// Prepare makes cmd, which must have a SysProcAttr, start as p. Go can't set a child's
// umask or limits, so for those it starts this program first, which must call EnterIfAsked.
func (p Process) Prepare(cmd *exec.Cmd) {
	if p.Umask == ownUmask() && len(p.Limits) == 0 && p.Priority == 0 {
		cmd.SysProcAttr.Credential = p.credential()
		return
	}
	encoded, _ := json.Marshal(p) // It holds only numbers.
	cmd.Args = append([]string{entryName, string(encoded), cmd.Path}, cmd.Args...)
	cmd.Path = OwnBinary()
}

// EnterIfAsked becomes the program that Prepare was given, if this process was started for that.
func EnterIfAsked() {
	if len(os.Args) < 4 || os.Args[0] != entryName {
		return
	}
	runtime.LockOSThread() // Linux keeps a priority for each thread.
	var p Process
	err := json.Unmarshal([]byte(os.Args[1]), &p)
	if err == nil {
		err = p.enter()
	}
	if err == nil {
		err = syscall.Exec(os.Args[2], os.Args[3:], os.Environ())
	}
	fmt.Fprintf(os.Stderr, "start %s as user %d: %v\n", os.Args[3], p.UID, err)
	os.Exit(1)
}

func (p Process) enter() error {
	unix.Umask(int(p.Umask))
	if p.Priority != 0 {
		_ = unix.Setpriority(unix.PRIO_PROCESS, 0, p.Priority) // A container may forbid a higher one.
	}
	for item, resource := range resources {
		if err := p.setLimit(item, resource); err != nil {
			return fmt.Errorf("set the limit %s: %w", item, err)
		}
	}
	credential := p.credential()
	if credential == nil {
		return nil
	}
	var groups []int
	for _, gid := range credential.Groups {
		groups = append(groups, int(gid))
	}
	if err := syscall.Setgroups(groups); err != nil {
		return err
	}
	if err := syscall.Setgid(int(credential.Gid)); err != nil {
		return err
	}
	return syscall.Setuid(int(credential.Uid))
}

// usualOpenFiles is the soft limit that systemd gives sshd. Go has raised this process's own, and hides what it was.
const usualOpenFiles = 1024

// setLimit goes as far as it may: in a container, even root can't raise a hard limit.
func (p Process) setLimit(item string, resource int) error {
	soft, hasSoft := p.Limits["soft "+item]
	hard, hasHard := p.Limits["hard "+item]
	if !hasSoft && !hasHard {
		return nil
	}
	var own syscall.Rlimit
	if err := syscall.Getrlimit(resource, &own); err != nil {
		return err
	}
	if !hasHard {
		hard = own.Max
	}
	if !hasSoft {
		soft = own.Cur
		if item == "nofile" {
			soft = usualOpenFiles
		}
	}
	if syscall.Setrlimit(resource, &syscall.Rlimit{Cur: min(soft, hard), Max: hard}) == nil {
		return nil
	}
	hard = min(hard, own.Max)
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: min(soft, hard), Max: hard})
}
