//go:build linux

package fleet_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"go.uber.org/goleak"

	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
)

func descriptors(t *testing.T, pid int) int {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	check(t, err)
	return len(entries)
}

// TestChaos runs counter tasks while links are cut and plugins and agents are killed.
// The seed fixes which fault meets which task; the scheduler decides just where it lands.
func TestChaos(t *testing.T) {
	tasks, hosts, seed := setting("DROVER_CHAOS_TASKS", 120), setting("DROVER_CHAOS_HOSTS", 4), setting("DROVER_CHAOS_SEED", 1)
	t.Logf("%d tasks on %d hosts, seed %d", tasks, hosts, seed)
	s := newSite(t, fleet.Options{})
	var all []*host
	for i := range hosts {
		all = append(all, s.add(fmt.Sprint("h", i), nil))
	}
	goroutines, open := goleak.IgnoreCurrent(), descriptors(t, os.Getpid())
	all[0].ok(call("ping"))
	atRest := descriptors(t, all[0].process.Process.Pid)

	var running sync.WaitGroup
	for i, h := range all {
		running.Go(func() { h.weather(tasks/hosts, rand.New(rand.NewPCG(uint64(seed), uint64(i)))) })
	}
	running.Wait()

	for _, h := range all {
		h.Reset(h.target)
		h.ok(call("ping"))
		eventually(t, h.target.Name+" to come to rest", func() bool {
			return len(h.children()) == 1 && descriptors(t, h.process.Process.Pid) <= atRest
		})
		eventually(t, "the end of every task's processes", func() bool { return !anyProcessIn(h.dir) })
	}
	s.Close()
	eventually(t, "descriptors to close", func() bool { return descriptors(t, os.Getpid()) <= open })
	goleak.VerifyNone(t, goroutines)
}

func anyProcessIn(dir string) bool {
	procs, _ := procfs.AllProcs()
	for _, proc := range procs {
		if cwd, _ := proc.Cwd(); cwd == dir {
			return true
		}
	}
	return false
}

// weather runs counters in turn, some with a fault, and checks each outcome against what really ran.
func (h *host) weather(tasks int, random *rand.Rand) {
	outcomes, tally := make([]string, tasks), map[string]int{}
	killedBefore := false
	for i := range tasks {
		done := h.begin(h.t.Context(), h.shell(fmt.Sprintf("echo %d >>count; echo a; sleep 0.02; echo b", i)))
		fault, after := random.IntN(10), time.Duration(random.Float64()*random.Float64()*float64(40*time.Millisecond))
		time.Sleep(after)
		switch fault {
		case 0, 1:
			h.relay.Cut()
		case 2:
			for _, child := range h.children() {
				_ = syscall.Kill(child.PID, syscall.SIGKILL)
			}
		case 3:
			h.signal(syscall.SIGKILL)
			h.start()
		}
		o := <-done
		var failure *remote.Error
		switch {
		case errors.As(o.err, &failure) && failure.Class == remote.Lost:
			outcomes[i] = "lost"
		case o.err == nil && o.values.Get("failed") == true:
			outcomes[i] = "failed"
		case o.err == nil && string(o.Stdout) == "a\nb":
			outcomes[i] = "ok"
		default:
			h.t.Errorf("%s, task %d: %v %s %q", h.target.Name, i, o.err, o.Result, o.Stdout)
		}
		// A kill can land just after its own task, and so hit the next. A cut must cost nothing.
		killed := fault == 2 || fault == 3
		if tally[outcomes[i]]++; outcomes[i] != "ok" && !killed && !killedBefore {
			h.t.Errorf("%s, task %d, with nothing killed: %v %s", h.target.Name, i, o.err, o.Result)
		}
		killedBefore = killed
	}
	runs := map[string]int{}
	for line := range strings.FieldsSeq(h.read("count")) {
		runs[line]++
	}
	for i, outcome := range outcomes {
		if n := runs[strconv.Itoa(i)]; n > 1 || n == 0 && outcome == "ok" {
			h.t.Errorf("%s, task %d: reported %s, and ran %d times", h.target.Name, i, outcome, n)
		}
	}
	if tally["ok"] < tasks/2 {
		h.t.Errorf("%s: too few tasks came through: %v", h.target.Name, tally)
	}
	h.t.Logf("%s: %v", h.target.Name, tally)
}
