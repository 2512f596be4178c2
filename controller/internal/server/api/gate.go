package api

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/internal/identity"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// The rates of calls: for each caller, and for each address's calls that show no good credentials.
const (
	callerRate, callerBurst     = 100, 1000
	strangerRate, strangerBurst = 10, 200
	maxLimiters                 = 50_000
)

// followGrace is how long after a job's end the expired token that submitted it may still follow it.
const followGrace = 10 * time.Minute

// recheckInterval is how often an open stream's caller is judged again.
const recheckInterval = 2 * time.Second

// Gate stands before every call: it finds out who is calling, and holds them to their rate.
type Gate struct {
	Policy  *access.Policy
	Service *Service
	CA      *ca.Authority
	Log     *zap.Logger
	// Calls counts by method and code, and Watchers the open Watch calls.
	Calls    *prometheus.CounterVec
	Watchers prometheus.Gauge

	mu       sync.Mutex
	limiters map[string]*rate.Limiter
}

// NewServer puts the Service and a health check on gRPC, behind the gate. It must be given a WaryListener to serve.
func (g *Gate) NewServer(health healthv1.HealthServer, options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append(options, grpc.StreamInterceptor(g.stream))...)
	controllerv1.RegisterControllerServiceServer(gatedRegistrar{server, g}, grpcService{service: g.Service, watchers: g.Watchers})
	controllerv1.RegisterSavedJobServiceServer(gatedRegistrar{server, g}, grpcSavedJobs{service: g.Service})
	controllerv1.RegisterScheduleServiceServer(gatedRegistrar{server, g}, grpcSchedules{service: g.Service})
	healthv1.RegisterHealthServer(gatedRegistrar{server, g}, health)
	reflection.Register(server)
	return server
}

// open lists the calls that need no credentials. Any other needs a caller that some rule matches.
func open(method string) bool {
	return method == controllerv1.ControllerService_Join_FullMethodName || method == healthv1.Health_Check_FullMethodName
}

// follows lists the calls with which a client follows a job.
func follows(method string) bool {
	return slices.Contains([]string{
		controllerv1.ControllerService_Watch_FullMethodName, controllerv1.ControllerService_GetJob_FullMethodName,
		controllerv1.ControllerService_Cancel_FullMethodName, controllerv1.ControllerService_Download_FullMethodName,
		controllerv1.ControllerService_Peek_FullMethodName,
	}, method)
}

type callerKey struct{}

func callerOf(ctx context.Context) *access.Caller {
	caller, _ := ctx.Value(callerKey{}).(*access.Caller)
	return caller
}

func addressOf(ctx context.Context) string {
	from, _ := peer.FromContext(ctx)
	host, _, _ := net.SplitHostPort(from.Addr.String())
	return host
}

// gatedRegistrar puts the gate before each unary method. An interceptor would come only after the request has been read.
type gatedRegistrar struct {
	*grpc.Server
	gate *Gate
}

func (r gatedRegistrar) RegisterService(desc *grpc.ServiceDesc, impl any) {
	gated := *desc
	gated.Methods = slices.Clone(desc.Methods)
	for i, method := range desc.Methods {
		gated.Methods[i].Handler = r.gate.unary("/"+desc.ServiceName+"/"+method.MethodName, method.Handler)
	}
	r.Server.RegisterService(&gated, impl)
}

func (g *Gate) unary(method string, handle grpc.MethodHandler) grpc.MethodHandler {
	return func(impl any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (response any, err error) {
		defer connOf(ctx).beginCall()()
		caller, _, err := g.admit(ctx, method)
		if err == nil {
			response, err = handle(impl, context.WithValue(ctx, callerKey{}, caller), decode, nil)
		}
		return response, g.finish(ctx, method, caller, err)
	}
}

type gatedStream struct {
	grpc.ServerStream
	ctx   context.Context
	jobID atomic.Pointer[string] // Of the job that the call is about, if any.
}

func (s *gatedStream) Context() context.Context { return s.ctx }

func (s *gatedStream) RecvMsg(m any) error {
	err := s.ServerStream.RecvMsg(m)
	if req, ok := m.(interface{ GetJobId() string }); ok && err == nil {
		s.jobID.Store(new(req.GetJobId()))
	}
	return err
}

// SendMsg ends a replay that is cut off, which would otherwise go on to the last of what it has read.
func (s *gatedStream) SendMsg(m any) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(m)
}

