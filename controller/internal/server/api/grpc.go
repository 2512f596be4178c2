package api

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/wire"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// grpcService puts the service on gRPC.
type grpcService struct {
	controllerv1.UnimplementedControllerServiceServer
	service  *Service
	watchers prometheus.Gauge
}

func (a grpcService) Submit(ctx context.Context, req *controllerv1.SubmitRequest) (*controllerv1.SubmitResponse, error) {
	return a.service.Submit(ctx, callerOf(ctx), req)
}

func (a grpcService) Upload(stream grpc.ClientStreamingServer[controllerv1.UploadRequest, controllerv1.UploadResponse]) error {
	if err := a.service.Upload(stream.Context(), callerOf(stream.Context()), stream.Recv); err != nil {
		return err
	}
	return stream.SendAndClose(&controllerv1.UploadResponse{})
}

func (a grpcService) Watch(req *controllerv1.WatchRequest, stream grpc.ServerStreamingServer[controllerv1.WatchResponse]) error {
	if _, err := a.service.Job(stream.Context(), callerOf(stream.Context()), req.GetJobId()); err != nil {
		return err
	}
	if err := stream.SendHeader(nil); err != nil {
		return err
	}
	a.watchers.Inc()
	defer a.watchers.Dec()
	return a.service.Watch(stream.Context(), callerOf(stream.Context()), req, func(batch store.Batch) error {
		response := &controllerv1.WatchResponse{}
		response.ProtoReflect().SetUnknown(batch.Data) // Already encoded: these bytes go out as they are.
		return stream.Send(response)
	})
}

func (a grpcService) GetJob(ctx context.Context, req *controllerv1.GetJobRequest) (*controllerv1.GetJobResponse, error) {
	job, err := a.service.Job(ctx, callerOf(ctx), req.GetJobId())
	return &controllerv1.GetJobResponse{Job: job}, err
}

func (a grpcService) ListJobs(ctx context.Context, req *controllerv1.ListJobsRequest) (*controllerv1.ListJobsResponse, error) {
	jobs, err := a.service.Jobs(ctx, callerOf(ctx), req)
	return &controllerv1.ListJobsResponse{Jobs: jobs}, err
}

func (a grpcService) Cancel(ctx context.Context, req *controllerv1.CancelRequest) (*controllerv1.CancelResponse, error) {
	job, err := a.service.Cancel(ctx, callerOf(ctx), req.GetJobId())
	return &controllerv1.CancelResponse{Job: job}, err
}

func (a grpcService) Answer(ctx context.Context, req *controllerv1.AnswerRequest) (*controllerv1.AnswerResponse, error) {
	return &controllerv1.AnswerResponse{}, a.service.Answer(ctx, callerOf(ctx), req)
}

func (a grpcService) Download(req *controllerv1.DownloadRequest, stream grpc.ServerStreamingServer[controllerv1.DownloadResponse]) error {
	return a.service.Download(stream.Context(), callerOf(stream.Context()), req, func(part *controllerv1.DownloadResponse) error {
		if size := len(part.GetData()); size == 0 || size > wire.ChunkSize {
			return stream.Send(part)
		}
		payload := mem.BufferSlice{mem.Copy(part.GetData(), wire.Buffers())}
		return stream.SendMsg(&wire.Frame{Message: &controllerv1.DownloadResponse{}, Payload: payload, Field: bundle.DataField})
	})
}

func (a grpcService) ListHosts(ctx context.Context, _ *controllerv1.ListHostsRequest) (*controllerv1.ListHostsResponse, error) {
	hosts, err := a.service.Hosts(ctx, callerOf(ctx))
	return &controllerv1.ListHostsResponse{Hosts: hosts}, err
}

func (a grpcService) CreateToken(ctx context.Context, req *controllerv1.CreateTokenRequest) (*controllerv1.CreateTokenResponse, error) {
	return a.service.CreateToken(ctx, callerOf(ctx), req)
}

func (a grpcService) Join(ctx context.Context, req *controllerv1.JoinRequest) (*controllerv1.JoinResponse, error) {
	bundle, err := a.service.Join(ctx, addressOf(ctx), req)
	return &controllerv1.JoinResponse{Bundle: bundle}, err
}

func (a grpcService) CreateSignIn(ctx context.Context, req *controllerv1.CreateSignInRequest) (*controllerv1.CreateSignInResponse, error) {
	return a.service.CreateSignIn(ctx, callerOf(ctx), req.GetJobId())
}

func (a grpcService) Connect(stream grpc.BidiStreamingServer[controllerv1.ConnectRequest, controllerv1.ConnectResponse]) error {
	return a.service.Connect(stream.Context(), callerOf(stream.Context()), stream.Recv, stream.Send)
}

func (a grpcService) Peek(ctx context.Context, req *controllerv1.PeekRequest) (*controllerv1.PeekResponse, error) {
	tails, err := a.service.Peek(ctx, callerOf(ctx), req.GetJobId(), req.GetHosts())
	return &controllerv1.PeekResponse{Tails: tails}, err
}

func (a grpcService) GetPlan(ctx context.Context, req *controllerv1.GetPlanRequest) (*controllerv1.GetPlanResponse, error) {
	plan, err := a.service.Plan(ctx, callerOf(ctx), req.GetName())
	return &controllerv1.GetPlanResponse{Plan: plan}, err
}

func (a grpcService) ApprovePlan(ctx context.Context, req *controllerv1.ApprovePlanRequest) (*controllerv1.ApprovePlanResponse, error) {
	plan, err := a.service.ApprovePlan(ctx, callerOf(ctx), req.GetDigest())
	return &controllerv1.ApprovePlanResponse{Plan: plan}, err
}

func (a grpcService) ApplyPlan(ctx context.Context, req *controllerv1.ApplyPlanRequest) (*controllerv1.ApplyPlanResponse, error) {
	job, err := a.service.ApplyPlan(ctx, callerOf(ctx), req)
	return &controllerv1.ApplyPlanResponse{Job: job}, err
}
