// Package api is what a server does for a caller, with the access rules applied.
// gRPC, behind its Gate, and the web page both call the one Service. An error that is the caller's
// to mend is a gRPC status; any other is the server's own.
package api

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/projects"
	"github.com/drover-project/drover/controller/internal/server/registry"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const maxAnswer = 64 << 10

// Service is safe for concurrent use.
type Service struct {
	Store    *store.Store
	Registry *registry.Registry
	Projects *projects.Projects
	Policy   *access.Policy
	// JobURL, if set, gives the link to a job's web page.
	JobURL func(id string) string
	// SignInURL, if set, gives the link that spends a secret and then shows a job.
	SignInURL func(secret, jobID string) string

	complete completeBundles
}

func denied(c *access.Caller, what string) error {
	name := "a caller with no credentials"
	if c != nil {
		name = c.Name
	}
	return status.Errorf(codes.PermissionDenied, "no rule of the server lets %s %s", name, what)
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// job finds a job for an action. One that the caller may not see does not exist.
func (s *Service) job(ctx context.Context, c *access.Caller, id string, action access.Action) (store.Job, error) {
	job, _, err := s.viewJob(ctx, c, id, action)
	return job, err
}

// viewJob is job, and also gives the view of a caller who sees only some of its hosts.
func (s *Service) viewJob(ctx context.Context, c *access.Caller, id string, action access.Action) (store.Job, *partialView, error) {
	job, err := s.Store.Job(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && !c.MayOnJob(job, access.View) {
		return store.Job{}, nil, noSuchJob(id)
	} else if err != nil {
		return store.Job{}, nil, err
	}
	view, err := s.viewOf(ctx, c, job)
	switch {
	case err != nil:
		return store.Job{}, nil, err
	case view.isEmpty():
		return store.Job{}, nil, noSuchJob(id)
	case !c.MayOnJob(job, action):
		return store.Job{}, nil, denied(c, string(action)+" this job")
	}
	return job, view, nil
}

func noSuchJob(id string) error {
	return status.Errorf(codes.NotFound, "there is no job %q that you may see", id)
}

func (s *Service) shown(job store.Job) *controllerv1.Job {
	if s.JobURL != nil && job.Job != nil {
		job.Url = s.JobURL(job.GetId())
	}
	return job.Job
}

// May says whether the caller may view, cancel or answer a job, for a page that hides what it may not.
func (s *Service) May(ctx context.Context, c *access.Caller, id string, action access.Action) bool {
	_, err := s.job(ctx, c, id, action)
	return err == nil
}

// Cancel asks a job to stop, and describes it as it is now.
func (s *Service) Cancel(ctx context.Context, c *access.Caller, id string) (*controllerv1.Job, error) {
	if _, err := s.job(ctx, c, id, access.Cancel); err != nil {
		return nil, err
	}
	if err := s.Store.Cancel(ctx, id, c.Name); err != nil {
		return nil, err
	}
	return s.Job(ctx, c, id)
}

// Answer answers a job's prompt. The first answer counts.
func (s *Service) Answer(ctx context.Context, c *access.Caller, req *controllerv1.AnswerRequest) error {
	if _, err := s.job(ctx, c, req.GetJobId(), access.Answer); err != nil {
		return err
	}
	if len(req.GetAnswer()) > maxAnswer {
		return invalid("an answer may have at most %d bytes", maxAnswer)
	}
	err := s.Store.Answer(ctx, req.GetJobId(), req.GetPromptId(), req.GetAnswer(), c.Name)
	if errors.Is(err, store.ErrNoPrompt) {
		return status.Error(codes.FailedPrecondition, "the job is not waiting for that answer; somebody else may have given it")
	}
	return err
}
