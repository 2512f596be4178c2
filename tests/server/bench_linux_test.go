package server

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
	"github.com/drover-project/drover/tests/proc"
)

// spareTime lets the server start the next job's process, which must not slow a local run.
const spareTime = 30 * time.Millisecond

// percentile is in milliseconds.
func percentile(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return times[(len(times)-1)*percent/100].Seconds() * 1000
}

func BenchmarkAJobBesideALocalRun(b *testing.B) {
	for _, files := range []int{1, 1000, 10000} {
		b.Run(fmt.Sprint(files, "-files"), func(b *testing.B) {
			r := newRig(b, "", "site.yml", head+strings.Repeat("    - command: 'true'\n", 5))
			for i := range files - 1 {
				r.Write(fmt.Sprintf("roles/r%d/files/f%d", i/10, i), strings.Repeat(fmt.Sprintln(i), 400))
			}
			time.Sleep(2 * time.Second) // A client does not keep the hash of a file that has only just changed.
			compareWithLocal(b, r, play+"site.yml", func() {})
		})
	}
}

func BenchmarkAFetchOf50MBBesideALocalRun(b *testing.B) {
	r := newRig(b, "", "site.yml", head+`    - fetch: {src: "{{ dir }}/../large", dest: got, flat: true}`+"\n")
	r.Run(0, "head -c 50000000 /dev/urandom > ../large")
	compareWithLocal(b, r, play+"site.yml -l h1", func() { r.Run(0, "cmp got ../large && rm got") })
}

// compareWithLocal times a command here and as a job in turn, and calls after each time.
func compareWithLocal(b *testing.B, r *rig, line string, after func()) {
	times := map[string][]time.Duration{}
	for range 15 {
		for _, server := range []string{"", r.address} {
			start := time.Now()
			r.With("DROVER_SERVER="+server).Run(0, line)
			times[server] = append(times[server], time.Since(start))
			after()
			time.Sleep(spareTime)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(percentile(times[""], 50), "ms-local")
	b.ReportMetric(percentile(times[r.address], 50), "ms-job")
}

func BenchmarkALineFromItsHostToAWatcher(b *testing.B) {
	r := newRig(b, "")
	c := r.dialAt(r.address, r.admin())
	job, err := c.Submit(testkit.Context(b), runRequest("h1", "shell", "for i in $(seq 200); do date +%s%N; sleep 0.02; done"))
	proc.Must(b, err)
	var delays []time.Duration
	_, err = c.Watch(testkit.Context(b), &controllerv1.WatchRequest{JobId: job.GetId()}, func(e *eventsv1.Event) {
		for stamp := range bytes.FieldsSeq(e.GetOutput().GetData()) {
			printed, _ := strconv.ParseInt(string(stamp), 10, 64)
			delays = append(delays, time.Since(time.Unix(0, printed)))
		}
	})
	proc.Must(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(percentile(delays, 50), "ms-median")
	b.ReportMetric(percentile(delays, 99), "ms-p99")
}

func BenchmarkAHundredWatchersOfAMillionLines(b *testing.B) {
	r := newRig(b, "")
	want := r.Run(0, "seq 1000000")
	start := time.Now()
	job, err := r.dialAt(r.address, r.admin()).Submit(testkit.Context(b), runRequest("h1", "command", "seq 1000000"))
	proc.Must(b, err)
	var watchers errgroup.Group
	for range 100 {
		c := r.dialAt(r.address, r.admin())
		watchers.Go(func() error {
			rest, inOrder := want, true
			_, err := c.Watch(testkit.Context(b), &controllerv1.WatchRequest{JobId: job.GetId()}, func(e *eventsv1.Event) {
				var next bool
				rest, next = strings.CutPrefix(rest, string(e.GetOutput().GetData()))
				inOrder = inOrder && next
			})
			if !inOrder || rest != "" {
				return errors.Join(err, errors.New("a watcher did not get every line in order"))
			}
			return err
		})
	}
	proc.Must(b, watchers.Wait())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(time.Since(start).Seconds(), "s-until-all-have-all")
}
