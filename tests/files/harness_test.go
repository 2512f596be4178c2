//go:build linux

package files

import (
	"bufio"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

// lab is the hosts a and b, and a directory in which playbooks run, which they know as d.
type lab struct {
	t   *testing.T
	dir string
	env []string
}

func startLab(t *testing.T) *lab {
	t.Helper()
	t.Parallel()
	l := &lab{t: t, dir: t.TempDir(), env: testkit.Environ(t)}
	cmd := l.drover("lab", "--hosts", "a,b", "--", "sh", "-c", `echo "$DROVER_HOME"; exec cat`)
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		must(t, cmd.Wait())
	})
	home, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	l.env = append(l.env, "DROVER_HOME="+strings.TrimSpace(home))
	return l
}

func (l *lab) drover(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(testkit.Binaries(l.t), "drover"), args...)
	cmd.Dir, cmd.Env = l.dir, l.env
	return cmd
}

// play returns the command that runs tasks, each one line of YAML, on host a.
func (l *lab) play(tasks []string, flags ...string) *exec.Cmd {
	l.write("play.yml", "- hosts: a\n  gather_facts: false\n  tasks:\n    - "+strings.Join(tasks, "\n    - ")+"\n")
	return l.drover(append([]string{"play", "play.yml", "-e", "d=" + l.dir}, flags...)...)
}

// expect runs tasks, and fails the test unless the output has want.
func (l *lab) expect(want string, tasks []string, flags ...string) {
	l.t.Helper()
	if output, _ := l.play(tasks, flags...).CombinedOutput(); !strings.Contains(strings.Join(strings.Fields(string(output)), " "), want) {
		l.t.Fatalf("want %q in:\n%s", want, output)
	}
}

const (
	changedOnce = "changed=1 unreachable=0 failed=0"
	unchanged   = "changed=0 unreachable=0 failed=0"
)

func (l *lab) path(name string) string { return l.dir + "/" + name }

func (l *lab) write(name, content string) {
	l.t.Helper()
	must(l.t, os.MkdirAll(filepath.Dir(l.path(name)), 0o755))
	must(l.t, os.WriteFile(l.path(name), []byte(content), 0o644))
}

func (l *lab) holds(name, want string) {
	l.t.Helper()
	if got, err := os.ReadFile(l.path(name)); err != nil || string(got) != want {
		l.t.Fatalf("%q holds %d bytes, %.20q (%v); want %d, %.20q", name, len(got), got, err, len(want), want)
	}
}

func (l *lab) lists(dir string, want ...string) {
	l.t.Helper()
	children, err := os.ReadDir(l.path(dir))
	must(l.t, err)
	var got []string
	for _, child := range children {
		got = append(got, child.Name())
	}
	if !slices.Equal(got, want) {
		l.t.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}

func (l *lab) agentAddress() string {
	l.expect(changedOnce, []string{`copy: {content: "127.0.0.1:{{ drover_port }}", dest: "{{ d }}/address"}`})
	address, err := os.ReadFile(l.path("address"))
	must(l.t, err)
	return string(address)
}

// gate forwards one connection to host a. After a megabyte it calls midway, and goes on when that returns.
func (l *lab) gate(midway func()) (flags []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(l.t, err)
	agent, err := net.Dial("tcp", l.agentAddress())
	must(l.t, err)
	var forwarding sync.WaitGroup
	l.t.Cleanup(func() {
		listener.Close()
		agent.Close()
		forwarding.Wait()
	})
	forwarding.Go(func() {
		controller, err := listener.Accept()
		if err != nil {
			return
		}
		defer controller.Close()
		forwarding.Go(func() { _, _ = io.Copy(controller, agent) })
		if _, err := io.CopyN(agent, controller, 1<<20); err == nil {
			midway()
			_, _ = io.Copy(agent, controller)
		}
	})
	return viaPort(listener.Addr().(*net.TCPAddr).Port)
}

func viaPort(port int) []string { return []string{"-e", "drover_port=" + strconv.Itoa(port)} }

// noise is content that doesn't compress.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
