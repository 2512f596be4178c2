package trust

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
)

// site is a folder with a controller's home in it, and a folder for each agent.
type site struct {
	*testing.T
	dir string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t, t.TempDir()}
	s.run("drover init --name boss")
	return s
}

func (s *site) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = s.dir, append(testkit.Environ(s), "HOME="+s.dir, "DROVER_HOME=")
	return cmd
}

// run runs a script that must succeed with output that matches each pattern.
func (s *site) run(script string, patterns ...string) string {
	s.Helper()
	return s.start(script)(0, patterns...)
}

func (s *site) fails(code int, script string, patterns ...string) {
	s.Helper()
	s.start(script)(code, patterns...)
}

// start runs a script in the background, and returns the function that waits for it and checks it.
func (s *site) start(script string) func(code int, patterns ...string) string {
	s.Helper()
	var out strings.Builder
	cmd := s.command(script)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &out, &out, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() {
		if cmd.ProcessState == nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
			_ = cmd.Wait()
		}
	})
	return func(code int, patterns ...string) string {
		s.Helper()
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != code {
			s.Fatalf("%s: %v, want %d\n%s", script, cmd.ProcessState, code, &out)
		}
		for _, pattern := range patterns {
			if !regexp.MustCompile(`(?m)` + pattern).MatchString(out.String()) {
				s.Fatalf("%s: no match for %q in:\n%s", script, pattern, &out)
			}
		}
		return strings.TrimSpace(out.String())
	}
}

func (s *site) await(script string) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		out, err := s.command(script).CombinedOutput()
		if err == nil {
			return
		} else if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s: %v\n%s", script, err, out)
		}
	}
}

// holdTask starts a task on host that runs until release is called, which then waits for the command.
func (s *site) holdTask(prefix, host string) (release func(code int, patterns ...string)) {
	s.Helper()
	wait := s.start(fmt.Sprintf(`%s drover run --enrolled %s -m shell -a 'cd %s; echo $$ >>held; until [ -e released ]; do sleep 0.05; done; echo finished'`, prefix, host, s.dir))
	s.await("[ -s held ]")
	return func(code int, patterns ...string) {
		s.Helper()
		s.run("touch released")
		wait(code, patterns...)
		s.run("wc -l <held; rm held released", `^1$`)
	}
}

// agent is a host with its own copy of the program, which an upgrade may replace.
type agent struct {
	site          *site
	name, address string
	cmd           *exec.Cmd
}

func (s *site) enroll(name, issueFlags string) *agent {
	s.Helper()
	s.run(fmt.Sprintf(`mkdir %[1]s; cp "$(command -v drover-agent)" %[1]s/
		printf 'listen: 127.0.0.1:0\nidentity_dir: identity\nstate_dir: state\nplugin_dir: plugins\n' >%[1]s/agent.yml
		drover-agent --config %[1]s/agent.yml request | drover issue %[1]s %[2]s --request - --out - >%[1]s.pem
		drover-agent --config %[1]s/agent.yml enroll %[1]s.pem`, name, issueFlags))
	return &agent{site: s, name: name}
}

func (s *site) host(name string) *agent { return s.enroll(name, "").serve() }

// serve starts the agent on a free port, and tells the controller of it.
func (a *agent) serve() *agent {
	s := a.site
	s.Helper()
	log := filepath.Join(s.dir, a.name, "log")
	_ = os.Remove(log)
	cmd := s.command(fmt.Sprintf("exec %[1]s/drover-agent serve --config %[1]s/agent.yml 2>%[1]s/log", a.name))
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	a.cmd = cmd
	s.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGINT)
		_ = cmd.Wait()
		if text, _ := os.ReadFile(log); s.Failed() {
			s.Logf("the log of %s:\n%s", a.name, text)
		}
	})
	s.await("grep listening " + log)
	a.address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(s.run("grep listening " + log))
	s.run("drover hosts add " + a.name + " " + a.address)
	return a
}

func (a *agent) stop(sig os.Signal) {
	_ = a.cmd.Process.Signal(sig)
	_ = a.cmd.Wait()
}
