//go:build linux

package bootroot

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// droppedCapabilities would reach past the namespaces, to this machine's kernel, clock and disks.
const droppedCapabilities = "-sys_module,-sys_time,-sys_rawio,-mknod,-syslog"

//go:embed boot.sh
var bootScript string

// machine is the power switch of a Host.
type machine struct {
	network             *Network
	dir, layers, cgroup string
	shared              string // Lines of INSIDE:OUTSIDE.
	number              int32

	mu       sync.Mutex
	init     *exec.Cmd
	off      chan struct{} // Closed when init has ended.
	boots    int
	rebooted Reboot
	retired  bool
}

// Reboot says what happens when a host reboots itself.
type Reboot struct {
	Delay      time.Duration // How long it stays off.
	Never      bool          // It stays off.
	KeepBootID bool          // As in a container, whose kernel does not restart.
}

// newCgroup gives systemd a subtree of its own, below the test's.
func newCgroup() (string, error) {
	mount, err := exec.Command("findmnt", "--noheadings", "--first-only", "--types", "cgroup2", "--output", "TARGET").Output()
	if err != nil {
		return "", fmt.Errorf("find the cgroup2 mount: %w", err)
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	_, path, _ := strings.Cut("\n"+string(own), "\n0::")
	path, _, _ = strings.Cut(path, "\n")
	return os.MkdirTemp(filepath.Join(string(bytes.TrimSpace(mount)), path), "drover-bootroot-")
}

func removeCgroup(dir string) error {
	var dirs []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	})
	for _, dir := range slices.Backward(dirs) {
		err = errors.Join(err, os.Remove(dir))
	}
	return err
}

func (m *machine) address() string { return fmt.Sprint(subnet, m.number) }

func (m *machine) powerOn(newBootID bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.retired {
		return nil
	}
	if newBootID {
		id := make([]byte, 16)
		_, _ = rand.Read(id)
		text := fmt.Appendf(nil, "%x-%x-%x-%x-%x\n", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		if err := os.WriteFile(filepath.Join(m.dir, "boot_id"), text, 0o444); err != nil {
			return err
		}
	}
	m.boots++
	cgroup := filepath.Join(m.cgroup, fmt.Sprint("boot", m.boots))
	console, err := os.OpenFile(filepath.Join(m.dir, "console"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err := errors.Join(err, os.Mkdir(cgroup, 0o755)); err != nil {
		return err
	}
	defer console.Close()
	cmd := exec.Command("sh", "-c", bootScript)
	cmd.Env = []string{
		"PATH=" + hostPath, "dir=" + m.dir, "layers=" + m.layers, "cgroup=" + cgroup,
		"address=" + m.address() + "/24", "dropped=" + droppedCapabilities, "folders=" + m.shared,
	}
	cmd.Stdout, cmd.Stderr = console, console
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid: true, Pdeathsig: syscall.SIGKILL,
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	proceed, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	defer proceed.Close()
	m.init, m.off = cmd, make(chan struct{})
	go m.watch(cmd, m.off)
	// A link of the last boot may linger, so each boot's has a new name.
	link := fmt.Sprintf("h%db%d", m.number, m.boots)
	if out, err := m.network.Try(fmt.Sprintf("ip link add %s type veth peer name eth0 address 02:00:00:00:00:%02x netns %d; ip link set %[1]s master lan up",
		link, m.number, cmd.Process.Pid)); err != nil {
		return fmt.Errorf("plug the host in: %w: %s", err, out)
	}
	_, err = fmt.Fprintln(proceed)
	return err
}

// watch plays the part of the firmware. The kernel reports a namespace's reboot as SIGHUP.
func (m *machine) watch(init *exec.Cmd, off chan struct{}) {
	_ = init.Wait()
	close(off)
	m.mu.Lock()
	plan := m.rebooted
	m.mu.Unlock()
	if init.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGHUP || plan.Never {
		return
	}
	time.Sleep(plan.Delay)
	if err := m.powerOn(!plan.KeepBootID); err != nil {
		m.network.t.Errorf("reboot: %v", err)
	}
}

func (m *machine) powerOff() {
	m.mu.Lock()
	init, off := m.init, m.off
	m.mu.Unlock()
	if init != nil {
		_ = init.Process.Kill()
		<-off
	}
}

func (m *machine) retire() error {
	m.mu.Lock()
	m.retired = true
	m.mu.Unlock()
	m.powerOff()
	return removeCgroup(m.cgroup)
}

// pid gives PID 1 as this machine numbers it, once that has left this machine's files behind.
func (m *machine) pid() (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.off:
		return 0, errOff
	default:
	}
	pid := m.init.Process.Pid
	if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) != "systemd\n" {
		return 0, errors.New("systemd has not started")
	}
	return pid, nil
}

var errOff = errors.New("the host is off")
