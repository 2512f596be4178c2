package server

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

// BenchmarkALaunchBesideALocalRun times each command from its start until its one task runs on the host, and until it shows the result.
func BenchmarkALaunchBesideALocalRun(b *testing.B) {
	const rounds = 51
	for _, files := range []int{1, 1000, 10000} {
		b.Run(fmt.Sprint(files, "-files"), func(b *testing.B) {
			task, ran := timedTask(b)
			shop := newGitHost(b, "drover.yml", sayJob, "say.yml", head+task)
			for i := range files - 1 {
				shop.Write(fmt.Sprintf("roles/r%d/files/f%d", i/10, i), strings.Repeat(fmt.Sprintln(i), 400))
			}
			shop.push()
			r := newRig(b, "projects:\n"+shop.project("shop", ", poll: off"))
			_, err := r.dial(r.admin()).SavedJobs().SyncProject(testkit.Context(b), &controllerv1.SyncProjectRequest{Project: "shop"})
			proc.Must(b, err)
			lines := map[string]string{"": "drover play -i h1, " + shop.Path + "/say.yml", r.address: launchSay}
			toTask, toResult := map[string][]time.Duration{}, map[string][]time.Duration{}
			for range rounds {
				for server, line := range lines {
					start, shown := runToFirstResult(r.With("DROVER_SERVER="+server), line)
					toTask[server] = append(toTask[server], (<-ran).Sub(start))
					toResult[server] = append(toResult[server], shown.Sub(start))
					time.Sleep(spareTime)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(percentile(toTask[""], 50), "ms-task-local")
			b.ReportMetric(percentile(toTask[r.address], 50), "ms-task-launch")
			b.ReportMetric(percentile(toResult[""], 50), "ms-result-local")
			b.ReportMetric(percentile(toResult[r.address], 50), "ms-result-launch")
		})
	}
}

// timedTask gives a task that starts no process, and the times at which a host runs it.
func timedTask(b *testing.B) (string, <-chan time.Time) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	proc.Must(b, err)
	b.Cleanup(func() { listener.Close() })
	ran := make(chan time.Time, 1)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			ran <- time.Now()
			conn.Close()
		}
	}()
	return fmt.Sprintf("    - wait_for: port=%d\n", listener.Addr().(*net.TCPAddr).Port), ran
}

func runToFirstResult(d proc.Dir, line string) (start, shown time.Time) {
	cmd := d.Command(line)
	out, err := cmd.StdoutPipe()
	proc.Must(d.T, err)
	start = time.Now()
	proc.Must(d.T, cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if shown.IsZero() && strings.HasPrefix(lines.Text(), "ok: ") {
			shown = time.Now()
		}
	}
	proc.Must(d.T, cmd.Wait())
	return start, shown
}
