package fleet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/drover-project/drover/agent"
	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/identity/identitytest"
	"github.com/drover-project/drover/internal/testkit/relay"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// The test binary is also the agent, its built-in plugin, and a third-party plugin.
func TestMain(m *testing.M) {
	if sdk.StartedAsPlugin() && strings.HasSuffix(os.Args[0], "/probe") {
		sdk.Serve(probeModules()...)
	}
	agent.ServePluginIfAsked()
	if dir := os.Getenv("TEST_AGENT_DIR"); dir != "" {
		if err := serveAgent(dir); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func serveAgent(dir string) error {
	store, err := identity.Open(dir + "/identity")
	if err != nil {
		return err
	}
	store.Now = func() time.Time {
		text, _ := os.ReadFile(dir + "/clock")
		step, _ := time.ParseDuration(string(text))
		return time.Now().Add(step)
	}
	file := os.NewFile(3, "listener")
	listener, err := net.FileListener(file)
	if err != nil {
		return err
	}
	file.Close()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	lease, _ := time.ParseDuration(os.Getenv("TEST_AGENT_LEASE"))
	server, err := agent.New(agent.Config{
		Identity: store, StateDir: dir + "/state", PluginDir: dir + "/plugins", OwnsProcess: true, Lease: lease,
	})
	if err != nil {
		return err
	}
	defer server.Close()
	go func() { _ = server.Serve(listener) }()
	<-ctx.Done()
	return nil
}

// directory sends each target to the address that it carries.
type directory struct{ store *identity.Store }

func (d directory) Identity() (*identity.Store, error) { return d.store, nil }

func (directory) Resolve(target remote.Target) (home.Endpoint, error) {
	return home.Endpoint{Address: target.Address, Names: []string{target.AgentName, target.Name}}, nil
}

func dialerAs(self *identity.Store) dial.Dialer {
	return dial.Dialer{remote.Agent: dial.NewNetwork(directory{self})}
}

// site is a controller and its CAs.
type site struct {
	*fleet.Fleet
	t   testing.TB
	cas *identitytest.Fleet
}

func newSite(t testing.TB, options fleet.Options) *site {
	cas := identitytest.New(t)
	options.Dialer = dialerAs(cas.Admin())
	s := &site{fleet.New(options), t, cas}
	t.Cleanup(s.Close)
	return s
}

// host is an agent process behind a relay.
type host struct {
	*site
	dir     string
	address string
	relay   *relay.Relay
	target  remote.Target
	// prepare changes how the agent is started.
	prepare func(*exec.Cmd)
	process *exec.Cmd
}

func newHost(t testing.TB) *host { return newSite(t, fleet.Options{}).add("h1", nil) }

func (s *site) add(name string, prepare func(*exec.Cmd)) *host {
	h := &host{site: s, dir: s.t.TempDir(), prepare: prepare, relay: relay.New(s.t, "")}
	h.target = remote.Target{Name: name, AgentName: name, Address: h.relay.Address(), Retries: -1}
	check(s.t, os.Mkdir(h.path("identity"), 0o700))
	check(s.t, s.cas.Credentials(identity.RoleAgent, name, identity.Limits{}).SaveWith(h.path("identity"), os.WriteFile))
	h.start()
	s.t.Cleanup(func() { h.signal(syscall.SIGTERM) })
	return h
}

func (h *host) start() {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(h.t, err)
	defer listener.Close()
	file, err := listener.File()
	check(h.t, err)
	defer file.Close()
	self, err := os.Executable()
	check(h.t, err)
	h.process = exec.Command(self)
	h.process.Env = []string{"PATH=" + os.Getenv("PATH"), "TEST_AGENT_DIR=" + h.dir}
	h.process.ExtraFiles, h.process.Stderr = []*os.File{file}, os.Stderr
	if h.prepare != nil {
		h.prepare(h.process)
	}
	check(h.t, h.process.Start())
	h.address = listener.Addr().String()
	h.relay.Retarget(h.address)
}

// signal ends the agent and waits for it.
func (h *host) signal(sig syscall.Signal) {
	_ = h.process.Process.Signal(sig)
	_ = h.process.Wait()
}

func (h *host) path(name string) string { return filepath.Join(h.dir, name) }

func (h *host) read(name string) string {
	text, _ := os.ReadFile(h.path(name))
	return string(text)
}

func (h *host) touch(name string) { check(h.t, os.WriteFile(h.path(name), nil, 0o644)) }

// pid waits for a task to write a process id to a file.
func (h *host) pid(name string) int {
	h.t.Helper()
	eventually(h.t, "a pid in "+name, func() bool { return strings.HasSuffix(h.read(name), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(h.read(name)))
	check(h.t, err)
	return pid
}

// children lists the agent's own children, zombies included.
func (h *host) children() (children []procfs.ProcStat) {
	procs, err := procfs.AllProcs()
	check(h.t, err)
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil && stat.PPID == h.process.Process.Pid {
			children = append(children, stat)
		}
	}
	return children
}

func call(module string, args ...any) *remote.Call {
	return &remote.Call{Module: module, Args: spec.AppendJSON(nil, spec.NewValues(args...))}
}

// shell runs in the host's folder. In it, `await FILE` waits for a file.
func (h *host) shell(line string) *remote.Call {
	return call("shell", "cmd", `await() { until [ -e "$1" ]; do sleep 0.01; done; }; `+line, "chdir", h.dir)
}

// outcome is a call's reply or error.
type outcome struct {
	remote.Reply
	values spec.Values
	err    error
}

func (o outcome) msg() string { return spec.Text(o.values.Get("msg")) }

func (h *host) try(ctx context.Context, c *remote.Call) outcome {
	reply, err := h.Run(ctx, h.target, c)
	if err != nil {
		return outcome{err: err}
	}
	values, err := spec.ParseValues(reply.Result)
	return outcome{*reply, values, err}
}

func (h *host) begin(ctx context.Context, c *remote.Call) <-chan outcome {
	done := make(chan outcome, 1)
	go func() { done <- h.try(ctx, c) }()
	return done
}

func (h *host) ok(c *remote.Call) outcome {
	h.t.Helper()
	return wantOK(h.t, h.try(context.Background(), c))
}

func wantOK(t testing.TB, o outcome) outcome {
	t.Helper()
	if o.err != nil || o.values.Get("failed") == true {
		t.Fatalf("the call failed: %v %s %s", o.err, o.Result, o.Stderr)
	}
	return o
}

func wantFailed(t testing.TB, o outcome, text string) outcome {
	t.Helper()
	if o.err != nil || o.values.Get("failed") != true || !strings.Contains(o.msg(), text) {
		t.Fatalf("want a failed result with %q, got %v %s", text, o.err, o.Result)
	}
	return o
}

func wantClass(t testing.TB, o outcome, class remote.Class, text string) {
	t.Helper()
	var failure *remote.Error
	if !errors.As(o.err, &failure) || failure.Class != class || !strings.Contains(failure.Error(), text) {
		t.Fatalf("want a %s error with %q, got %#v: %v %s", class, text, o.err, o.err, o.Result)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.300q, want %.300q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func alive(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := proc.Stat()
	return err == nil && stat.State != "Z"
}

// watcher records what a call tells.
type watcher struct {
	mu       sync.Mutex
	stdout   bytes.Buffer
	retries  []*remote.Error
	waits    []time.Duration
	warnings []string
	// output, if set, takes the output instead.
	output func([]byte)
}

func watch(c *remote.Call) *watcher {
	w := &watcher{}
	c.Watcher = w
	return w
}

func (w *watcher) Output(stderr bool, data []byte) {
	if w.output != nil {
		w.output(data)
	} else if !stderr {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.stdout.Write(data)
	}
}

func (w *watcher) text() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stdout.String()
}

func (*watcher) Progress(string, int64, int64) {}
func (w *watcher) Warn(text string)            { w.warnings = append(w.warnings, text) }

func (w *watcher) Retry(_ int, wait time.Duration, cause *remote.Error) {
	w.retries, w.waits = append(w.retries, cause), append(w.waits, wait)
}

type nopCloser struct{ io.ReadSeeker }

func (nopCloser) Close() error { return nil }

func source(content []byte) remote.Source {
	return remote.Source{Size: int64(len(content)), Open: func() (io.ReadSeekCloser, error) {
		return nopCloser{bytes.NewReader(content)}, nil
	}}
}

func setting(name string, fallback int) int {
	if n, err := strconv.Atoi(os.Getenv(name)); err == nil {
		return n
	}
	return fallback
}

// needLong marks a test that has to wait for real timeouts.
func needLong(t *testing.T) {
	if os.Getenv("DROVER_TEST_LONG") == "" {
		t.Skip("set DROVER_TEST_LONG=1 for the tests that take a minute")
	}
}
