package python

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/internal/testkit/slowlink"
)

// ballast is how many random bytes the module holds. All else that a run sends is far less.
const ballast = 1 << 20

const heavyModule = `#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
BALLAST = "%x"
AnsibleModule({"turn": {}}).exit_json(weight=len(BALLAST) // 2)
`

const playbook = `
- hosts: all
  gather_facts: false
  tasks:
    - {heavy: {turn: "{{ item }}"}, loop: [1, 2, 3]}
    - {heavy: {}, environment: {ANOTHER: interpreter}}
    - {heavy: {}, async: 600, poll: 0, register: job}
    - {async_status: {jid: "{{ job.ansible_job_id }}"}, register: done, until: done is finished, retries: 600, delay: 0.2}
    - assert: {that: done.weight == 2 ** 20}
`

func TestAPayloadCrossesTheNetworkOncePerHost(t *testing.T) {
	testkit.NeedProgram(t, "ansible-playbook")
	s := startSite(t)
	s.write("site.yml", playbook)
	links := map[string]*slowlink.Link{"a": s.meter("a"), "b": s.meter("b")}
	random := rand.NewChaCha8([32]byte{})
	editModule := func() {
		noise := make([]byte, ballast)
		_, _ = random.Read(noise)
		s.write("library/heavy.py", fmt.Sprintf(heavyModule, noise))
	}
	expect := func(run string, copies int64) {
		t.Helper()
		s.run("play", "site.yml")
		for host, link := range links {
			if carried := link.Carried.Swap(0); carried/ballast != copies {
				t.Errorf("%s: the link to %s carried %d bytes, want %d times the module's %d", run, host, carried, copies, ballast)
			}
		}
	}
	editModule()
	expect("the first run", 1)
	expect("the second run", 0)
	editModule()
	expect("after an edit", 1)
}

// site is a folder from which drover reaches the hosts a and b of a lab.
type site struct {
	*testing.T
	ctx context.Context
	dir string
	env []string
}

func startSite(t *testing.T) *site {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, dir: t.TempDir()}
	s.env = append(testkit.Environ(t), "HOME="+s.dir)
	lab := s.drover("lab", "--hosts", "a,b", "--", "sh", "-c", `echo "$DROVER_HOME"; exec cat`)
	stdin, err := lab.StdinPipe()
	s.must(err)
	stdout, err := lab.StdoutPipe()
	s.must(err)
	s.must(lab.Start())
	t.Cleanup(func() {
		stdin.Close()
		s.must(lab.Wait())
	})
	home, err := bufio.NewReader(stdout).ReadString('\n')
	s.must(err)
	s.env = append(s.env, "DROVER_HOME="+strings.TrimSpace(home))
	return s
}

func (s *site) drover(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, filepath.Join(testkit.Binaries(s), "drover"), args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.dir, s.env, time.Minute
	return cmd
}

func (s *site) run(args ...string) {
	s.Helper()
	if out, err := s.drover(args...).CombinedOutput(); err != nil {
		s.Fatalf("drover %s: %v\n%s", args, err, out)
	}
}

// meter puts a link that counts bytes between playbooks and a host.
func (s *site) meter(host string) *slowlink.Link {
	file := filepath.Join(s.dir, host+".port")
	s.run("run", host, "-m", "copy", "-a", "content={{drover_port}} dest="+file)
	port, err := os.ReadFile(file)
	s.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.Cleanup(func() { listener.Close() })
	link := &slowlink.Link{Target: "127.0.0.1:" + string(port)}
	go func() { _ = link.Serve(listener) }()
	s.write("host_vars/"+host+".yml", fmt.Sprintf("drover_port: %d\n", listener.Addr().(*net.TCPAddr).Port))
	return link
}

func (s *site) write(name, content string) {
	path := filepath.Join(s.dir, name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o700))
	s.must(os.WriteFile(path, []byte(content), 0o600))
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}
