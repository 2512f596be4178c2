package session

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

const head = "- hosts: all\n  gather_facts: false\n  tasks:\n"

// site is a controller's home, and the agent of the host web1.
type site struct {
	proc.Dir
	address       string
	agent, server *proc.Process
}

func newSite(t *testing.T, files ...string) *site {
	t.Parallel()
	d := proc.NewDir(t, files...)
	s := &site{Dir: d.With("DROVER_HOME=" + filepath.Join(d.Path, "home"))}
	s.configureAgent("")
	s.Run(0, `drover init --name boss && drover-agent --config agent.yml request | drover issue web1 --request - --out - >web1.pem &&
		drover-agent --config agent.yml enroll web1.pem`)
	s.agent = proc.Start(t, s.Command("exec drover-agent serve --config agent.yml"))
	t.Cleanup(func() { _ = s.agent.Process.Signal(syscall.SIGINT) })
	s.address = s.agent.Await(`listening.*?(127\.0\.0\.1:\d+)`)
	s.Run(0, "drover hosts add web1 "+s.address)
	return s
}

func (s *site) configureAgent(more string) {
	s.Write("agent.yml", "listen: 127.0.0.1:0\nidentity_dir: identity\nstate_dir: state\nplugin_dir: plugins\n"+more)
}

// serve starts a server, and gives the folder in which commands go through it.
func (s *site) serve(settings string) proc.Dir {
	s.T.Helper()
	testkit.NeedIsolation(s.T)
	s.Write("home/server.yml", settings)
	s.server = s.Start("drover serve --listen 127.0.0.1:0")
	return s.With("DROVER_SERVER=" + s.server.Await(`serving\t\{"address": "(\S+)"`))
}

// as gives the folder with a new certificate.
func (s *site) as(d proc.Dir, name, flags string) proc.Dir {
	s.T.Helper()
	s.Run(0, "drover issue "+name+" "+flags+" --out - 2>/dev/null | DROVER_HOME=$PWD/"+name+" drover init --from -")
	return d.With("DROVER_HOME=" + filepath.Join(s.Path, name))
}

// bothWays runs a test directly, and through a server.
func bothWays(t *testing.T, test func(s *site, d proc.Dir)) {
	t.Parallel()
	t.Run("direct", func(t *testing.T) {
		s := newSite(t)
		test(s, s.Dir)
	})
	t.Run("server", func(t *testing.T) {
		s := newSite(t)
		test(s, s.serve(""))
	})
}

// stubborn starts a process that leaves its session and ignores polite signals, and prints its id.
const stubborn = `(setsid sh -c 'trap "" HUP TERM; echo pid=$$; exec sleep 600 >/dev/null 2>&1' &)`

func awaitEnd(t testing.TB, pid string) {
	t.Helper()
	ended := func() bool {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	}
	if !proc.Eventually(ended) {
		t.Errorf("the process %s is left behind", pid)
	}
}

func (s *site) awaitAudit(pattern string) {
	s.T.Helper()
	s.Start("tail -n +1 -F state/audit.jsonl").Await(pattern)
}
