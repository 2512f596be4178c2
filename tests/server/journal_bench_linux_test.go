package server

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

// BenchmarkTheJournalOnConverge runs converge.yml on 10 hosts, with a journal and with none in turn.
// The CPU time is that of the client, the server and its job: not the agents', nor PostgreSQL's.
func BenchmarkTheJournalOnConverge(b *testing.B) {
	const hosts = 10
	b.Run("local", func(b *testing.B) {
		r := &rig{}
		r.Dir, _ = proc.NewDir(b).Lab(fmt.Sprint("--hosts ", hosts))
		compareJournal(b, r)
	})
	b.Run("SQLite", func(b *testing.B) { compareJournal(b, newRigOf(b, hosts, "")) })
	b.Run("PostgreSQL", func(b *testing.B) { compareJournal(b, newClusterOf(b, hosts, "").replica()) })
}

func compareJournal(b *testing.B, r *rig) {
	const rounds = 40
	r.Run(0, "cp -R "+testkit.Root(b)+"/scripts/bench/workloads/. .")
	if r.server != nil {
		r.Dir = r.With("DROVER_SERVER=" + r.address) // Not through the test's relay.
	}
	line := "drover play converge.yml -e base=" + b.TempDir()
	r.Run(0, line)
	time.Sleep(2 * time.Second) // A client does not keep the hash of a file that has only just changed.
	const on, off = "", " --no-journal"
	order := []string{on, off}
	times, cpu := map[string][]time.Duration{}, map[string]time.Duration{}
	for range rounds {
		slices.Reverse(order)
		for _, flag := range order {
			before, start := r.serverCPU(), time.Now()
			client := r.Start(line + flag)
			client.Exits(0)
			times[flag] = append(times[flag], time.Since(start))
			time.Sleep(50 * time.Millisecond) // The server clears the job away.
			cpu[flag] += r.serverCPU() - before + client.ProcessState.UserTime() + client.ProcessState.SystemTime()
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(percentile(times[on], 50), "ms-on")
	b.ReportMetric(percentile(times[off], 50), "ms-off")
	b.ReportMetric(cpu[on].Seconds()*1000/rounds, "cpu-ms-on")
	b.ReportMetric(cpu[off].Seconds()*1000/rounds, "cpu-ms-off")
}

// serverCPU includes that of the jobs which have ended.
func (r *rig) serverCPU() (total time.Duration) {
	if r.server == nil {
		return 0
	}
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.server.Process.Pid))
	proc.Must(r.T, err)
	for _, field := range strings.Fields(string(stat))[13:17] { // utime, stime, cutime and cstime
		ticks, _ := strconv.Atoi(field)
		total += time.Duration(ticks) * tick
	}
	return total
}
