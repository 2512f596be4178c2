// Package proc runs the binaries in tests, and lets a test wait for what they print.
package proc

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
)

// Patience is far beyond what anything takes, even on a machine under load.
const Patience = 90 * time.Second

// Dir is a folder to run commands in.
type Dir struct {
	T    testing.TB
	Path string
	Env  []string
}

// NewDir makes a folder that holds files, given as name and content in turn.
func NewDir(t testing.TB, files ...string) Dir {
	t.Helper()
	d := Dir{T: t, Path: t.TempDir(), Env: testkit.Environ(t)}
	d.Write(files...)
	return d
}

// Write adds files, given as name and content in turn.
func (d Dir) Write(files ...string) {
	d.T.Helper()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(d.Path, files[i])
		Must(d.T, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(d.T, os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
}

// Read gives a file's content, or nothing if there is no such file.
func (d Dir) Read(name string) string {
	text, _ := os.ReadFile(filepath.Join(d.Path, name))
	return string(text)
}

// With gives the same folder with more environment variables.
func (d Dir) With(env ...string) Dir {
	d.Env = append(slices.Clip(d.Env), env...)
	return d
}

// Command makes a shell command line, in which $PWD is the folder.
func (d Dir) Command(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env, cmd.WaitDelay = d.Path, d.Env, time.Second
	return cmd
}

// Start starts one program in place of the shell, so that signals reach it.
func (d Dir) Start(line string) *Process {
	d.T.Helper()
	return Start(d.T, d.Command("exec "+line))
}

// Run runs a command line, which must exit with code, and gives its stdout and stderr together.
func (d Dir) Run(code int, line string) string {
	d.T.Helper()
	return Start(d.T, d.Command(line)).Exits(code)
}

// Process is a running command. It is an io.Writer for what the command prints.
type Process struct {
	*exec.Cmd
	t    testing.TB
	done chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// Start starts cmd, gathers those of its outputs that are not set, and ends it with the test.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, t: t, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = p
	}
	if cmd.Stderr == nil {
		cmd.Stderr = p
	}
	Must(t, cmd.Start())
	go func() { _ = cmd.Wait(); close(p.done) }()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		late := time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() })
		defer late.Stop()
		<-p.done
	})
	return p
}

func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output is what it has printed so far.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Await waits until the output matches a pattern, and gives the pattern's last group.
func (p *Process) Await(pattern string) (group string) {
	p.t.Helper()
	wanted := regexp.MustCompile("(?m)" + pattern)
	if !Eventually(func() bool {
		found := wanted.FindStringSubmatch(p.Output())
		if found != nil {
			group = found[len(found)-1]
		}
		return found != nil
	}) {
		p.t.Fatalf("%s never printed %q:\n%s", p.Args, pattern, p.Output())
	}
	return group
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	Must(p.t, p.Process.Signal(signal))
}

// Exits waits for the process to exit with code, which is -1 for a signal, and gives its output.
func (p *Process) Exits(code int) string {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s never exited:\n%s", p.Args, p.Output())
	}
	if got := p.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%s exited with %d, not %d:\n%s", p.Args, got, code, p.Output())
	}
	return p.Output()
}

// Eventually says whether a condition comes to hold.
func Eventually(holds func() bool) bool {
	for start := time.Now(); time.Since(start) < Patience; time.Sleep(10 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

// Match fails unless text matches every pattern, or for one that starts with ! does not.
func Match(t testing.TB, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		wanted, shown := pattern[0] != '!', pattern
		if !wanted {
			pattern = pattern[1:]
		}
		if regexp.MustCompile("(?m)"+pattern).MatchString(text) != wanted {
			t.Errorf("%q does not hold for:\n%s", shown, text)
		}
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Lab starts a lab that lasts as long as the test, and gives the folder with DROVER_HOME set, and that home.
func (d Dir) Lab(flags string) (inLab Dir, home string) {
	d.T.Helper()
	lab := d.Start("drover lab " + flags + ` -- sh -c 'echo "DROVER_HOME=$DROVER_HOME DROVER_SERVER=$DROVER_SERVER"; exec sleep 3600'`)
	home = lab.Await(`DROVER_HOME=(\S+) .*\n`)
	return d.With("DROVER_HOME="+home, lab.Await(`DROVER_SERVER=.*`)), home
}
