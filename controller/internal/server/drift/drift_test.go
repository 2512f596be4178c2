package drift

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const checked, forced = 1, 2 // Tasks in check mode, and not.

func result(host string, task uint32, r *eventsv1.Result) *eventsv1.Event {
	return &eventsv1.Event{Host: host, Task: task, Kind: &eventsv1.Event_Result{Result: r}}
}

func ok(host string) *eventsv1.Event {
	return result(host, checked, &eventsv1.Result{Status: eventsv1.Status_STATUS_OK})
}

func change(host, before, after string) *eventsv1.Event {
	diff := &eventsv1.Diff{Before: []byte(before), After: []byte(after)}
	return result(host, checked, &eventsv1.Result{Status: eventsv1.Status_STATUS_CHANGED, Diffs: []*eventsv1.Diff{diff}})
}

// find reads a job whose play has the hosts of the results, and cuts those in stopped short.
func find(stopped []string, results ...*eventsv1.Event) *Findings {
	play := &eventsv1.PlayStarted{}
	for _, e := range results {
		play.Hosts = append(play.Hosts, e.GetHost())
	}
	events := slices.Concat([]*eventsv1.Event{
		{Kind: &eventsv1.Event_PlayStarted{PlayStarted: play}},
		{Task: checked, Kind: &eventsv1.Event_TaskStarted{TaskStarted: &eventsv1.TaskStarted{Name: "copy", Check: true}}},
		{Task: forced, Kind: &eventsv1.Event_TaskStarted{TaskStarted: &eventsv1.TaskStarted{Name: "command"}}},
	}, results, []*eventsv1.Event{
		{Kind: &eventsv1.Event_RunEnded{RunEnded: &eventsv1.RunEnded{Unfinished: &eventsv1.Unfinished{Stopped: stopped}}}},
	})
	tally := store.NewTally()
	for _, e := range events {
		tally.Add(e)
	}
	f := NewFindings(tally.Take().Results)
	for _, e := range events {
		f.Add(e)
	}
	return f
}

func job(state controllerv1.JobState, check bool) store.Job {
	return store.Job{Job: &controllerv1.Job{State: state, Ended: timestamppb.Now(), Request: &controllerv1.JobRequest{Check: check}}}
}

func states(all []store.Drift) string {
	var words []string
	for _, one := range all {
		words = append(words, one.GetHost()+"="+strings.TrimPrefix(one.GetState().String(), "DRIFT_STATE_"))
	}
	return strings.Join(words, " ")
}

func TestOnlyAHostThatWasCheckedToItsEndIsClean(t *testing.T) {
	update := find([]string{"stopped"}, ok("clean"), ok("stopped"), change("drifted", "a", "b"),
		result("delegating", checked, &eventsv1.Result{Status: eventsv1.Status_STATUS_CHANGED, DelegatedTo: "balancer"}),
		result("forced", forced, &eventsv1.Result{Status: eventsv1.Status_STATUS_CHANGED}),
		result("failed", checked, &eventsv1.Result{Status: eventsv1.Status_STATUS_FAILED}),
		result("ignored", checked, &eventsv1.Result{Status: eventsv1.Status_STATUS_UNREACHABLE, Ignored: true, Failure: &eventsv1.Failure{}}),
	).OfCheck(job(store.Failed, true), "nightly", nil)
	const want = "clean=CLEAN delegating=DRIFTED drifted=DRIFTED failed=UNKNOWN forced=CLEAN ignored=UNKNOWN stopped=UNKNOWN"
	if got := states(update.Changed); got != want || fmt.Sprint(update.News) != "[delegating drifted]" {
		t.Errorf("got %s, with the news %v", got, update.News)
	}
}

func TestDriftIsNewsOnlyWhenTheHostHasChanged(t *testing.T) {
	var before []store.Drift
	for i, step := range []struct {
		results []*eventsv1.Event
		news    bool
	}{
		{[]*eventsv1.Event{change("h", "a", "monday"), change("h", "b", "")}, true},
		{[]*eventsv1.Event{change("h", "a", "tuesday"), change("h", "b", "")}, false},
		{[]*eventsv1.Event{change("h", "a", "")}, false},
		{[]*eventsv1.Event{change("h", "c", "")}, true},
		{[]*eventsv1.Event{ok("h")}, false},
		{[]*eventsv1.Event{change("h", "c", "")}, true},
	} {
		update := find(nil, step.results...).OfCheck(job(store.Succeeded, true), "nightly", before)
		if before = update.Changed; len(update.News) > 0 != step.news {
			t.Errorf("check %d has the news %v", i, update.News)
		}
	}
}

func TestWhatOtherJobsDoToDrift(t *testing.T) {
	before := find(nil, change("a", "", "x"), change("b", "", "x")).OfCheck(job(store.Succeeded, true), "nightly", nil).Changed
	onlyA := find(nil, change("a", "", "x"))
	for want, got := range map[string][]store.Drift{
		"a=CLEAN":             onlyA.OfRun(job(store.Succeeded, false), before).Changed,
		"":                    onlyA.OfRun(job(store.Succeeded, true), before).Changed,
		"b=DRIFTED":           onlyA.OfCheck(job(store.Succeeded, true), "nightly", before).Gone,
		"a=DRIFTED":           onlyA.OfCheck(job(store.Failed, true), "hourly", before).Changed,
		"a=UNKNOWN b=UNKNOWN": NewFindings(nil).OfCheck(job(store.Lost, true), "nightly", before).Changed,
	} {
		if states(got) != want {
			t.Errorf("got %q, not %q", states(got), want)
		}
	}
}

func TestPastItsLimitsDriftIsStillCounted(t *testing.T) {
	const hosts, changes = 12, maxTasksOfAHost + 1
	long := &eventsv1.Result{Status: eventsv1.Status_STATUS_CHANGED, Diffs: []*eventsv1.Diff{{Prepared: "." + strings.Repeat("é", maxDiff)}}}
	var results []*eventsv1.Event
	for i := range hosts * changes {
		results = append(results, result(fmt.Sprint(i/changes), checked, long))
	}
	update := find(nil, results...).OfCheck(job(store.Succeeded, true), "nightly", nil)
	size := 0
	for _, one := range update.Changed {
		encoded, err := proto.Marshal(one.HostDrift)
		size += len(encoded)
		if err != nil || len(one.GetTasks())+int(one.GetMoreTasks()) != changes {
			t.Errorf("%s has %d tasks and %d more: %v", one.GetHost(), len(one.GetTasks()), one.GetMoreTasks(), err)
		}
	}
	if len(update.News) != hosts || size > maxKept+2*maxDiff {
		t.Errorf("%d hosts have news, in %d bytes", len(update.News), size)
	}
}
