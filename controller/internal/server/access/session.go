package access

import (
	"slices"

	"github.com/drover-project/drover/internal/identity"
)

// certificateAllows keeps a rule from giving more on a host than the caller's own certificate does.
func (c *Caller) certificateAllows(action Action) bool {
	switch action {
	case Play, Run, Launch:
		return c.limits.Allows(identity.ActionTasks)
	case Shell, Copy, Forward:
		return c.limits.Allows(identity.Action(action))
	}
	return true
}

// UsersOn gives the patterns of the users as whom the caller may take an action on a host.
func (c *Caller) UsersOn(host string, action Action) []string {
	if !c.MayOnHost(host, action) {
		return nil
	}
	var users []string
	for _, r := range c.with(action) {
		if identity.MatchAny(r.Hosts, host) {
			users = append(users, r.Users...)
		}
	}
	return narrow(users, c.limits.Users)
}

// KeepsUsersOn says whether the caller still has all that UsersOn gave it.
func (c *Caller) KeepsUsersOn(host string, action Action, users []string) bool {
	now := c.UsersOn(host, action)
	return !slices.ContainsFunc(users, func(user string) bool { return !within(user, now) })
}

// MayPeek says whether the caller may read what a job's task is printing on the hosts of those agents.
func (c *Caller) MayPeek(owner string, agents []string) bool {
	if c != nil && owner == c.Owner {
		return true
	}
	return !slices.ContainsFunc(agents, func(agent string) bool { return !c.MayOnHost(agent, Run, Play, Shell) })
}
