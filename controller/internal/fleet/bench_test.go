package fleet_test

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/drover-project/drover/controller/internal/fleet"
	"github.com/drover-project/drover/controller/internal/remote"
)

func direct(b *testing.B) *host {
	h := newHost(b)
	h.target.Address = h.address
	h.ok(call("ping"))
	return h
}

// BenchmarkBareShell is the floor for BenchmarkShell.
func BenchmarkBareShell(b *testing.B) {
	for b.Loop() {
		cmd := exec.Command("/bin/sh", "-c", "echo hi")
		cmd.Env = []string{}
		_, err := cmd.Output()
		check(b, err)
	}
}

func BenchmarkShell(b *testing.B) {
	h := direct(b)
	for b.Loop() {
		h.ok(call("shell", "cmd", "echo hi"))
	}
}

func BenchmarkPing(b *testing.B) {
	h := direct(b)
	for b.Loop() {
		h.ok(call("ping"))
	}
}

func BenchmarkColdConnection(b *testing.B) {
	h := direct(b)
	for b.Loop() {
		h.Reset(h.target)
		h.ok(call("ping"))
	}
}

func BenchmarkPull(b *testing.B) {
	h := direct(b)
	h.installProbe()
	pull, part := call("echo_sources", "how", "discard"), source(make([]byte, 16<<20))
	pull.Sources = make([]remote.Source, 32)
	for i := range pull.Sources {
		pull.Sources[i] = part
	}
	b.SetBytes(512 << 20)
	for b.Loop() {
		h.ok(pull)
	}
}

// BenchmarkManyConnections spreads them over four agents, with a task that needs no plugin.
func BenchmarkManyConnections(b *testing.B) {
	s := newSite(b, fleet.Options{})
	var hosts []*host
	for i := range 4 {
		hosts = append(hosts, s.add(fmt.Sprint("h", i), nil))
	}
	everywhere := func() time.Duration {
		began := time.Now()
		var calls sync.WaitGroup
		for i := range setting("DROVER_BENCH_CONNECTIONS", 10000) {
			h := hosts[i%len(hosts)]
			target := remote.Target{Name: fmt.Sprint("n", i), AgentName: h.target.AgentName, Address: h.address, Retries: -1}
			calls.Go(func() {
				if _, err := s.Run(b.Context(), target, call("async_status", "jid", "none")); err != nil {
					b.Error(err)
				}
			})
		}
		calls.Wait()
		return time.Since(began)
	}
	cold := everywhere()
	for b.Loop() {
		everywhere()
	}
	self, err := procfs.NewProc(os.Getpid())
	check(b, err)
	status, err := self.NewStatus()
	check(b, err)
	b.ReportMetric(cold.Seconds(), "cold-s")
	b.ReportMetric(float64(status.VmHWM>>20), "peak-MiB")
	b.ReportMetric(float64(s.Connections()), "open")
}
