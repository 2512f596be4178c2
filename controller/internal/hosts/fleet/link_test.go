package fleet_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/identity/identitytest"
)

func TestClosedHandshakesAreRetriedVisibly(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.relay.CloseNext(3)
	ping := call("ping")
	w := watch(ping)
	h.ok(ping)
	equal(t, len(w.retries), 3)
	for _, cause := range w.retries {
		wantClass(t, outcome{err: cause}, remote.Transient, "during the handshake")
	}
	if w.waits[2] <= w.waits[0] {
		t.Errorf("the waits %v don't grow", w.waits)
	}

	h.Reset(h.target)
	h.relay.CloseNext(3)
	h.target.Retries = 1
	wantClass(t, h.try(t.Context(), ping), remote.Transient, "during the handshake")
	equal(t, h.relay.Connections(), 6)
}

func TestFailuresToConnectAreToldApart(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	counter := h.shell("echo >>count")
	w := watch(counter)

	wrongName := *h
	wrongName.target.Name, wrongName.target.AgentName = "h2", "h2"
	wantClass(t, wrongName.try(t.Context(), counter), remote.Identity, "h2")
	for _, store := range []*identity.Store{identitytest.New(t).Admin(), h.cas.Agent("h2")} {
		stranger := fleet.New(fleet.Options{Dialer: dialerAs(store)})
		_, err := stranger.Run(t.Context(), h.target, counter)
		stranger.Close()
		wantClass(t, outcome{err: err}, remote.Identity, "")
	}
	limited := fleet.New(fleet.Options{Dialer: dialerAs(h.cas.Store(h.cas.Credentials(identity.RoleCI, "ci", identity.Limits{Users: []string{"deploy"}})))})
	defer limited.Close()
	_, err := limited.Run(t.Context(), h.target, counter)
	wantClass(t, outcome{err: err}, remote.Denied, "only as deploy")
	equal(t, len(w.retries), 0)

	h.target.Retries, h.target.ConnectTimeout = 0, 100*time.Millisecond
	h.relay.Freeze(true)
	wantClass(t, h.try(t.Context(), counter), remote.Transient, "timed out")
	equal(t, h.read("count"), "")

	// A bound socket that doesn't listen refuses, and keeps others off its port.
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	check(t, err)
	defer syscall.Close(socket)
	check(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	check(t, err)
	h.target.Address = net.JoinHostPort("127.0.0.1", fmt.Sprint(bound.(*syscall.SockaddrInet4).Port))
	h.target.ConnectTimeout = 0
	wantClass(t, h.try(t.Context(), counter), remote.Transient, "refused")
}

func TestCutsNeverRepeatATask(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.ok(call("ping"))

	// Before: the start is lost on the way.
	h.relay.CutEvery(1)
	before := h.shell("echo before >>count")
	before.Watcher = onRetry{watch(before), func() { h.relay.CutEvery(0) }}
	h.ok(before)

	// During: output is written on both sides of the cut.
	during := h.shell("echo during >>count; echo one; await go; echo two")
	w := watch(during)
	done := h.begin(t.Context(), during)
	eventually(t, "live output", func() bool { return w.text() == "one\n" })
	h.relay.Cut()
	h.touch("go")
	equal(t, string(wantOK(t, <-done).Stdout), "one\ntwo")
	equal(t, w.text(), "one\ntwo\n")

	// After: the task has ended, and all that the agent said of it is lost.
	h.ForgetEpochs()
	h.relay.Mute()
	done = h.begin(t.Context(), h.shell("echo after >>count; echo result"))
	eventually(t, "the task", func() bool { return strings.Contains(h.read("count"), "after") })
	h.relay.Cut()
	equal(t, string(wantOK(t, <-done).Stdout), "result")
	equal(t, h.read("count"), "before\nduring\nafter\n")
}

type onRetry struct {
	*watcher
	then func()
}

func (w onRetry) Retry(int, time.Duration, *remote.Error) { w.then() }

func TestOutputAndContentSurviveCuts(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.installProbe()
	h.relay.CutEvery(5 << 20)
	want, err := exec.Command("seq", "2000000").Output()
	check(t, err)
	equal(t, string(h.ok(call("raw", "_raw_params", "seq 2000000")).Stdout), string(want))

	var sent, received bytes.Buffer
	echo := call("echo_sources")
	echo.Data = &received
	random := rand.NewChaCha8([32]byte{1})
	for i, size := range append([]int{12 << 20, 0, 256 << 10, 3<<20 + 1}, rand.New(random).Perm(1000)...) {
		content := make([]byte, size)
		_, _ = random.Read(content)
		sent.Write(content)
		if echo.Sources = append(echo.Sources, source(content)); i%7 == 6 {
			echo.Sources[i] = remote.Source{Inline: content}
		}
	}
	w := watch(echo)
	h.ok(echo)
	if !bytes.Equal(sent.Bytes(), received.Bytes()) || len(w.retries) < 3 {
		t.Fatalf("sent %d bytes and got %d back, over %d cuts", sent.Len(), received.Len(), len(w.retries))
	}
}

func TestSourceThatChangesFailsTheTask(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	for _, size := range []int64{1<<20 - 1, 1<<20 + 1} {
		script := call("script", "cmd", "s.sh")
		script.Sources = []remote.Source{source(bytes.Repeat([]byte("\n"), 1<<20))}
		script.Sources[0].Size = size
		wantFailed(t, h.try(t.Context(), script), "changed on the controller")
	}
}

func TestKilledAgentLosesTheTask(t *testing.T) {
	t.Parallel()
	for _, epochKnown := range []bool{true, false} {
		h := newHost(t)
		if h.ok(call("ping")); !epochKnown { // As when a cut follows a connection's first start.
			h.ForgetEpochs()
			h.relay.Mute()
		}
		done := h.begin(t.Context(), h.shell("echo >>count; echo $$ >pid; await never"))
		pid := h.pid("pid")
		h.signal(syscall.SIGKILL)
		h.relay.Cut()
		h.start()
		wantClass(t, <-done, remote.Lost, "outcome unknown")
		eventually(t, "the task's end", func() bool { return !alive(pid) })
		h.ok(call("ping"))
		equal(t, h.read("count"), "\n")
	}
}

func TestRestartBetweenTasksIsNoFailure(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.ok(call("ping"))
	plugin := h.children()[0].PID
	h.signal(syscall.SIGKILL)
	eventually(t, "the idle plugin's end", func() bool { return !alive(plugin) })
	h.start()
	eventually(t, "a new plugin", func() bool { return len(h.children()) > 0 })
	eventually(t, "the old connection's end", func() bool { return h.Connections() == 0 })
	h.ok(call("ping"))
}

func TestLeaseEndsATaskThatNobodyFollows(t *testing.T) {
	t.Parallel()
	h := newSite(t, fleet.Options{}).add("h1", func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "TEST_AGENT_LEASE=200ms") })
	job := h.shell("echo $$ >job; await go")
	job.Async = time.Minute
	h.ok(job)
	task := h.shell("echo $$ >pid; await never")
	pid := make(chan int, 1)
	task.Watcher = onRetry{watch(task), func() {
		pid := <-pid
		for alive(pid) {
			time.Sleep(10 * time.Millisecond)
		}
	}}
	done := h.begin(t.Context(), task)
	pid <- h.pid("pid")
	h.relay.Cut()
	wantClass(t, <-done, remote.Lost, "part-way")
	equal(t, alive(h.pid("job")), true)
}

