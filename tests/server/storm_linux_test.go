package server

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/client"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
	"github.com/drover-project/drover/tests/proc"
)

func allEvents(ctx context.Context, c *client.Client, id string) (events []*eventsv1.Event, err error) {
	_, err = c.Watch(ctx, &controllerv1.WatchRequest{JobId: id}, func(e *eventsv1.Event) { events = append(events, e) })
	return events, err
}

// countingJob leaves its number in the file count. Every tenth is a playbook, which takes its host's lock.
func countingJob(dir string, n int) *controllerv1.SubmitRequest {
	host := fmt.Sprint("h", 1+n/10%2)
	script := fmt.Sprintf("echo %d >> %s/count; until [ -e %[2]s/go ]; do sleep 0.1; done; echo done %[1]d", n, dir)
	if n%10 != 0 {
		return runRequest(host, "shell", script)
	}
	req := playRequest("site.yml")
	req.Spec.Stream = new(true)
	req.Spec.Limit = &host
	req.Spec.Files = []*controllerv1.File{inline("/site.yml", head+"    - shell: "+script+"\n")}
	return req
}

func TestThreeHundredJobsEndOnceThroughAKillAFreezeAndADatabaseCrash(t *testing.T) {
	const jobs, slots = 300, 4
	c := newCluster(t, fmt.Sprintf("lease: 10s\nmax_jobs: %d\n", slots))
	replicas := []*rig{c.replica(), c.replica(), c.replica()}
	killed, frozen, alive := replicas[0], replicas[1], replicas[2]
	var clients []*client.Client
	for _, r := range replicas {
		clients = append(clients, r.dial(r.admin()))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*proc.Patience)
	ids, seen := make([]string, jobs), make([][]*eventsv1.Event, jobs)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer cancel()
	submit := func(from, to int) {
		for n := from; n < to; n++ {
			through := clients[n%3]
			if from > 0 {
				through = clients[2]
			}
			job, err := through.Submit(ctx, countingJob(c.Path, n))
			proc.Must(t, err)
			ids[n] = job.GetId()
			watchers.Go(func() {
				var err error
				if seen[n], err = allEvents(ctx, clients[(n+1)%3], ids[n]); err != nil {
					t.Errorf("watch job %d: %v", n, err)
				}
			})
		}
	}
	reach := func(n int) {
		if !proc.Eventually(func() bool { return strings.Count(c.Read("count"), "\n") >= n }) {
			t.Fatalf("%d jobs never started:\n%s", n, alive.server.Output())
		}
	}
	submit(0, 250)
	c.Write("go", "")
	reach(40)
	killed.server.Signal(syscall.SIGKILL)
	firstLife := killed.server.Exits(-1)
	reach(80)
	wake := frozen.freeze(false)
	killed.start()
	reach(120)
	watchers.Go(func() { submit(250, jobs) }) // These meet the crash.
	c.db.Crash()
	alive.server.Await(`the database failed|the server failed to`)
	c.db.Start()
	// The frozen replica sleeps until the others have given up its jobs.
	c.Write("frozen.log", frozen.server.Output())
	until(alive.Dir, "drover jobs list --state running >running && awk 'NR > 1 { print $1 }' running | grep -Ff - frozen.log | wc -l | sed 's/^/held:/'", "held:0\n")
	wake()
	watchers.Wait()

	runs, logs := map[string]int{}, firstLife+killed.server.Output()+frozen.server.Output()+alive.server.Output()
	for n := range strings.FieldsSeq(c.Read("count")) {
		runs[n]++
	}
	lost, requeued := 0, 0
	for n, id := range ids {
		stored, err := allEvents(ctx, clients[n%3], id)
		proc.Must(t, err)
		found, err := clients[2].API.GetJob(ctx, &controllerv1.GetJobRequest{JobId: id})
		proc.Must(t, err)
		job, ran, output := found.GetJob(), runs[fmt.Sprint(n)], ""
		starts := strings.Count(logs, "job started\t{\"job\": \""+id)
		for i, e := range stored {
			if strings.HasPrefix(e.GetNotice().GetText(), "queued again") {
				starts--
				requeued++
			}
			if output += string(e.GetOutput().GetData()); e.GetOffset() != uint64(i) {
				t.Errorf("job %d: event %d has the offset %d", n, i, e.GetOffset())
			}
		}
		// A watch stops at the first end, so a second would show in the count.
		if !slices.EqualFunc(seen[n], stored, func(a, b *eventsv1.Event) bool { return proto.Equal(a, b) }) || job.GetEvents() != uint64(len(stored)) {
			t.Errorf("job %d has %d events; its watcher saw\n%v\nand a replay gives\n%v", n, job.GetEvents(), seen[n], stored)
		}
		switch state := job.GetState(); {
		case state == controllerv1.JobState_JOB_STATE_LOST && ran <= 1 && starts <= 1:
			lost++
		case state != controllerv1.JobState_JOB_STATE_SUCCEEDED || ran != 1 || starts > 1 || output != fmt.Sprintf("done %d\n", n):
			t.Errorf("job %d is %s after %d starts and %d runs: %v", n, state, starts, ran, stored)
		}
	}
	t.Logf("%d jobs were lost, and %d queued again", lost, requeued)
	// Each of the three faults can cost no more than the jobs that were under way.
	if lost+requeued == 0 || lost > 5*slots {
		t.Errorf("%d jobs were lost", lost)
	}
}
