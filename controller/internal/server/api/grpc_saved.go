package api

import (
	"context"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// grpcSavedJobs puts the service's saved jobs on gRPC.
type grpcSavedJobs struct {
	controllerv1.UnimplementedSavedJobServiceServer
	service *Service
}

func (a grpcSavedJobs) ListProjects(ctx context.Context, _ *controllerv1.ListProjectsRequest) (*controllerv1.ListProjectsResponse, error) {
	projects, err := a.service.ListProjects(ctx, callerOf(ctx))
	return &controllerv1.ListProjectsResponse{Projects: projects}, err
}

func (a grpcSavedJobs) Launch(ctx context.Context, req *controllerv1.LaunchRequest) (*controllerv1.LaunchResponse, error) {
	return a.service.Launch(ctx, callerOf(ctx), req)
}

func (a grpcSavedJobs) SyncProject(ctx context.Context, req *controllerv1.SyncProjectRequest) (*controllerv1.SyncProjectResponse, error) {
	project, err := a.service.SyncProject(ctx, callerOf(ctx), req.GetProject())
	return &controllerv1.SyncProjectResponse{Project: project}, err
}

func (a grpcSavedJobs) SetSecret(ctx context.Context, req *controllerv1.SetSecretRequest) (*controllerv1.SetSecretResponse, error) {
	return &controllerv1.SetSecretResponse{}, a.service.SetSecret(ctx, callerOf(ctx), req)
}

func (a grpcSavedJobs) DeleteSecret(ctx context.Context, req *controllerv1.DeleteSecretRequest) (*controllerv1.DeleteSecretResponse, error) {
	return &controllerv1.DeleteSecretResponse{}, a.service.DeleteSecret(ctx, callerOf(ctx), req.GetProject(), req.GetName())
}

func (a grpcSavedJobs) ListSecrets(ctx context.Context, req *controllerv1.ListSecretsRequest) (*controllerv1.ListSecretsResponse, error) {
	secrets, err := a.service.Secrets(ctx, callerOf(ctx), req.GetProject())
	return &controllerv1.ListSecretsResponse{Secrets: secrets}, err
}
