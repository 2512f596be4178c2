// Package policy decides which controllers may run which plugins as which users on this host.
package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/identity"
)

// Rule allows some tasks. Names, Users and Plugins hold shell patterns.
type Rule struct {
	Roles   []identity.Role `yaml:"roles"`
	Names   []string        `yaml:"names"` // Of certificates. Left out, it means all.
	Users   []string        `yaml:"users"`
	Plugins []string        `yaml:"plugins"`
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
	if p != nil && !slices.ContainsFunc(p, func(r Rule) bool { return slices.Contains(r.Roles, identity.RoleAdmin) }) {
		return errors.New(`policy has no rule for admin, who then could not change it again; add {roles: [admin], users: ["*"], plugins: ["*"]}`)
	}
	return nil
}

func (r Rule) validate() error {
	if len(r.Roles) == 0 || len(r.Users) == 0 || len(r.Plugins) == 0 {
		return errors.New(`it needs roles, users and plugins; write ["*"] for all users or all plugins`)
	}
	if r.Names != nil && len(r.Names) == 0 {
		return errors.New("names is empty; leave it out to mean every name")
	}
	for _, role := range r.Roles {
		if !slices.Contains(identity.Controllers(), role) {
			return fmt.Errorf("%q is not a role that runs tasks; those are %v", role, identity.Controllers())
		}
	}
	return identity.ValidatePatterns(slices.Concat(r.Names, r.Users, r.Plugins))
}

// Check says why caller may not run plugin as user, or returns nil.
func (p Policy) Check(caller identity.ID, user, plugin string) error {
	if p == nil {
		return nil
	}
	var allowed []string
	for _, rule := range p {
		if !slices.Contains(rule.Roles, caller.Role) || rule.Names != nil && !identity.MatchAny(rule.Names, caller.Name) {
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
