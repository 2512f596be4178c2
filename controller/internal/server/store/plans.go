package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// The states of a plan.
const (
	PlanWaiting  = controllerv1.PlanState_PLAN_STATE_WAITING
	PlanApproved = controllerv1.PlanState_PLAN_STATE_APPROVED
	PlanApplied  = controllerv1.PlanState_PLAN_STATE_APPLIED
	PlanExpired  = controllerv1.PlanState_PLAN_STATE_EXPIRED
)

// ErrPlanState says that a plan is not, or no longer, in the state that a step needs.
var ErrPlanState = errors.New("the plan is in another state")

// isApproved is SQL. An approval from a backup does not count, since the plan may have been applied after that was made.
func (s *Store) isApproved() string {
	return `(approved > 0 AND born IN (0, ` + s.dialect.Writer + `))`
}

// SavePlan keeps what a job has planned, with the spec that applies it. It counts once the job has succeeded.
func (s *Store) SavePlan(ctx context.Context, c Claim, plan *controllerv1.Plan, spec *controllerv1.RunSpec, life time.Duration) error {
	review, reviewErr := proto.Marshal(plan.GetReview())
	encoded, specErr := proto.Marshal(spec)
	if err := errors.Join(reviewErr, specErr); err != nil {
		return err
	}
	digest := plan.GetDigest()
	return s.write(ctx, func(q session) error {
		if err := q.hold(c); err != nil {
			return err
		}
		return q.exec(`INSERT INTO plans (job_id, digest, review, spec, created, expires, other_approver)
			VALUES ($1, $2, $3, $4, {now}, {now} + $5, $6) ON CONFLICT DO NOTHING`,
			c.GetId(), digest, s.seal(review, "review/"+digest), s.seal(encoded, "plan/"+digest), life.Microseconds(), flag(plan.GetOtherApprover()))
	})
}

// Plan finds a plan by its digest, or by the id of the job that made it.
func (s *Store) Plan(ctx context.Context, name string) (*controllerv1.Plan, error) {
	p, err := s.PlanWithoutReview(ctx, name)
	if err != nil {
		return nil, err
	}
	return p, s.AddReview(ctx, p)
}

// OpenPlans gives the digests of the plans that wait to be approved or applied, the newest first.
func (s *Store) OpenPlans(ctx context.Context) ([]string, error) {
	return column[string](s.read(ctx), `SELECT digest FROM plans WHERE apply_job_id = '' AND expires > {now} ORDER BY created DESC`)
}

// PlanWithoutReview is Plan without the part that may be large.
func (s *Store) PlanWithoutReview(ctx context.Context, name string) (*controllerv1.Plan, error) {
	p := &controllerv1.Plan{}
	var created, expires, approved, now int64
	fields := []any{&p.JobId, &p.Digest, &p.Title, &p.PlannedBy, &created, &expires, &p.OtherApprover, &p.ApprovedBy, &approved, &p.ApplyJobId, &now}
	err := s.read(ctx).one(fields, `SELECT job_id, digest, title, caller, plans.created, expires, other_approver, approved_by,
		(SELECT CASE WHEN apply_job_id <> '' OR `+s.isApproved()+` THEN approved ELSE 0 END FROM plans AS own WHERE own.job_id = plans.job_id),
		apply_job_id, {now} FROM plans JOIN jobs ON id = job_id WHERE (digest = $1 OR job_id = $1) AND state = $2`, text(name), int32(Succeeded))
	if err != nil {
		return nil, err
	}
	p.Created = timestamp(created)
	p.Expires = timestamp(expires)
	p.Approved = timestamp(approved)
	if approved == 0 {
		p.ApprovedBy = ""
	}
	switch {
	case p.GetApplyJobId() != "":
		p.State = PlanApplied
	case expires <= now:
		p.State = PlanExpired
	case approved > 0:
		p.State = PlanApproved
	default:
		p.State = PlanWaiting
	}
	return p, nil
}

// AddReview completes what PlanWithoutReview gave.
func (s *Store) AddReview(ctx context.Context, p *controllerv1.Plan) error {
	var sealed []byte
	if err := s.read(ctx).one([]any{&sealed}, `SELECT review FROM plans WHERE digest = $1`, p.GetDigest()); err != nil {
		return err
	}
	review, err := s.unseal(sealed, "review/"+p.GetDigest())
	if err != nil {
		return err
	}
	p.Review = &controllerv1.Review{}
	return proto.Unmarshal(review, p.GetReview())
}

// ApprovePlan approves a plan that is waiting, and leaves any other as it is.
func (s *Store) ApprovePlan(ctx context.Context, digest, by string) error {
	return s.write(ctx, func(q session) error {
		return q.exec(`UPDATE plans SET approved_by = $1, approved = {now}, born = `+s.dialect.Transaction+`
			WHERE digest = $2 AND apply_job_id = '' AND NOT `+s.isApproved()+` AND expires > {now}`, text(by), digest)
	})
}

// PlanSpec gives the spec that applies a plan. Pass it to CreateJob, with the digest in Job.Applies.
func (s *Store) PlanSpec(ctx context.Context, digest string) (*controllerv1.RunSpec, error) {
	var sealed []byte
	if err := s.read(ctx).one([]any{&sealed}, `SELECT spec FROM plans WHERE digest = $1`, digest); err != nil {
		return nil, err
	} else if len(sealed) == 0 {
		return nil, ErrPlanState
	}
	encoded, err := s.unseal(sealed, "plan/"+digest)
	if err != nil {
		return nil, err
	}
	spec := &controllerv1.RunSpec{}
	return spec, proto.Unmarshal(encoded, spec)
}

// spendPlan is part of the transaction that makes the job, so only one job ever applies a plan.
func (s *Store) spendPlan(q session, digest, jobID string) error {
	if digest == "" {
		return nil
	}
	return q.execOr(ErrPlanState, `UPDATE plans SET apply_job_id = $1, spec = NULL
		WHERE digest = $2 AND apply_job_id = '' AND `+s.isApproved()+` AND expires > {now}`, jobID, digest)
}

func (q session) forgetExpiredPlans() error {
	return q.exec(`UPDATE plans SET spec = NULL WHERE expires <= {now} AND spec IS NOT NULL`)
}

// dropApprovals is dropCommands for plans. A database of an earlier release has none.
func dropApprovals(ctx context.Context, db *sql.DB) error {
	var tables int
	err := db.QueryRowContext(ctx, `SELECT COUNT(*) FROM sqlite_schema WHERE name = 'plans'`).Scan(&tables)
	if err == nil && tables > 0 {
		_, err = db.ExecContext(ctx, `UPDATE plans SET approved = 0 WHERE apply_job_id = ''`)
	}
	return err
}
