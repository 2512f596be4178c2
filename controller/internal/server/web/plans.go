package web

import (
	"net/http"
	"net/url"

	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// planPath takes a digest, or the id of the job that made the plan.
func planPath(name string) string { return "/plans/" + url.PathEscape(name) }

// planView is how a plan stands for one caller.
type planView struct {
	api.PlanStanding
	badge
	Waiting, IsApproved bool
	// Yours says that the next step is one that the caller may take.
	Yours bool
}

func describePlan(standing api.PlanStanding) planView {
	view := planView{PlanStanding: standing}
	switch standing.GetState() {
	case store.PlanWaiting:
		view.badge = badge{"asking", "needs approval"}
		view.Waiting = true
		view.Yours = standing.NoApproval == ""
	case store.PlanApproved:
		view.badge = badge{"ok", "approved"}
		view.IsApproved = true
		view.Yours = standing.MayApply
	case store.PlanApplied:
		view.badge = badge{"changed", "applied"}
	default:
		view.badge = badge{"cancelled", "expired"}
	}
	return view
}

// openPlans has those that wait for the caller first.
func (s *Site) openPlans(v *visit) ([]planView, error) {
	open, err := s.Service.OpenPlans(v.Context(), v.caller)
	var yours, others []planView
	for _, standing := range open {
		if view := describePlan(standing); view.Yours {
			yours = append(yours, view)
		} else {
			others = append(others, view)
		}
	}
	return append(yours, others...), err
}

func (s *Site) plansPage(v *visit) error {
	open, err := s.openPlans(v)
	if err != nil {
		return err
	}
	return render(v, http.StatusOK, "plans", "Approvals", open)
}

type reviewView struct {
	Changes, Unpredicted []change
	Hosts                []string
	// Affected counts the hosts that have any of the tasks.
	Affected int
}

func describeReview(review *controllerv1.Review) *reviewView {
	view := &reviewView{Hosts: review.GetHosts()}
	affected := map[string]bool{}
	for _, t := range review.GetTasks() {
		shown := newChange(t, t.Item)
		shown.Hosts = t.GetHosts()
		shown.Args = t.GetArgs()
		shown.Unpredicted = t.GetUnpredicted()
		if shown.Unpredicted == "" {
			view.Changes = append(view.Changes, shown)
		} else {
			view.Unpredicted = append(view.Unpredicted, shown)
		}
		for _, host := range t.GetHosts() {
			affected[host] = true
		}
	}
	view.Affected = len(affected)
	return view
}

func (s *Site) planPage(v *visit) error { return s.showPlan(v, http.StatusOK, "") }

// showPlan leaves out the review when the page asks only how the plan stands now.
func (s *Site) showPlan(v *visit, code int, problem string) error {
	standing, err := s.Service.Standing(v.Context(), v.caller, v.PathValue("plan"))
	if err != nil {
		return err
	}
	view := struct {
		planView
		Content *reviewView
		Problem string
	}{planView: describePlan(standing), Problem: problem}
	if !v.URL.Query().Has("standing") {
		whole, err := s.Service.Plan(v.Context(), v.caller, standing.GetDigest())
		if err != nil {
			return err
		}
		view.Content = describeReview(whole.GetReview())
	}
	return render(v, code, "plan", "Plan of "+standing.GetTitle(), view)
}

func (s *Site) refuseStep(v *visit, refusal error) error {
	code, problem := s.explain(v, refusal)
	return s.showPlan(v, code, problem)
}

// approve leads to the job that applies the plan, where the approval has made one.
func (s *Site) approve(v *visit) error {
	plan, err := s.Service.ApprovePlan(v.Context(), v.caller, v.PathValue("plan"))
	switch {
	case err != nil:
		return s.refuseStep(v, err)
	case plan.GetApplyJobId() != "":
		return v.redirect(jobPath(plan.GetApplyJobId()))
	}
	return v.redirect(planPath(plan.GetDigest()))
}

// apply has the digest for its request key, so a second press leads to the same job.
func (s *Site) apply(v *visit) error {
	digest := v.PathValue("plan")
	job, err := s.Service.ApplyPlan(v.Context(), v.caller, &controllerv1.ApplyPlanRequest{Digest: digest, RequestKey: digest})
	if err != nil {
		return s.refuseStep(v, err)
	}
	return v.redirect(jobPath(job.GetId()))
}
