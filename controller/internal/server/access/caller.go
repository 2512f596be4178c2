package access

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/identity"
)

// Caller is somebody known, with the rules that match them. A nil *Caller may do nothing.
type Caller struct {
	Name  string // For people.
	Owner string // The same on each call, and nobody else's.
	// Serial is that of the caller's certificate, or the digest of its token.
	Serial string
	Proof  Proof

	rules  []Rule
	limits identity.Limits // Of the caller's own certificate, which no rule can widen.

	policy  *Policy
	matched *[]Rule // The policy's rules, as they were when the caller was matched.

	whole    *Caller // Set by Following.
	followed []string
}

func (c *Caller) with(actions ...Action) []Rule {
	if c == nil {
		return nil
	}
	actions = slices.DeleteFunc(slices.Clone(actions), func(a Action) bool { return !c.certificateAllows(a) })
	return slices.DeleteFunc(slices.Clone(c.rules), func(r Rule) bool { return !r.allows(actions...) })
}

// May says whether any rule gives the caller one of the actions.
func (c *Caller) May(actions ...Action) bool { return len(c.with(actions...)) > 0 }

// Grant gives the rule and limits for a job. The first rule with the action sets the users, and
// later ones with the same users add their hosts: any other mix would allow what no one rule does.
func (c *Caller) Grant(action Action) (rule string, limits identity.Limits, ok bool) {
	rules := c.with(action)
	if len(rules) == 0 {
		return "", limits, false
	}
	for _, r := range rules {
		if slices.Equal(r.Users, rules[0].Users) {
			limits.Hosts = append(limits.Hosts, r.Hosts...)
		}
	}
	limits = identity.Limits{Hosts: narrow(limits.Hosts, c.limits.Hosts), Users: narrow(rules[0].Users, c.limits.Users)}
	return rules[0].Name, limits, len(limits.Hosts) > 0 && len(limits.Users) > 0
}

// LocalAddresses gives the server's own addresses that a job may reach. The rules that add their hosts add these too.
func (c *Caller) LocalAddresses(action Action) (addresses []string) {
	rules := c.with(action)
	for _, r := range rules {
		if slices.Equal(r.Users, rules[0].Users) {
			addresses = append(addresses, r.LocalAddresses...)
		}
	}
	return addresses
}

// narrow gives the patterns that surely match only what both lists do. An empty limit is none.
func narrow(granted, limit []string) []string {
	if len(limit) == 0 {
		limit = []string{"*"}
	}
	both := slices.DeleteFunc(slices.Concat(granted, limit), func(p string) bool { return !within(p, granted) || !within(p, limit) })
	slices.Sort(both)
	return slices.Compact(both)
}

// within says whether all that pattern matches is surely matched by one of others.
func within(pattern string, others []string) bool {
	if !strings.ContainsAny(pattern, `*?[\`) {
		return identity.MatchAny(others, pattern)
	}
	return slices.ContainsFunc(others, func(other string) bool {
		// Only a star of other can match a wildcard's own character, and that matches whatever the wildcard does.
		plain := !strings.ContainsAny(other, `?[\`) && !strings.ContainsAny(pattern, `[\`)
		return other == "*" || other == pattern || plain && identity.MatchAny([]string{other}, pattern)
	})
}

// Covers says whether, for each of the hosts, some one rule allows the action as all of the users.
func (c *Caller) Covers(action Action, limits identity.Limits) bool {
	rules := slices.DeleteFunc(c.with(action), func(r Rule) bool {
		return slices.ContainsFunc(limits.Users, func(user string) bool { return !within(user, r.Users) })
	})
	return !slices.ContainsFunc(limits.Hosts, func(host string) bool {
		return !slices.ContainsFunc(rules, func(r Rule) bool { return within(host, r.Hosts) })
	})
}

// Following gives a caller who may view and cancel those of the jobs that c may, and do nothing else.
func (c *Caller) Following(jobIDs []string) *Caller {
	return &Caller{Name: c.Name, Owner: c.Owner, whole: c, followed: jobIDs}
}

// MayOnHost says whether a rule with one of the actions covers a host.
func (c *Caller) MayOnHost(name string, actions ...Action) bool {
	return slices.ContainsFunc(c.with(actions...), func(r Rule) bool { return identity.MatchAny(r.Hosts, name) }) && c.limits.AllowsHost(name)
}

// Scope gives the jobs that the caller may view, cancel or answer. Its own count only
// while it matches the rule that they were submitted under, as a token of another branch may not.
func (c *Caller) Scope(action Action) store.Scope {
	if c == nil {
		return store.Scope{}
	}
	scope := store.Scope{Owner: c.Owner}
	reaching := c.with(action)
	if action == View {
		reaching = c.with(View, Cancel, Answer, Approve)
	}
	for _, r := range reaching {
		scope.Rules = append(scope.Rules, r.Jobs...)
	}
	scope.All = slices.Contains(scope.Rules, "*")
	scope.SavedJobs = savedJobsAmong(scope.Rules)
	if action != Answer || len(reaching) > 0 {
		for _, r := range c.with(Plan, Run, Launch) {
			scope.OwnRules = append(scope.OwnRules, r.Name)
		}
	}
	return scope
}

// MayOnJob says whether the caller may view, cancel or answer a job.
func (c *Caller) MayOnJob(job store.Job, action Action) bool {
	if c != nil && c.whole != nil {
		return action != Answer && slices.Contains(c.followed, job.GetId()) && c.whole.MayOnJob(job, action)
	}
	scope := c.Scope(action)
	return scope.All || slices.Contains(scope.Rules, job.GetRule()) || matchesSavedJob(scope.SavedJobs, job.GetSavedJob().GetName()) ||
		job.Owner == scope.Owner && slices.Contains(scope.OwnRules, job.GetRule())
}
