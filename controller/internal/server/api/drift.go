package api

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// maxDriftShown is how many bytes of tasks a response has.
const maxDriftShown = 8 << 20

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
