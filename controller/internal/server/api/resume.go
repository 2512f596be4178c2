package api

import (
	"bytes"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/server/access"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const resumable = "a job can be resumed by the caller who submitted it, for a week or until it has succeeded"

// GetOrigin is only for a job's own caller, since its flags and its journal may hold their secrets.
func (s *Service) GetOrigin(ctx context.Context, c *access.Caller, req *controllerv1.GetOriginRequest) (*controllerv1.GetOriginResponse, error) {
	if !c.May(access.Play, access.Launch) {
		return nil, denied(c, "resume jobs")
	}
	journals, err := s.Store.Journals(ctx, c.Owner, req.GetJobId())
	if err != nil {
		return nil, err
	}
	for _, j := range journals {
		if req.GetJobId() != "" || j.Origin.GetSavedJob() == "" && bytes.Equal(j.Origin.GetDir(), req.GetDir()) {
			return &controllerv1.GetOriginResponse{JobId: j.ID, Origin: j.Origin}, nil
		}
	}
	if req.GetJobId() == "" {
		return nil, status.Error(codes.NotFound, "you have no unfinished job that was started in this folder; "+resumable)
	}
	return nil, status.Errorf(codes.NotFound, "you have no unfinished job %.40q; %s", req.GetJobId(), resumable)
}

func (a grpcService) GetOrigin(ctx context.Context, req *controllerv1.GetOriginRequest) (*controllerv1.GetOriginResponse, error) {
	return a.service.GetOrigin(ctx, callerOf(ctx), req)
}

func notResumable(id string) error {
	return status.Errorf(codes.FailedPrecondition, "the job %.40q is still under way, is being resumed already, or has no journal; %s", id, resumable)
}
