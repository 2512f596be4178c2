//go:build linux

package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/drover-project/drover/agent"
	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/testkit"
)

func TestPluginCrashFailsOneTask(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.installProbe()
	crash := wantFailed(t, h.try(t.Context(), call("ping", "data", "crash")), "the module ping crashed: boom")
	equal(t, strings.Contains(crash.Trace, "goroutine"), true)
	crash = wantFailed(t, h.try(t.Context(), call("misbehave", "how", "panic elsewhere")), "panic: lost my way")
	equal(t, strings.Contains(crash.Trace, "goroutine") && !strings.Contains(crash.msg(), "goroutine"), true)
	wantFailed(t, h.try(t.Context(), call("misbehave", "how", "exit")), "exit status 7")
	h.ok(call("misbehave", "how", "junk"))
	equal(t, len(h.ok(call("misbehave", "how", "large result")).values.Get("text").(string)), 3<<20)
	hang := call("misbehave", "how", "hang")
	hang.Timeout = 200 * time.Millisecond
	wantFailed(t, h.try(t.Context(), hang), "Timed out after 0.2 second(s)")
	h.ok(call("misbehave"))

	check(t, os.Chmod(h.path("plugins/probe"), 0o775))
	wantFailed(t, h.try(t.Context(), call("misbehave")), "others than its owner can write")
}

func TestDaemonOutlivesItsTaskAndTheAgent(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	equal(t, string(h.ok(h.shell("(await go; echo late; echo late >&2; touch alive) & echo hi")).Stdout), "hi")
	later := h.shell("await never")
	later.Timeout = 100 * time.Millisecond
	wantFailed(t, h.try(t.Context(), later), "Timed out")
	h.signal(syscall.SIGTERM)
	h.touch("go")
	eventually(t, "the daemon's write", func() bool { _, err := os.Stat(h.path("alive")); return err == nil })
}

func TestCancelEndsTheWholeTree(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "setsid")
	h := newHost(t)
	stubborn := h.shell(`trap 'echo termed' TERM; echo partial; echo $$ >pid
		(setsid sh -c 'trap "" TERM; echo $$ >grandchild; exec sleep 600' &)
		await never`)
	w := watch(stubborn)
	other := h.begin(t.Context(), h.shell("await go"))
	ctx, cancel := context.WithCancel(t.Context())
	done := h.begin(ctx, stubborn)
	pids := []int{h.pid("pid"), h.pid("grandchild")}
	cancel()
	equal(t, errors.Is((<-done).err, context.Canceled), true)
	equal(t, slices.ContainsFunc(pids, alive), false)
	equal(t, w.text(), "partial\ntermed\n")
	h.touch("go")
	wantOK(t, <-other)
}

func TestPackageManagerFinishesAfterACancel(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.installProbe()
	ctx, cancel := context.WithCancel(t.Context())
	done := h.begin(ctx, call("install", "how", "cd "+h.dir+"; echo $$ >pid; sleep 1; echo whole >installed"))
	h.pid("pid")
	cancel()
	<-done
	eventually(t, "the installation", func() bool { return h.read("installed") == "whole\n" })
}

func TestKilledOrStoppedPlugin(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	done := h.begin(t.Context(), h.shell("echo >>count; sleep 600 & echo $! >child; echo $PPID >plugin; wait"))
	check(t, syscall.Kill(h.pid("plugin"), syscall.SIGKILL))
	wantFailed(t, <-done, "signal: killed")
	equal(t, alive(h.pid("child")), false)
	equal(t, h.read("count"), "\n")

	done = h.begin(t.Context(), h.shell("echo $$ >pid; echo $PPID >stopped; await never"))
	check(t, syscall.Kill(h.pid("stopped"), syscall.SIGSTOP))
	h.signal(syscall.SIGTERM)
	wantClass(t, <-done, remote.Lost, "part-way")
	equal(t, alive(h.pid("stopped")) || alive(h.pid("pid")), false)
}

func TestStoppedPluginFailsItsTaskUnasked(t *testing.T) {
	needLong(t)
	t.Parallel()
	h := newHost(t)
	wantFailed(t, h.try(t.Context(), h.shell("kill -STOP $PPID; await never")), "stopped answering")
}

func TestTaskGetsNoTerminalInputOrIgnoredSignal(t *testing.T) {
	t.Parallel()
	h := newSite(t, fleet.Options{}).add("h1", func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", `trap '' HUP INT QUIT PIPE TSTP TTOU USR1; exec "$0"`, cmd.Path}
		cmd.Stdin = strings.NewReader("the agent's own input")
	})
	got := h.ok(h.shell(`cat; yes | head -1; cat /dev/tty; grep '^Sig[IB]' /proc/self/status; ls /proc/self/fd; env | grep -i -e plugin -e test_agent_; true`))
	equal(t, strings.Join(strings.Fields(string(got.Stdout)), " "), "y SigBlk: 0000000000000000 SigIgn: 0000000000000000 0 1 2 3")
}

func TestNothingCrossesBetweenTasks(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	report := call("shell", "cmd", `echo "$PPID $MARK $PWD $(umask)"`)
	before := h.ok(report)
	other := h.shell("umask 077; export MARK=2")
	other.Env = []string{"MARK=1"}
	h.ok(other)
	equal(t, string(h.ok(report).Stdout), string(before.Stdout))
}

