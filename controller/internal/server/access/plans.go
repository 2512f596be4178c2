package access

import (
	"slices"

	"github.com/drover-project/drover/controller/internal/server/store"
)

// ForKind gives the action that a kind of job needs.
func ForKind(kind string) Action {
	if kind == "apply" {
		return Plan
	}
	return Action(kind)
}

// MayApprove says whether the caller may approve the plan that a job has made. A task that was not predicted
// may reach any host that the job could, so the caller's rules must cover all of those.
func (c *Caller) MayApprove(job store.Job) bool {
	var patterns []string
	own := c != nil && job.Owner == c.Owner
	for _, r := range c.with(Approve) {
		if r.reaches(job) || own && r.Name == job.GetRule() {
			patterns = append(patterns, orAll(r.Hosts)...)
		}
	}
	return !slices.ContainsFunc(orAll(job.Limits.Hosts), func(host string) bool {
		return !within(host, patterns) || !within(host, orAll(c.limits.Hosts))
	})
}

// MayApply says whether the caller made the job's plan, and may still use all that the job could.
func (c *Caller) MayApply(job store.Job) bool {
	return c != nil && job.Owner == c.Owner && slices.Contains(c.Scope(View).OwnRules, job.GetRule()) && c.CoversJob(job)
}
