package identity

import (
	"crypto/x509"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Action is a kind of thing that a controller does on a host.
type Action string

// The actions. All but ActionTasks are sessions.
const (
	ActionTasks   Action = "tasks"
	ActionShell   Action = "shell"
	ActionCopy    Action = "cp"
	ActionForward Action = "forward"
)

// Sessions lists the actions that a limited certificate, or a rule, allows only by name.
func Sessions() []Action { return []Action{ActionShell, ActionCopy, ActionForward} }

// Limits narrows what a controller may do. Entries are shell patterns; an empty list sets no limit.
type Limits struct {
	Hosts []string // Agent names.
	Users []string // Who tasks may run as.
	// Actions are all that is allowed. With none, other limits allow only tasks.
	Actions []Action `json:",omitempty"`
}

// Limits ride in the subject's organizational units, which any PKI can set.
const (
	hostUnit   = "drover-host:"
	userUnit   = "drover-user:"
	actionUnit = "drover-action:"
	// A certificate that allows no tasks has its users here, and noUser in their usual place.
	// An agent too old to know of actions then runs no task for it either.
	sessionUserUnit = "drover-session-user:"
	noUser          = ":"
)

// Allows reports whether the holder may take the action.
func (l Limits) Allows(action Action) bool {
	if len(l.Actions) == 0 {
		return action == ActionTasks || l.IsZero()
	}
	return slices.Contains(l.Actions, action)
}

// AllowsHost reports whether the agent of that name may be used.
func (l Limits) AllowsHost(name string) bool { return len(l.Hosts) == 0 || MatchAny(l.Hosts, name) }

// AllowsUser reports whether a task may run as the user of that name.
func (l Limits) AllowsUser(name string) bool { return len(l.Users) == 0 || MatchAny(l.Users, name) }

// IsZero reports whether l limits nothing.
func (l Limits) IsZero() bool { return len(l.Hosts)+len(l.Users)+len(l.Actions) == 0 }

// MatchAny reports whether name matches one of the shell patterns.
func MatchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // A malformed pattern matches nothing.
		return matched
	})
}

// ValidatePatterns reports the first entry that is no shell pattern for a name.
func ValidatePatterns(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || ValidateName(pattern) != nil {
			return fmt.Errorf("%q is not a name or a pattern such as web*", pattern)
		}
	}
	return nil
}

// validateFor also guards the two roles whose limits would mislead: a job with
// an empty list would be all-powerful, and an admin can lift any limit on users.
func (l Limits) validateFor(role Role) error {
	switch {
	case role == RoleJob && (len(l.Hosts) == 0 || len(l.Users) == 0):
		return errors.New("a job's certificate must name its hosts and its users")
	case role == RoleAdmin && len(l.Users) > 0:
		return errors.New("an admin can replace the agent, so a limit on users would not hold; use the role operator")
	case role == RoleAdmin && !l.Allows(ActionTasks):
		return errors.New("an admin can replace the agent, so it can't be kept from tasks; use the role operator")
	case !l.IsZero() && !slices.Contains(Controllers(), role):
		return fmt.Errorf("the role %s runs no tasks, so it takes no limits", role)
	}
	return errors.Join(ValidatePatterns(l.Hosts), ValidatePatterns(l.Users))
}

func (l Limits) units() []string {
	units := make([]string, 0, len(l.Hosts)+len(l.Users))
	for _, host := range l.Hosts {
		units = append(units, hostUnit+host)
	}
	usersUnit := userUnit
	if !l.Allows(ActionTasks) {
		units = append(units, userUnit+noUser)
		usersUnit = sessionUserUnit
	}
	for _, user := range l.Users {
		units = append(units, usersUnit+user)
	}
	for _, action := range l.Actions {
		units = append(units, actionUnit+string(action))
	}
	return units
}

func limitsOf(cert *x509.Certificate) Limits {
	var l Limits
	for _, unit := range cert.Subject.OrganizationalUnit {
		if host, ok := strings.CutPrefix(unit, hostUnit); ok {
			l.Hosts = append(l.Hosts, host)
		} else if user, ok := strings.CutPrefix(unit, userUnit); ok {
			l.Users = append(l.Users, user)
		} else if user, ok := strings.CutPrefix(unit, sessionUserUnit); ok {
			l.Users = append(l.Users, user)
		} else if action, ok := strings.CutPrefix(unit, actionUnit); ok {
			l.Actions = append(l.Actions, Action(action))
		}
	}
	if !l.Allows(ActionTasks) {
		l.Users = slices.DeleteFunc(l.Users, func(user string) bool { return user == noUser })
	}
	return l
}

// ValidateActions reports the first entry that is not one of known.
func ValidateActions(actions, known []Action) error {
	for _, action := range actions {
		if !slices.Contains(known, action) {
			return fmt.Errorf("there is no action %q; the actions are %v", action, known)
		}
	}
	return nil
}