func TestOrphansAreReapedAndNoStatusIsLost(t *testing.T) {
	t.Parallel()
	h := newSite(t, fleet.Options{}).add("h1", func(cmd *exec.Cmd) {
		if os.Geteuid() == 0 && exec.Command("unshare", "--pid", "--fork", "--mount-proc", "true").Run() == nil {
			cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", `mount -t proc proc /proc && exec "$0"`, cmd.Path}
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
		}
	})
	var tasks sync.WaitGroup
	for worker := range 4 {
		tasks.Go(func() {
			for code := worker; code < 80; code += 4 {
				o := h.try(t.Context(), h.shell(fmt.Sprintf("(sleep 0.0%d >/dev/null 2>&1 &); (true &); exit %d", code%4, code)))
				if o.values.Get("rc") != code {
					t.Errorf("want rc %d, got %v %s", code, o.err, o.Result)
				}
			}
		})
	}
	tasks.Wait()
	eventually(t, "only live plugins", func() bool {
		return !slices.ContainsFunc(h.children(), func(child procfs.ProcStat) bool { return child.State == "Z" || child.Comm == "sleep" })
	})
	// A task that waits for its own orphan to go must not wait on a zombie.
	h.ok(h.shell(`pid=$(sleep 0.1 >/dev/null & echo $!); while kill -0 $pid; do sleep 0.02; done`))
}

func TestStalledReaderHoldsTheTaskBackAndCancelStillWorks(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	flood := h.shell("echo $$ >pid; exec yes")
	resume := make(chan struct{})
	watch(flood).output = func([]byte) { <-resume }
	ctx, cancel := context.WithCancel(t.Context())
	done := h.begin(ctx, flood)
	yes, err := procfs.NewProc(h.pid("pid"))
	check(t, err)
	var written uint64
	var still int
	eventually(t, "backpressure", func() bool {
		io, err := yes.IO()
		check(t, err)
		if still++; io.WChar != written {
			written, still = io.WChar, 0
		}
		return written > 8<<20 && still > 40
	})
	if written > 24<<20 {
		t.Errorf("%d MiB was taken for a reader that takes none", written>>20)
	}
	cancel()
	eventually(t, "the task's end", func() bool { return !alive(yes.PID) })
	close(resume)
	equal(t, errors.Is((<-done).err, context.Canceled), true)
}

func TestOutputOverTheLimitIsStreamedButNeverSilentlyCut(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.target.Address = h.address
	flood := h.shell("head -c 140000000 /dev/zero")
	var streamed atomic.Int64
	watch(flood).output = func(data []byte) { streamed.Add(int64(len(data))) }
	wantClass(t, h.try(t.Context(), flood), remote.Failed, "limit of 128 MiB")
	equal(t, streamed.Load(), 140000000)

	flood = h.shell("head -c 20000000 /dev/zero; echo end")
	flood.OutputUnused = true
	w := watch(flood)
	kept := h.ok(flood).Stdout
	equal(t, len(kept) < 9<<20 && strings.HasSuffix(string(kept), "end"), true)
	equal(t, len(w.warnings), 1)
}

func TestAnyBytesSurvive(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	odd := h.shell("printf '\\377\\0\\033[2J\\303'; sleep 0.05; printf '\\251%s' \"$ODD\" '\xfe'")
	odd.Env = []string{"ODD=\xfd"}
	got := h.ok(odd)
	equal(t, string(got.Stdout), "\xff\x00\x1b[2Jé\xfd\xa9\xfe")
	equal(t, strings.HasSuffix(got.values.Get("cmd").(string), "'\xfe'"), true)
}

func TestManyScriptsAtOnce(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	var results []<-chan outcome
	for i := range 20 {
		script := call("script", "cmd", fmt.Sprint("s.sh ", i))
		script.Sources = []remote.Source{{Inline: []byte("#!/bin/sh\necho $1")}}
		results = append(results, h.begin(t.Context(), script))
	}
	for i, result := range results {
		equal(t, string(wantOK(t, <-result).Stdout), fmt.Sprintln(i))
	}
}

func TestLocalTasksLeaveNothingBehind(t *testing.T) {
	scratch, dir := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	t.Setenv("MARK", "inherited")
	local := agent.NewLocal(dir)
	dialer := dial.Dialer{remote.Local: dial.Local{Own: local.Dial}}
	h := &host{site: &site{Fleet: fleet.New(fleet.Options{Dialer: dialer}), t: t}, dir: dir, target: remote.Target{Connection: remote.Local}}
	equal(t, string(h.ok(call("shell", "cmd", "echo $MARK $PWD; echo $PPID >plugin")).Stdout), "inherited "+dir)
	job := h.shell("echo $$ >job; await never")
	job.Async = time.Minute
	h.ok(job)
	pids := []int{h.pid("plugin"), h.pid("job")}
	h.Close()
	equal(t, strings.HasPrefix(fmt.Sprint(local.Close()), "1 background job"), true)
	for _, pid := range pids {
		equal[error](t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
	left, err := os.ReadDir(scratch)
	check(t, err)
	equal(t, len(left), 0)
}
