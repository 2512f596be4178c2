package strategy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// failLockouts fails the hosts whose firewall the batch has left shut. No rescue or ignore_errors covers that.
func (b *batch) failLockouts() {
	lockouts := b.Fleet.Settle()
	if len(lockouts) == 0 {
		return
	}
	slices.SortStableFunc(lockouts, func(x, y remote.Lockout) int { return cmp.Compare(x.Err.Host, y.Err.Host) })
	id := b.lastTask.Add(1)
	started := &eventsv1.TaskStarted{Name: "Check that the firewall lets Drover in", Hosts: uint32(len(lockouts))}
	b.Events.Send(&eventsv1.Event{Task: id, Kind: &eventsv1.Event_TaskStarted{TaskStarted: started}})
	for _, lockout := range lockouts {
		job := lockout.Origin.(*task.Job)
		err := fmt.Errorf("the task '%s' %w", job.Task.Label(value.Str(job.Task.Title())), lockout.Err)
		result := &eventsv1.Result{Status: eventsv1.Status_STATUS_FAILED, Failure: b.Events.Failure(diag.At(job.Task.Pos, err))}
		b.Journal.Revert(job.Key.JournalKey(job.Host.Name))
		record := b.record(job.Host.Name)
		if !record.out() {
			record.counts(job.Host.Name).Failed++
			record.failed = true
			b.noteMove(job.Host.Name, true)
		}
		b.Events.Send(&eventsv1.Event{Host: job.Host.Name, Task: id, Kind: &eventsv1.Event_Result{Result: result}})
	}
	b.review(frame{}, nil)
}
