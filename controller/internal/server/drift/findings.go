// Package drift works out how hosts stand against scheduled checks, from the stored events of jobs.
package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	jobs "github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/ui/report"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Bounds on what is kept of a check. Past them, changes are only counted.
const (
	maxDiff         = 16 << 10
	maxTasksOfAHost = 100
	maxKept         = 16 << 20
	maxMarks        = 1_000_000
	// maxStarted bounds what a job, which is not trusted, can make Findings hold of its tasks.
	maxStarted = 64 << 20
)

const diffContext = 3

// Findings is what one job tells of the hosts of its plays.
type Findings struct {
	hosts   map[string]*finding
	results map[string]*controllerv1.HostResult
	// checking has the tasks that are in check mode.
	checking             map[uint32]*eventsv1.TaskStarted
	kept, marks, started int
}

type finding struct {
	// played is false for a host that was only a delegate.
	played bool
	// unreachable counts what ignore_unreachable lets pass too, and stopped is for what other hosts' failures cut short.
	unreachable, stopped bool

	changes uint32
	tasks   []*controllerv1.DriftedTask
	marks   []uint64
}

// NewFindings takes the results of a job that is over. Add must then have its events.
func NewFindings(results []*controllerv1.HostResult) *Findings {
	f := &Findings{
		hosts:    map[string]*finding{},
		results:  map[string]*controllerv1.HostResult{},
		checking: map[uint32]*eventsv1.TaskStarted{},
	}
	for _, result := range results {
		f.hosts[result.GetHost()] = &finding{}
		f.results[result.GetHost()] = result
	}
	return f
}

func (f *Findings) host(name string) *finding { return cmp.Or(f.hosts[name], &finding{}) }

// Add takes the job's next event.
func (f *Findings) Add(e *eventsv1.Event) {
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_PlayStarted:
		for _, name := range slices.Concat(kind.PlayStarted.GetHosts(), kind.PlayStarted.GetLaterHosts()) {
			f.host(name).played = true
		}
	case *eventsv1.Event_TaskStarted:
		if kind.TaskStarted.GetCheck() {
			f.addTask(e.GetTask(), kind.TaskStarted)
		}
	case *eventsv1.Event_Result:
		f.addResult(f.host(e.GetHost()), f.checking[e.GetTask()], kind.Result)
	case *eventsv1.Event_RunEnded:
		unfinished := kind.RunEnded.GetUnfinished()
		for _, name := range slices.Concat(unfinished.GetStopped(), unfinished.GetNotStarted()) {
			f.host(name).stopped = true
		}
	}
}

func (f *Findings) addTask(id uint32, task *eventsv1.TaskStarted) {
	f.started += proto.Size(task)
	if f.started > maxStarted {
		task = &eventsv1.TaskStarted{}
	}
	f.checking[id] = task
}

// addResult has no task for one that is not in check mode. What such a task changed is done, and no drift.
func (f *Findings) addResult(host *finding, task *eventsv1.TaskStarted, result *eventsv1.Result) {
	host.unreachable = host.unreachable || result.GetStatus() == eventsv1.Status_STATUS_UNREACHABLE
	if task == nil || result.GetStatus() != eventsv1.Status_STATUS_CHANGED || result.GetLooped() {
		return
	}
	host.changes++
	if f.marks < maxMarks {
		f.marks++
		host.marks = append(host.marks, markOf(task, result))
	}
	if len(host.tasks) < maxTasksOfAHost && f.kept < maxKept {
		drifted := describe(task, result)
		f.kept += proto.Size(drifted)
		host.tasks = append(host.tasks, drifted)
	}
}

// markOf covers what the host has, and not what it should: a template may render the time. A header may have a temporary name.
func markOf(task *eventsv1.TaskStarted, result *eventsv1.Result) uint64 {
	mark := xxhash.New()
	fmt.Fprintf(mark, "%q %q %q", task.GetName(), result.GetItem(), result.GetDelegatedTo())
	for _, diff := range result.GetDiffs() {
		fmt.Fprintf(mark, " %x", xxhash.Sum64(diff.GetBefore()))
	}
	return mark.Sum64()
}

func describe(task *eventsv1.TaskStarted, result *eventsv1.Result) *controllerv1.DriftedTask {
	var text strings.Builder
	for _, diff := range result.GetDiffs() {
		if text.Len() <= maxDiff {
			text.WriteString(report.Unified(diff, diffContext))
		}
	}
	return &controllerv1.DriftedTask{
		Name: task.GetName(), Action: task.GetAction(), Position: inRepository(task.GetPosition()),
		Item: result.Item, DelegatedTo: result.GetDelegatedTo(),
		Diff: strings.ToValidUTF8(text.String()[:min(text.Len(), maxDiff)], "\uFFFD"), DiffCut: text.Len() > maxDiff,
	}
}

// inRepository gives a file from the top of the repository, as a plan does.
func inRepository(at *eventsv1.Position) *eventsv1.Position {
	if at == nil {
		return nil
	}
	top := string(jobs.InProject(&controllerv1.RunSpec{}).GetDir()) + "/"
	return &eventsv1.Position{File: strings.TrimPrefix(at.GetFile(), top), Line: at.GetLine(), Column: at.GetColumn()}
}

// whyUnknown is empty for a host that the job took to its end.
func (f *Findings) whyUnknown(name string) string {
	host, outcome := f.host(name), f.results[name].GetOutcome()
	switch {
	case outcome == store.HostUnreachable || host.unreachable:
		return "it was unreachable"
	case outcome == store.HostFailed:
		return "a task failed"
	case !host.played || outcome == store.HostNotReached:
		return "the check did not get to it"
	case host.stopped || outcome == store.HostUnfinished:
		return "the check was cut short"
	}
	return ""
}