func (g *Gate) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	defer connOf(stream.Context()).beginCall()()
	caller, recheck, err := g.admit(stream.Context(), info.FullMethod)
	if err == nil {
		gated := &gatedStream{ServerStream: stream}
		ctx, cancel := context.WithCancelCause(context.WithValue(stream.Context(), callerKey{}, caller))
		defer cancel(nil)
		gated.ctx = ctx
		go g.recheckUntilDone(gated, recheck, cancel)
		if err = handle(server, gated); err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}
	return g.finish(stream.Context(), info.FullMethod, caller, err)
}

// recheckUntilDone ends a stream whose caller has been revoked, or may see its job no longer.
func (g *Gate) recheckUntilDone(stream *gatedStream, recheck func() (*access.Caller, error), end context.CancelCauseFunc) {
	for {
		select {
		case <-stream.ctx.Done():
			return
		case <-time.After(recheckInterval):
		}
		caller, err := recheck()
		if id := stream.jobID.Load(); err == nil && id != nil {
			if _, err = g.Service.Job(stream.ctx, caller, *id); status.Code(err) != codes.NotFound {
				continue // The database's troubles are the call's own to report.
			}
		}
		if err != nil {
			end(err)
		}
	}
}

func (g *Gate) admit(ctx context.Context, method string) (caller *access.Caller, recheck func() (*access.Caller, error), err error) {
	if !open(method) {
		if recheck, err = g.identify(ctx, method); err == nil {
			caller, err = recheck()
		}
	}
	if err := g.Pace(caller, addressOf(ctx)); err != nil {
		return nil, nil, err
	}
	if caller != nil {
		connOf(ctx).trust()
	}
	return caller, recheck, err
}

// Pace counts a call against its caller or, with none, against its address.
func (g *Gate) Pace(caller *access.Caller, address string) error {
	if caller != nil && !g.limiter(caller.Owner, callerRate, callerBurst).Allow() {
		return tooFast(callerRate, "")
	}
	if caller == nil && !g.limiter(address, strangerRate, strangerBurst).Allow() {
		return tooFast(strangerRate, " without good credentials")
	}
	return nil
}

func tooFast(limit int, of string) error {
	refusal, _ := status.Newf(codes.ResourceExhausted, "over the limit of %d calls a second%s; slow down", limit, of).
		WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Second)})
	return refusal.Err()
}

// identify returns a function that finds the caller by the rules and revocations of the moment.
// Dates count as of the call's start, so that a token that expires doesn't cut a long watch.
func (g *Gate) identify(ctx context.Context, method string) (func() (*access.Caller, error), error) {
	if header := metadata.ValueFromIncomingContext(ctx, "authorization"); len(header) > 0 {
		scheme, token, _ := strings.Cut(header[0], " ")
		if !strings.EqualFold(scheme, "bearer") {
			return nil, status.Error(codes.Unauthenticated, `the authorization header must be "Bearer TOKEN"`)
		}
		return g.bearer(ctx, method, strings.TrimSpace(token))
	}
	from, _ := peer.FromContext(ctx)
	secured, _ := from.AuthInfo.(credentials.TLSInfo)
	chain, start := secured.State.PeerCertificates, time.Now()
	if len(chain) == 0 {
		return nil, status.Error(codes.Unauthenticated, "the call has no credentials: show a certificate from `drover issue`, or an OIDC token")
	}
	return func() (*access.Caller, error) { return g.holder(chain, start) }, nil
}