func TestCloneIsReported(t *testing.T) {
	t.Parallel()
	s := newSite(t, fleet.Options{})
	first, clone := s.add("web", nil), s.add("web", nil)
	alias := *first
	alias.target.Name, alias.target.Address = "www", first.address
	ping := call("ping")
	w := watch(ping)
	first.ok(ping)
	alias.ok(ping)
	equal(t, len(w.warnings), 0)
	clone.ok(ping)
	equal(t, len(w.warnings) == 1 && strings.Contains(w.warnings[0], "clone"), true)
}

func TestFewDescriptorsOnlyNarrowTheFanOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, fleet.Options{MaxConnections: 2})
	var hosts []*host
	for i := range 5 {
		hosts = append(hosts, s.add(fmt.Sprint("h", i), nil))
	}
	var calls sync.WaitGroup
	for _, h := range hosts {
		for range 3 {
			calls.Go(func() {
				for range 5 {
					if o := h.try(t.Context(), call("ping")); o.err != nil {
						t.Error(o.err)
					}
				}
			})
		}
	}
	calls.Wait()
	if open := s.Connections(); open > 2 {
		t.Errorf("%d connections are open", open)
	}
}

func TestOneDescriptorTooFewCostsOneConnectionForEachTask(t *testing.T) {
	t.Parallel()
	const count, rounds = 5, 3
	s := newSite(t, fleet.Options{MaxConnections: count - 1})
	var hosts []*host
	for i := range count {
		hosts = append(hosts, s.add(fmt.Sprint("h", i), nil))
	}
	for range rounds {
		for _, h := range hosts {
			h.ok(call("ping"))
		}
	}
	dialled := 0
	for _, h := range hosts {
		dialled += h.relay.Connections()
	}
	equal(t, dialled, count+rounds-1)
}

func TestDeadLinkIsNoticedButSilenceIsNot(t *testing.T) {
	needLong(t)
	t.Parallel()
	s := newSite(t, fleet.Options{Patience: time.Millisecond})
	quiet, frozen := s.add("quiet", nil), s.add("frozen", nil)
	silent := quiet.shell("sleep 70")
	w := watch(silent)
	done := quiet.begin(t.Context(), silent)

	frozen.ok(call("ping"))
	frozen.relay.Freeze(true)
	frozen.target.ConnectTimeout = time.Second
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	wantClass(t, frozen.try(ctx, call("ping")), remote.Lost, "timed out")
	wantOK(t, <-done)
	equal(t, len(w.retries), 0)
}

// Both certificates lapse, on the agent's clock, while more output is to come than the agent holds.
func TestATaskOutlivesAStepOfTheClock(t *testing.T) {
	t.Parallel()
	for step, refusal := range map[string]string{"87600h": "expired on", "-87600h": "is not valid until"} {
		h := newHost(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		c := h.shell("printf %s " + step + " >clock; head -c 20000000 /dev/zero")
		c.Timeout = time.Hour
		equal(t, len(wantOK(t, h.try(ctx, c)).Stdout), 20_000_000)
		wantClass(t, h.try(ctx, call("ping")), remote.Identity, refusal)
		cancel()
	}
}
