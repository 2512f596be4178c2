package api

import (
	"context"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	defaultListed = 50
	maxListed     = 1000
)

// Job gives a job's whole record.
func (s *Service) Job(ctx context.Context, c *access.Caller, id string) (*controllerv1.Job, error) {
	job, view, err := s.viewJob(ctx, c, id, access.View)
	if err != nil {
		return nil, err
	}
	return s.record(ctx, job, view, true)
}

// record is the one way in which a job is shown, in a list or by itself.
func (s *Service) record(ctx context.Context, job store.Job, view *partialView, withHosts bool) (_ *controllerv1.Job, err error) {
	job.Request = s.Store.Request(job)
	var results []*controllerv1.HostResult
	switch {
	case view != nil:
		results = view.results
		job.Totals = store.TotalsOf(results)
	case withHosts:
		results, err = s.Store.Results(ctx, job.GetId())
		job.Totals = store.TotalsOf(results)
	default:
		job.Totals, err = s.Store.Totals(ctx, job.GetId())
	}
	if err == nil && withHosts {
		job.Results = results
		job.Hosts, err = s.Store.JobHosts(ctx, job.GetId())
	}
	if view != nil {
		view.trimJob(job.Job)
	}
	return s.shown(job), err
}

// Jobs lists the jobs that the caller may see, the newest first.
func (s *Service) Jobs(ctx context.Context, c *access.Caller, req *controllerv1.ListJobsRequest) (shown []*controllerv1.Job, err error) {
	if name := req.GetSavedJob(); name != "" && !strings.Contains(name, "/") {
		return nil, notSavedJobName(name)
	}
	limit := min(int(req.GetLimit()), maxListed)
	if limit == 0 {
		limit = defaultListed
	}
	// Jobs on none of the caller's hosts drop out, as may some that a search found, so it may take several pages to fill one.
	for page := proto.CloneOf(req); ; {
		jobs, err := s.Store.Jobs(ctx, c.Scope(access.View), page, limit)
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			if job.GetSavedJob() != nil && !c.MayOnJob(job, access.View) { // The store matches only the start of a pattern.
				continue
			}
			view, err := s.viewOf(ctx, c, job)
			if err != nil {
				return nil, err
			} else if view.isEmpty() {
				continue
			}
			record, err := s.record(ctx, job, view, req.GetWithHosts())
			if err != nil {
				return nil, err
			}
			if store.HasText(record, req.GetSearch()) && (view == nil || view.matches(req)) {
				shown = append(shown, record)
			}
			if len(shown) == limit {
				return shown, nil
			}
		}
		if len(jobs) < limit {
			return shown, nil
		}
		page.Before = jobs[len(jobs)-1].GetId()
	}
}

// StateName is a job's state as the docs spell it.
func StateName(state controllerv1.JobState) string {
	return strings.ToLower(strings.TrimPrefix(state.String(), "JOB_STATE_"))
}

// OutcomeName is a host's outcome as the docs spell it.
func OutcomeName(outcome controllerv1.HostOutcome) string {
	return strings.ToLower(strings.TrimPrefix(outcome.String(), "HOST_OUTCOME_"))
}
