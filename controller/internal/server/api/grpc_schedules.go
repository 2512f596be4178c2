package api

import (
	"context"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// grpcSchedules puts the service's schedules and drift on gRPC.
type grpcSchedules struct {
	controllerv1.UnimplementedScheduleServiceServer
	service *Service
}

func (a grpcSchedules) ListSchedules(ctx context.Context, _ *controllerv1.ListSchedulesRequest) (*controllerv1.ListSchedulesResponse, error) {
	schedules, err := a.service.Schedules(ctx, callerOf(ctx))
	return &controllerv1.ListSchedulesResponse{Schedules: schedules}, err
}

func (a grpcSchedules) ListDrift(ctx context.Context, req *controllerv1.ListDriftRequest) (*controllerv1.ListDriftResponse, error) {
	hosts, err := a.service.Drift(ctx, callerOf(ctx), req)
	return &controllerv1.ListDriftResponse{Hosts: hosts}, err
}
