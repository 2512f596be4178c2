// Package policy decides which controllers may run which plugins as which users on this host.
package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/identity"
)

// Rule allows some tasks and sessions. Names, Users and Plugins hold shell patterns.
type Rule struct {
	Roles   []identity.Role `yaml:"roles"`
	Names   []string        `yaml:"names"` // Of certificates. Left out, it means all.
	Users   []string        `yaml:"users"`
	Plugins []string        `yaml:"plugins"`
	// Actions are the sessions that the rule allows as its users. No pattern stands for them.
	Actions []identity.Action `yaml:"actions"`
}

// Policy allows a task if one of its rules does. A nil Policy allows all.
type Policy []Rule

// Validate refuses a policy that may not mean what it seems to.
func (p Policy) Validate() error {
	if p != nil && len(p) == 0 {
		return errors.New("policy has no rules, so nobody could run a task; add one, or remove the setting")
	}
	for i, rule := range p {
		if err := rule.validate(); err != nil {
			return fmt.Errorf("policy rule %d: %w", i+1, err)
		}
	}
	givesAdminTasks := func(r Rule) bool { return slices.Contains(r.Roles, identity.RoleAdmin) && len(r.Plugins) > 0 }
	if p != nil && !slices.ContainsFunc(p, givesAdminTasks) {
		return errors.New(`policy has no rule for admin, who then could not change it again; add {roles: [admin], users: ["*"], plugins: ["*"]}`)
	}
	return nil
}

func (r Rule) validate() error {
	if len(r.Roles) == 0 || len(r.Users) == 0 || len(r.Plugins)+len(r.Actions) == 0 {
		return errors.New(`it needs roles, users and plugins or actions; write ["*"] for all users or all plugins`)
	}
	if r.Names != nil && len(r.Names) == 0 {
		return errors.New("names is empty; leave it out to mean every name")
	}
	for _, role := range r.Roles {
		if !slices.Contains(identity.Controllers(), role) {
			return fmt.Errorf("%q is not a role that runs tasks; those are %v", role, identity.Controllers())
		}
	}
	if err := identity.ValidateActions(r.Actions, identity.Sessions()); err != nil {
		return err
	}
	return identity.ValidatePatterns(slices.Concat(r.Names, r.Users, r.Plugins))
}

func (r Rule) isFor(caller identity.ID) bool {
	return slices.Contains(r.Roles, caller.Role) && (r.Names == nil || identity.MatchAny(r.Names, caller.Name))
}

// CheckSession says why caller may not take the action as user, or returns nil.
func (p Policy) CheckSession(caller identity.ID, user string, action identity.Action) error {
	allows := func(r Rule) bool {
		return r.isFor(caller) && identity.MatchAny(r.Users, user) && slices.Contains(r.Actions, action)
	}
	if p == nil || slices.ContainsFunc(p, allows) {
		return nil
	}
	return fmt.Errorf("this host's policy does not give %s the action %s as %s; add it to a rule's actions in agent.yml",
		caller, action, user)
}

// Check says why caller may not run plugin as user, or returns nil.
func (p Policy) Check(caller identity.ID, user, plugin string) error {
	if p == nil {
		return nil
	}
	var allowed []string
	for _, rule := range p {
		if !rule.isFor(caller) {
			continue
		}
		if identity.MatchAny(rule.Users, user) && identity.MatchAny(rule.Plugins, plugin) {
			return nil
		}
		allowed = append(allowed, fmt.Sprintf("plugins %v as users %v", rule.Plugins, rule.Users))
	}
	if len(allowed) == 0 {
		return fmt.Errorf("this host's policy has no rule for %s", caller)
	}
	return fmt.Errorf("this host's policy does not let %s use the plugin %s as %s; it allows %s", caller, plugin, user, strings.Join(allowed, ", and "))
}
