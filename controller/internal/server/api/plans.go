package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/plan"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// plan finds a plan without its review, and the job that made it. Only a caller who may see all of its hosts sees it.
func (s *Service) plan(ctx context.Context, c *access.Caller, name string) (*controllerv1.Plan, store.Job, error) {
	missing := status.Errorf(codes.NotFound, "there is no plan %q that you may see", name)
	found, err := s.Store.PlanWithoutReview(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, store.Job{}, missing
	} else if err != nil {
		return nil, store.Job{}, err
	}
	job, view, err := s.viewJob(ctx, c, found.GetJobId(), access.View)
	switch {
	case status.Code(err) == codes.NotFound:
		err = missing
	case view != nil && view.hidesAny:
		err = denied(c, "see a plan that has other hosts than theirs")
	}
	if err != nil {
		return nil, store.Job{}, err
	}
	return found, job, nil
}

// Plan gives a plan by its digest, or by the id of the job that made it.
func (s *Service) Plan(ctx context.Context, c *access.Caller, name string) (*controllerv1.Plan, error) {
	found, _, err := s.plan(ctx, c, name)
	if err != nil {
		return nil, err
	}
	return found, s.Store.AddReview(ctx, found)
}

// approvable finds a plan that the caller has the right to approve.
func (s *Service) approvable(ctx context.Context, c *access.Caller, digest string) (*controllerv1.Plan, error) {
	found, job, err := s.plan(ctx, c, digest)
	switch {
	case err != nil:
		return nil, err
	case found.GetDigest() != digest:
		return nil, invalid("an approval names the plan's whole digest, not its job")
	}
	return found, checkApprover(c, found, job)
}

func checkApprover(c *access.Caller, found *controllerv1.Plan, job store.Job) error {
	switch {
	case !c.MayApprove(job):
		return denied(c, "approve this plan")
	case found.GetOtherApprover() && job.Owner == c.Owner:
		return status.Error(codes.PermissionDenied, "this plan must be approved by someone other than who made it")
	}
	return nil
}

// PlanStanding is a plan without its review, and what a caller may do with it when its state allows.
type PlanStanding struct {
	*controllerv1.Plan
	// Launch is nil unless the plan is of a saved job.
	Launch *controllerv1.SavedJobRun
	// NoApproval says why the caller may not approve it, if so.
	NoApproval string
	MayApply   bool
}

// Standing takes a plan's name as Plan does. It is for a page that hides what the caller may not do.
func (s *Service) Standing(ctx context.Context, c *access.Caller, name string) (PlanStanding, error) {
	found, job, err := s.plan(ctx, c, name)
	if err != nil {
		return PlanStanding{}, err
	}
	refusal := status.Convert(checkApprover(c, found, job)).Message()
	return PlanStanding{Plan: found, Launch: job.GetSavedJob(), NoApproval: refusal, MayApply: c.MayApply(job)}, nil
}

// OpenPlans gives those that the caller may see and that wait to be approved or applied, the newest first.
func (s *Service) OpenPlans(ctx context.Context, c *access.Caller) (open []PlanStanding, err error) {
	digests, err := s.Store.OpenPlans(ctx)
	for _, digest := range digests {
		standing, err := s.Standing(ctx, c, digest)
		if code := status.Code(err); code == codes.NotFound || code == codes.PermissionDenied {
			continue
		} else if err != nil {
			return nil, err
		}
		open = append(open, standing)
	}
	return open, err
}

// ApprovePlan approves the plan with this digest, and no other. The first approval counts.
func (s *Service) ApprovePlan(ctx context.Context, c *access.Caller, digest string) (*controllerv1.Plan, error) {
	if _, err := s.approvable(ctx, c, digest); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx) // A caller who leaves now must not leave a schedule's plan approved and never applied.
	if err := s.Store.ApprovePlan(ctx, digest, c.Name); err != nil {
		return nil, err
	}
	found, err := s.Plan(ctx, c, digest)
	if err == nil && found.GetState() != store.PlanApproved {
		return nil, notNow(found)
	} else if err != nil {
		return nil, err
	}
	return s.applyIfScheduled(ctx, found)
}

