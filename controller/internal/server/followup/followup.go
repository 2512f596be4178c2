// Package followup reads each launched job once it is over, to record drift and to make notifications.
package followup

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/drift"
	"github.com/drover-project/drover/controller/internal/server/notify"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Follower works from the store alone, so any replica can follow up any job, at any time after its end.
type Follower struct {
	Store         *store.Store
	Notifications notify.Notifications
	Link          notify.Link
}

// FollowUp takes all the jobs that wait, since their order matters. It is for queue.Worker.
func (f Follower) FollowUp(ctx context.Context, _ string) error {
	ids, err := f.Store.EndedJobs(ctx)
	faults := []error{err}
	for _, id := range ids {
		err := f.followUp(ctx, id)
		if errors.Is(err, store.ErrNotHeld) { // Another replica is at it.
			break
		} else if err != nil {
			faults = append(faults, fmt.Errorf("job %s: %w", id, err))
		}
	}
	return errors.Join(faults...)
}

func (f Follower) followUp(ctx context.Context, id string) error {
	job, err := f.Store.Job(ctx, id)
	if err != nil {
		return err
	}
	job.Request = f.Store.Request(job)
	up, err := f.Store.BeginFollowUp(ctx, job)
	if err != nil {
		return err
	}
	results, err := f.Store.Results(ctx, id)
	if err != nil {
		return err
	}
	tell := func(m notify.Message) {
		up.Deliveries = append(up.Deliveries, f.Notifications.Deliveries(f.Link.Add(m))...)
	}

	switch job.GetState() {
	case store.Failed, store.Lost:
		up.Failing = true
		tell(message(job, notify.Failure, failedHosts(results)))
	case store.Succeeded:
		if up.Failing {
			tell(message(job, notify.Recovery, nil))
		}
		up.Failing = false
	}
	if job.GetKind() == "plan" {
		err = f.askForApproval(ctx, job, tell)
	} else {
		var update drift.Update
		update, err = f.findDrift(ctx, job, results)
		up.Drift = update.Changed
		up.DriftGone = update.Gone
		if len(update.News) > 0 {
			tell(message(job, notify.Drift, update.News))
		}
	}
	if err != nil {
		return err
	}
	return f.Store.SaveFollowUp(ctx, up)
}

func failedHosts(results []*controllerv1.HostResult) (hosts []string) {
	for _, result := range results {
		if outcome := result.GetOutcome(); outcome == store.HostFailed || outcome == store.HostUnreachable {
			hosts = append(hosts, result.GetHost())
		}
	}
	return hosts
}

func message(job store.Job, event notify.Event, hosts []string) notify.Message {
	launch := job.GetSavedJob()
	return notify.Message{
		Event: event, Time: job.GetEnded().AsTime(), Hosts: hosts,
		SavedJob: launch.GetName(), Schedule: launch.GetSchedule(), Commit: launch.GetCommit(),
		JobID: job.GetId(), State: api.StateName(job.GetState()), ExitCode: job.ExitCode,
	}
}

func (f Follower) askForApproval(ctx context.Context, job store.Job, tell func(notify.Message)) error {
	plan, err := f.Store.Plan(ctx, job.GetId())
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if plan.GetState() == store.PlanWaiting {
		m := message(job, notify.Approval, plan.GetReview().GetHosts())
		m.Plan = plan.GetDigest()
		m.Expires = plan.GetExpires().AsTime()
		tell(m)
	}
	return err
}

func (f Follower) findDrift(ctx context.Context, job store.Job, results []*controllerv1.HostResult) (drift.Update, error) {
	launch := job.GetSavedJob()
	isCheck := launch.GetSchedule() != "" && job.GetRequest().GetCheck()
	var before []store.Drift
	req := &controllerv1.ListDriftRequest{SavedJob: launch.GetName(), WithClean: isCheck}
	err := f.Store.EachDrift(ctx, req, func(one store.Drift) { before = append(before, one) })
	if err != nil || !isCheck && len(before) == 0 {
		return drift.Update{}, err
	}
	findings := drift.NewFindings(results)
	if err := f.Store.EachEvent(ctx, job.GetId(), findings.Add); err != nil {
		return drift.Update{}, err
	}
	if isCheck {
		return findings.OfCheck(job, launch.GetSchedule(), before), nil
	}
	return findings.OfRun(job, before), nil
}
