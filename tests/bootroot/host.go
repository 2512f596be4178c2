//go:build linux

package bootroot

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

const hostPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Options names Debian packages. Each distinct value costs one download, and then is cached.
type Options struct {
	// Packages are installed.
	Packages []string
	// Repository is offered, with all that it needs, by the host's only apt source.
	Repository []string
	// Shared shows folders of this machine (the values) on the host (at the keys), read-only.
	Shared map[string]string
}

// Host is a booted root.
type Host struct {
	Name, Address string
	Network       *Network

	t       testing.TB
	machine *machine
}

// Boot returns once systemd has finished starting a new host, which has no agent.
func (n *Network) Boot(name string, options Options) *Host {
	t := n.t
	t.Helper()
	m := &machine{network: n, dir: t.TempDir(), number: n.hosts.Add(1) + 9}
	for inside, outside := range options.Shared {
		m.shared += inside + ":" + outside + "\n"
	}
	var err error
	if m.layers, err = layers(options); err != nil {
		t.Fatal(err)
	}
	if m.cgroup, err = newCgroup(); err != nil {
		t.Fatal(err)
	}
	h := &Host{Name: name, Address: m.address(), Network: n, t: t, machine: m}
	t.Cleanup(h.cleanUp)
	writeFile(t, filepath.Join(m.dir, "upper/etc/hostname"), []byte(name+"\n"), 0o644)
	writeFile(t, filepath.Join(m.dir, "upper/etc/hosts"), []byte("127.0.0.1 localhost "+name+"\n"), 0o644)
	writeFile(t, filepath.Join(m.dir, "upper/etc/machine-id"), fmt.Appendf(nil, "%032x\n", m.number), 0o444)
	writeFile(t, filepath.Join(m.dir, "upper/etc/resolv.conf"), nil, 0o644)
	if err := errors.Join(os.Mkdir(filepath.Join(m.dir, "work"), 0o755), os.Mkdir(filepath.Join(m.dir, "root"), 0o755)); err != nil {
		t.Fatal(err)
	}
	h.PowerOn()
	return h
}

func (h *Host) cleanUp() {
	if h.t.Failed() {
		journal, _ := h.Try("journalctl --no-pager --lines 40")
		h.t.Logf("the journal of %s ends:\n%s", h.Name, journal)
	}
	if err := h.machine.retire(); err != nil {
		h.t.Error(err)
	}
}

// PowerOn boots a host that is off, and waits for systemd.
func (h *Host) PowerOn() {
	h.t.Helper()
	if err := h.machine.powerOn(true); err != nil {
		h.t.Fatal(err)
	}
	Await(h.t, h.Name+" to boot", func() error {
		out, err := h.Try("systemctl is-system-running --wait")
		if errors.Is(err, errOff) {
			console, _ := os.ReadFile(filepath.Join(h.machine.dir, "console"))
			h.t.Fatalf("%s did not boot:\n%s", h.Name, console)
		}
		if out == "running" || out == "degraded" {
			return nil
		}
		return fmt.Errorf("%s: %w", out, err)
	})
}

// PowerOff pulls the plug.
func (h *Host) PowerOff() { h.machine.powerOff() }

// OnReboot says what the host's later reboots do. By default it comes back at once, with a new boot id.
func (h *Host) OnReboot(plan Reboot) {
	h.machine.mu.Lock()
	defer h.machine.mu.Unlock()
	h.machine.rebooted = plan
}

// Command prepares a program to run on the host as root, not through the agent.
func (h *Host) Command(name string, args ...string) *exec.Cmd {
	pid, err := h.machine.pid()
	// A shutdown stops every process. If nsenter forked, it would then stop itself for good,
	// and its unreaped child would keep the host from ending. So a shell does the forking.
	cmd := exec.Command("nsenter", append([]string{
		"--all", "--no-fork", "--target", strconv.Itoa(pid), "sh", "-c", `"$@"; exit $?`, "sh",
		"setpriv", "--bounding-set", droppedCapabilities, name,
	}, args...)...)
	cmd.Env = []string{"PATH=" + hostPath, "HOME=/root", "LANG=C.UTF-8", "DEBIAN_FRONTEND=noninteractive"}
	cmd.Err, cmd.WaitDelay = errors.Join(cmd.Err, err), time.Second
	return cmd
}

// Run runs a shell script on the host, and returns its output. The test ends if it fails.
func (h *Host) Run(script string) string {
	h.t.Helper()
	return must(h.t, h.Name+": "+script, h.Command("sh", "-ec", script))
}

// Try is Run for a script that may fail.
func (h *Host) Try(script string) (string, error) { return output(h.Command("sh", "-ec", script)) }

// Await waits until a shell script succeeds on the host.
func (h *Host) Await(script string) {
	h.t.Helper()
	Await(h.t, script, func() error {
		if out, err := h.Try(script); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
}

// WriteFile writes a file on the host, and makes its folder.
func (h *Host) WriteFile(path string, content []byte, mode fs.FileMode) {
	h.t.Helper()
	cmd := h.Command("install", "-D", "--mode", fmt.Sprintf("%o", mode.Perm()), "/proc/self/fd/0", path)
	cmd.Stdin = bytes.NewReader(content)
	must(h.t, "write "+path, cmd)
}

// Copy copies a file of this machine to the host, with its mode.
func (h *Host) Copy(from, to string) {
	h.t.Helper()
	content, err := os.ReadFile(from)
	info, statErr := os.Stat(from)
	if err := errors.Join(err, statErr); err != nil {
		h.t.Fatal(err)
	}
	h.WriteFile(to, content, info.Mode())
}

// Publish adds packages from this machine to the host's apt source, /srv/apt.
// With none, it takes in those that the test has built there.
func (h *Host) Publish(debs ...string) {
	h.t.Helper()
	for _, deb := range debs {
		h.Copy(deb, "/srv/apt/"+filepath.Base(deb))
	}
	h.Run("index-repository")
}
