package api

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/server/access"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Schedules gives those of the saved jobs that the caller may see, in the order of their files.
func (s *Service) Schedules(ctx context.Context, c *access.Caller) (shown []*controllerv1.Schedule, err error) {
	projects, projectsErr := s.Projects.All(ctx)
	stored, storedErr := s.Store.Schedules(ctx)
	if err := errors.Join(projectsErr, storedErr); err != nil {
		return nil, err
	}
	for _, project := range projects {
		for _, schedule := range project.File.Schedules {
			name, savedJob := project.Name+"/"+schedule.Name, project.Name+"/"+schedule.Job.Name
			if !c.MaySeeSaved(savedJob) {
				continue
			}
			standing := stored[name]
			if standing.Line != schedule.Cron.String() { // It has only just been fetched.
				standing.Due = schedule.Cron.Next(time.Now())
			}
			last, err := s.lastJob(ctx, c, standing.LastJobID)
			if err != nil {
				return nil, err
			}
			shown = append(shown, &controllerv1.Schedule{
				Name: name, SavedJob: savedJob, Cron: schedule.Cron.Line, TimeZone: schedule.Cron.Zone.String(), Check: schedule.Check,
				Next: timeIfAny(standing.Due), Last: timeIfAny(standing.Last), LastJob: last,
				Skipped: timeIfAny(standing.Skipped), SkipCause: standing.SkipCause,
			})
		}
	}
	return shown, nil
}

// lastJob is nil if it is gone, or not the caller's to see. It leaves out the hosts, as lists do.
func (s *Service) lastJob(ctx context.Context, c *access.Caller, id string) (*controllerv1.Job, error) {
	job, view, err := s.viewJob(ctx, c, id, access.View)
	if status.Code(err) == codes.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return s.record(ctx, job, view, false)
}

func timeIfAny(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