// applyIfScheduled applies the approved plan of a schedule, for which no launcher waits.
func (s *Service) applyIfScheduled(ctx context.Context, approved *controllerv1.Plan) (*controllerv1.Plan, error) {
	job, err := s.Store.Job(ctx, approved.GetJobId())
	schedule := job.GetSavedJob().GetSchedule()
	if err != nil || schedule == "" {
		return approved, err
	}
	req := &controllerv1.ApplyPlanRequest{Digest: approved.GetDigest(), RequestKey: approved.GetDigest()}
	if _, err := s.ApplyPlan(ctx, s.Policy.ForSchedule(schedule), req); err != nil {
		return nil, err
	}
	return s.Store.Plan(ctx, approved.GetDigest())
}

// notNow says why a plan can't be approved or applied.
func notNow(p *controllerv1.Plan) error {
	switch p.GetState() {
	case store.PlanApplied:
		return status.Errorf(codes.FailedPrecondition, "the plan has been applied already, by the job %s; make a new plan", p.GetApplyJobId())
	case store.PlanExpired:
		return status.Error(codes.FailedPrecondition, plan.Expired(p.GetExpires()).Error())
	}
	return status.Errorf(codes.FailedPrecondition, "the plan has not been approved; someone who may must run: drover approve %s", p.GetDigest())
}

// ApplyPlan makes the one job that applies an approved plan. The job is that of the plan's maker, with the same limits.
func (s *Service) ApplyPlan(ctx context.Context, c *access.Caller, req *controllerv1.ApplyPlanRequest) (*controllerv1.Job, error) {
	found, planJob, err := s.plan(ctx, c, req.GetDigest())
	switch {
	case err != nil:
		return nil, err
	case found.GetDigest() != req.GetDigest():
		return nil, invalid("name the plan to apply by its whole digest, not by its job")
	case len(req.GetRequestKey()) > maxText:
		return nil, invalid("a request key may have at most %d bytes", maxText)
	case !c.MayApply(planJob):
		return nil, denied(c, "apply this plan, which is for "+planJob.GetCaller()+" to do")
	case planJob.GetSavedJob() != nil && (req.GetDiff() || req.GetVerbosity() > 0):
		return nil, invalid("a saved job shows what its drover.yml says; apply it without --diff and --verbose")
	}
	key := cmp.Or(req.GetRequestKey(), rand.Text())
	made, err := s.queueOnce(ctx, c.Owner, key, func() (store.Job, error) { return s.queueApply(ctx, c, planJob, req, key) })
	if err != nil && !errors.Is(err, store.ErrPlanState) {
		return nil, err
	}
	found, err = s.Store.PlanWithoutReview(ctx, req.GetDigest())
	switch {
	case err != nil:
		return nil, err
	case made.GetId() == "":
		return nil, notNow(found)
	case made.GetId() != found.GetApplyJobId():
		return nil, status.Error(codes.AlreadyExists, "that request key has been used; choose another")
	}
	return s.shown(made), nil
}

func (s *Service) queueApply(ctx context.Context, c *access.Caller, planJob store.Job, req *controllerv1.ApplyPlanRequest, key string) (store.Job, error) {
	spec, err := s.Store.PlanSpec(ctx, req.GetDigest())
	if err != nil {
		return store.Job{}, err
	}
	if missing, err := s.admit(ctx, c, planJob.FilesOwner(), spec); err != nil {
		return store.Job{}, err
	} else if len(missing) > 0 {
		return store.Job{}, status.Error(codes.FailedPrecondition, "the server no longer has the plan's files; make a new plan")
	}
	proof, err := json.Marshal(c.Proof)
	if err != nil {
		return store.Job{}, err
	}
	spec.Attended = req.GetInteractive()
	if spec.GetSavedJob() == "" {
		spec.Detached = req.GetDetached()
		spec.Diff = spec.GetDiff() || req.GetDiff()
		spec.Verbosity = req.GetVerbosity()
		spec.AllValues = req.GetAllValues()
	}
	job := store.Job{
		Job: &controllerv1.Job{
			Kind: run.Kind(spec), Title: planJob.GetTitle(), Caller: c.Name, Rule: planJob.GetRule(), Revision: planJob.GetRevision(), Request: requestOf(spec),
			SavedJob: planJob.GetSavedJob(),
		},
		Owner: c.Owner, Serial: c.Serial, Proof: string(proof), Digest: []byte(req.GetDigest()), Limits: planJob.Limits,
		AnswerWait: planJob.AnswerWait, Applies: req.GetDigest(),
	}
	return s.Store.CreateJob(ctx, job, key, spec, req.GetInteractive() && c.MayOnJob(job, access.Answer))
}
