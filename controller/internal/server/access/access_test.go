package access

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/internal/identity"
)

// Whatever a job may do, some one rule allows it, and so does its caller's own certificate.
func TestAGrantIsNeverWiderThanOneRule(t *testing.T) {
	patterns := func(least int) *rapid.Generator[[]string] {
		return rapid.SliceOfN(rapid.SampledFrom([]string{"*", "a*", "*b", "a", "ab", "b", "a?"}), least, 2)
	}
	rapid.Check(t, func(t *rapid.T) {
		c := &Caller{limits: identity.Limits{Hosts: patterns(0).Draw(t, "hosts"), Users: patterns(0).Draw(t, "users")}}
		for range rapid.IntRange(1, 3).Draw(t, "rules") {
			action := rapid.SampledFrom([]Action{Play, Run}).Draw(t, "action")
			c.rules = append(c.rules, Rule{Actions: []Action{action}, Hosts: patterns(1).Draw(t, "hosts"), Users: patterns(1).Draw(t, "users")})
		}
		_, limits, ok := c.Grant(Play)
		names := []string{"a", "ab", "b", "abb", "c"}
		for _, host := range names {
			for _, user := range names {
				byRule := slices.ContainsFunc(c.with(Play), func(r Rule) bool { return identity.MatchAny(r.Hosts, host) && identity.MatchAny(r.Users, user) })
				if ok && limits.AllowsHost(host) && limits.AllowsUser(user) && (!byRule || !c.limits.AllowsHost(host) || !c.limits.AllowsUser(user)) {
					t.Fatalf("%v allows %s on %s", limits, user, host)
				}
			}
		}
	})
}

// A job goes on under the rules that granted it, and under others only if they allow all that it may do.
func TestAJobIsCoveredOnlyByRulesThatAllowAllOfIt(t *testing.T) {
	patterns := rapid.SliceOfN(rapid.SampledFrom([]string{"*", "a*", "*b", "a*b", "a", "ab", "a?", "??", "[ab]*"}), 1, 2)
	caller := rapid.Custom(func(t *rapid.T) *Caller {
		c := &Caller{}
		for range rapid.IntRange(1, 3).Draw(t, "rules") {
			c.rules = append(c.rules, Rule{Actions: []Action{Play}, Hosts: patterns.Draw(t, "hosts"), Users: patterns.Draw(t, "users")})
		}
		return c
	})
	rapid.Check(t, func(t *rapid.T) {
		before, after := caller.Draw(t, "before"), caller.Draw(t, "after")
		_, limits, _ := before.Grant(Play)
		if !before.Covers(Play, limits) {
			t.Fatalf("%v is not covered by the rules that gave it", limits)
		}
		names := []string{"a", "ab", "b", "abb", "ac", "acc", "c"}
		for _, host := range names {
			for _, user := range names {
				byRule := slices.ContainsFunc(after.rules, func(r Rule) bool { return identity.MatchAny(r.Hosts, host) && identity.MatchAny(r.Users, user) })
				if after.Covers(Play, limits) && limits.AllowsHost(host) && limits.AllowsUser(user) && !byRule {
					t.Fatalf("%v goes on, and allows %s on %s", limits, user, host)
				}
			}
		}
	})
}