// bearer lets a token that has expired go on following the jobs that it submitted. GitLab gives
// a pipeline one token, which may last five minutes, and a client must still reconnect, cancel and get its files.
func (g *Gate) bearer(ctx context.Context, method, token string) (func() (*access.Caller, error), error) {
	id, err := g.Policy.Verify(ctx, token)
	expired, ok := errors.AsType[*access.Expired](err)
	if !ok || !follows(method) {
		return func() (*access.Caller, error) { return g.Policy.ForIdentity(id) }, err
	}
	caller, err := g.Policy.ForIdentity(expired.Identity)
	if err != nil {
		return nil, expired
	}
	jobs, err := g.Service.Store.RecentJobs(ctx, caller.Owner, caller.Serial, followGrace)
	if err == nil && len(jobs) == 0 {
		err = expired
	}
	return func() (*access.Caller, error) {
		caller, err := g.Policy.ForIdentity(expired.Identity)
		if err != nil {
			return nil, err
		}
		return caller.Following(jobs), nil
	}, err
}

// Proven finds the caller behind a browser's session, as identify does for a call.
func (g *Gate) Proven(proof access.Proof) (*access.Caller, error) {
	if proof.Identity != nil {
		return g.Policy.ForIdentity(*proof.Identity)
	}
	chain, err := x509.ParseCertificates(slices.Concat(proof.Chain...))
	if err != nil {
		return nil, err
	}
	return g.holder(chain, time.Now())
}

func (g *Gate) holder(chain []*x509.Certificate, at time.Time) (*access.Caller, error) {
	holder, err := g.CA.Trust().Verify(g.CA.Domain(), chain, at)
	if refusal := identity.RefusalFrom(err); refusal != nil {
		return nil, status.Error(codes.Unauthenticated, strings.TrimSuffix(refusal.Text+"; "+refusal.Hint, "; "))
	} else if err != nil {
		return nil, err
	}
	return g.Policy.ForCertificate(holder)
}

func (g *Gate) limiter(key string, perSecond rate.Limit, burst int) *rate.Limiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.limiters == nil || len(g.limiters) > maxLimiters {
		g.limiters = map[string]*rate.Limiter{}
	}
	if g.limiters[key] == nil {
		g.limiters[key] = rate.NewLimiter(perSecond, burst)
	}
	return g.limiters[key]
}

// finish counts a call, and keeps the server's own troubles for its log.
func (g *Gate) finish(ctx context.Context, method string, caller *access.Caller, err error) error {
	fields := func() []zap.Field {
		fields := []zap.Field{zap.String("call", path.Base(method)), zap.String("from", addressOf(ctx)), zap.Error(err)}
		if caller != nil {
			fields = append(fields, zap.String("caller", caller.Name))
		}
		return fields
	}
	switch known, isStatus := status.FromError(err); {
	case known.Code() == codes.Unauthenticated || known.Code() == codes.PermissionDenied:
		g.Log.Warn("call refused", fields()...)
	case isStatus:
	case ctx.Err() != nil || errors.Is(err, context.Canceled):
		err = status.Error(codes.Canceled, "the call was cancelled")
	case store.IsFull(err):
		g.Log.Error("call failed", fields()...)
		err = status.Error(codes.FailedPrecondition, "the disk of the server's database is full; have room made there, then try again")
	case store.IsDamaged(err):
		g.Log.Error("call failed", fields()...)
		err = status.Error(codes.DataLoss, "what the server has stored for this is damaged, gone or under another key; its log has the cause")
	default:
		g.Log.Error("call failed", fields()...)
		err = status.Error(codes.Unavailable, "the server could not reach its database or its keys; its log has the cause")
	}
	g.Calls.WithLabelValues(path.Base(method), status.Code(err).String()).Inc()
	return err
}
