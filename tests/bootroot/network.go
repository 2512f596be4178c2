//go:build linux

package bootroot

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
)

// ControllerAddress is where hosts reach the commands that a Network runs.
const ControllerAddress = subnet + "1"

const subnet = "192.0.2."

// Network is a controller's machine: a network namespace with a bridge to the hosts.
// It shares this machine's files.
type Network struct {
	// Dir is where commands start. It is their HOME too, and so holds their DROVER_HOME.
	Dir string

	t      testing.TB
	holder int // The process whose network namespace it is.
	hosts  atomic.Int32
	env    []string
}

// NewNetwork makes a network that lasts as long as the test, or skips the test if it can't.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	testkit.NeedRoot(t)
	for _, program := range []string{"debootstrap", "ip", "nsenter"} {
		testkit.NeedProgram(t, program)
	}
	n := &Network{Dir: t.TempDir(), t: t}
	n.env = append(testkit.Environ(t), "HOME="+n.Dir, "DROVER_HOME=", "LANG=C.UTF-8")
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	n.holder = holder.Process.Pid
	n.Run(fmt.Sprintf("ip link set lo up && ip link add lan address 02:00:00:00:00:01 type bridge && ip address add %s/24 dev lan && ip link set lan up", ControllerAddress))
	return n
}

// Command prepares a program to run on the controller, with drover on its PATH.
func (n *Network) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"--net", "--target", strconv.Itoa(n.holder), name}, args...)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = n.Dir, n.env, time.Second
	return cmd
}

// Run runs a shell script on the controller, and returns its output. The test ends if it fails.
func (n *Network) Run(script string) string {
	n.t.Helper()
	return must(n.t, script, n.Command("sh", "-ec", script))
}

// Try is Run for a script that may fail.
func (n *Network) Try(script string) (string, error) { return output(n.Command("sh", "-ec", script)) }

// WriteFile writes a file below Dir.
func (n *Network) WriteFile(name, content string) {
	n.t.Helper()
	writeFile(n.t, filepath.Join(n.Dir, name), []byte(content), 0o644)
}

func writeFile(t testing.TB, path string, content []byte, mode os.FileMode) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path, content, mode)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	return strings.TrimRight(string(out), "\n"), err
}

func must(t testing.TB, what string, cmd *exec.Cmd) string {
	t.Helper()
	out, err := output(cmd)
	if err != nil {
		t.Fatalf("%s: %v\n%s", what, err, out)
	}
	return out
}

// Await waits until ready returns nil. The test ends if that takes two minutes.
func Await(t testing.TB, what string, ready func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := ready(); err != nil; err = ready() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
