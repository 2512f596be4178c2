// Package service is what a server does for a caller, with the access rules applied.
// The gRPC API and the web page both go through it. An error that is the caller's
// to mend is a gRPC status; any other is the server's own.
package service

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/registry"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	defaultListed = 50
	maxListed     = 1000
	maxAnswer     = 64 << 10
)

// Service is safe for concurrent use.
type Service struct {
	Store    *store.Store
	Registry *registry.Registry
	// JobURL, if set, gives the link to a job's web page.
	JobURL func(id string) string
	// SignInURL, if set, gives the link that spends a secret and then shows a job.
	SignInURL func(secret, jobID string) string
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
	job, err := s.Store.Job(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound) || err == nil && !c.MayOnJob(job, access.View):
		return store.Job{}, status.Errorf(codes.NotFound, "there is no job %q that you may see", id)
	case err == nil && !c.MayOnJob(job, action):
		return store.Job{}, denied(c, string(action)+" this job")
	}
	return job, err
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

// Job describes a job, with its hosts.
func (s *Service) Job(ctx context.Context, c *access.Caller, id string) (*controllerv1.Job, error) {
	job, err := s.job(ctx, c, id, access.View)
	if err != nil {
		return nil, err
	}
	job.Hosts, err = s.Store.JobHosts(ctx, id)
	return s.shown(job), err
}

// Jobs lists the jobs that the caller may see, the newest first.
func (s *Service) Jobs(ctx context.Context, c *access.Caller, req *controllerv1.ListJobsRequest) ([]*controllerv1.Job, error) {
	limit := min(int(req.GetLimit()), maxListed)
	if limit == 0 {
		limit = defaultListed
	}
	jobs, err := s.Store.Jobs(ctx, c.Scope(access.View), req, limit)
	shown := make([]*controllerv1.Job, len(jobs))
	for i, job := range jobs {
		shown[i] = s.shown(job)
	}
	return shown, err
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

// Download sends the files that a job fetched.
func (s *Service) Download(ctx context.Context, c *access.Caller, id string, send func(*controllerv1.DownloadResponse) error) error {
	job, err := s.job(ctx, c, id, access.View)
	if err != nil {
		return err
	}
	if !job.Over() {
		return status.Error(codes.FailedPrecondition, "the job's files come when it is over, and it is still "+StateName(job.GetState()))
	}
	files, err := s.Store.Fetched(ctx, id)
	if err != nil || len(files) == 0 {
		return err
	}
	blobs, err := s.Store.Blobs(ctx, id)
	for _, file := range files {
		blob, whole := blobs[string(file.GetSha256())]
		if err == nil && (whole || file.GetSha256() == nil) {
			if err = send(&controllerv1.DownloadResponse{File: file}); err == nil && whole {
				err = s.Store.ReadBlob(ctx, blob, func(part []byte) error { return send(&controllerv1.DownloadResponse{Data: part}) })
			}
		}
	}
	return err
}

// StateName is a job's state as the docs spell it.
func StateName(state controllerv1.JobState) string {
	return strings.ToLower(strings.TrimPrefix(state.String(), "JOB_STATE_"))
}
