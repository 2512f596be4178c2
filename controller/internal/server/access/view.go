package access

import (
	"slices"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/identity"
)

// HostsSeenIn says which of a job's hosts the caller may see, by their agents' names. It is nil if the caller
// sees the whole job: it is their own, or they may see every host that it could use. A rule with no hosts sets no limit.
func (c *Caller) HostsSeenIn(job store.Job) func(agent string) bool {
	if c.whole != nil {
		return c.whole.HostsSeenIn(job)
	}
	if job.Owner == c.Owner && slices.Contains(c.Scope(View).OwnRules, job.GetRule()) {
		return nil
	}
	var patterns []string
	for _, r := range c.with(View, Cancel, Answer, Approve) {
		if r.reaches(job) {
			patterns = append(patterns, orAll(r.Hosts)...)
		}
	}
	beyond := func(pattern string) bool {
		return !within(pattern, patterns) || !within(pattern, orAll(c.limits.Hosts))
	}
	if !slices.ContainsFunc(orAll(job.Limits.Hosts), beyond) {
		return nil
	}
	return func(agent string) bool { return identity.MatchAny(patterns, agent) && c.limits.AllowsHost(agent) }
}

func orAll(patterns []string) []string {
	if len(patterns) == 0 {
		return []string{"*"}
	}
	return patterns
}

// Current gives the caller under the rules of the moment, for a call that outlasts a reload. It may be nil.
func (c *Caller) Current() *Caller {
	switch {
	case c == nil:
		return nil
	case c.whole != nil:
		if whole := c.whole.Current(); whole != nil {
			return whole.Following(c.followed)
		}
		return nil
	case c.policy == nil || c.policy.rules.Load() == c.matched:
		return c
	}
	return c.policy.ForProof(c.Proof)
}
