package runner

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/plan"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// savePlan stores a plan with the spec that the server holds, so that what is approved is what was submitted.
func (r *recorder) savePlan(planned *controllerv1.Planned) error {
	planning := r.spec.GetPlanning()
	if planning == nil {
		return nil
	}
	digest, err := plan.Digest(r.claim.GetId(), r.spec, planned)
	if err != nil {
		return err
	}
	shown := &controllerv1.Plan{Digest: digest, Review: planned.GetReview(), OtherApprover: planning.GetOtherApprover()}
	spec := proto.CloneOf(r.spec)
	plan.ToApply(spec, planned)
	return r.persist(func(ctx context.Context) error { return r.Store.SavePlan(ctx, r.claim, shown, spec, plan.Life(r.spec)) })
}
