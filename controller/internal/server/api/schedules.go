package api

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// maxDriftShown is how many bytes of tasks a response has.
const maxDriftShown = 8 << 20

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

// Drift gives what scheduled checks have found on the hosts that the caller could see in those checks.
func (s *Service) Drift(ctx context.Context, c *access.Caller, req *controllerv1.ListDriftRequest) ([]*controllerv1.HostDrift, error) {
	checks, err := s.checksSeen(ctx, c)
	if err != nil {
		return nil, err
	}
	var shown []*controllerv1.HostDrift
	size := 0
	err = s.Store.EachDrift(ctx, req, func(one store.Drift) {
		sees := checks[check{one.GetSchedule(), one.GetSavedJob()}]
		hides := func(host string) bool {
			return slices.ContainsFunc(one.Notes.Agents[host], func(agent string) bool { return !sees(agent) })
		}
		if sees == nil || hides(one.GetHost()) {
			return
		}
		for i, task := range one.GetTasks() {
			if delegate := task.GetDelegatedTo(); delegate != store.Localhost && hides(delegate) {
				one.Tasks[i] = &controllerv1.DriftedTask{Name: task.GetName(), Action: task.GetAction(), Position: task.GetPosition(), Diff: hiddenDelegate}
			}
		}
		size += proto.Size(one.HostDrift)
		if size > maxDriftShown && req.GetHost() == "" {
			one.MoreTasks += uint32(len(one.GetTasks()))
			one.Tasks = nil
		}
		shown = append(shown, one.HostDrift)
	})
	if name := req.GetSavedJob(); err == nil && name != "" && !hasCheckOf(checks, name) {
		return nil, status.Errorf(codes.NotFound, "%.200q has no scheduled check that you may see; `drover schedules` lists them", name)
	}
	return shown, err
}

type check struct{ schedule, savedJob string }

// checksSeen gives the scheduled checks whose jobs the caller may view, each with a test of the agents that it may see.
func (s *Service) checksSeen(ctx context.Context, c *access.Caller) (map[check]func(string) bool, error) {
	projects, err := s.Projects.All(ctx)
	checks := map[check]func(string) bool{}
	for _, project := range projects {
		for _, schedule := range project.File.Schedules {
			savedJob := project.Name + "/" + schedule.Job.Name
			job := store.Job{Job: &controllerv1.Job{SavedJob: &controllerv1.SavedJobRun{Name: savedJob}}}
			if !schedule.Check || !c.MayOnJob(job, access.View) {
				continue
			}
			sees := c.HostsSeenIn(job)
			if sees == nil {
				sees = func(string) bool { return true }
			}
			checks[check{project.Name + "/" + schedule.Name, savedJob}] = sees
		}
	}
	return checks, err
}

func hasCheckOf(checks map[check]func(string) bool, savedJob string) bool {
	for c := range checks {
		if c.savedJob == savedJob {
			return true
		}
	}
	return false
}
