// Package access says who a caller is, and what the rules let it do. The default is to deny.
package access

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/py/pyglob"
)

// Action is something that a rule allows.
type Action string

// The actions. Whoever may submit a job may also view and cancel it.
const (
	Play   Action = "play"
	Run    Action = "run"
	View   Action = "view"
	Cancel Action = "cancel"
	Answer Action = "answer"
	Hosts  Action = "hosts"
	Token  Action = "token"
	// Plan is to make plans, and to apply one's own once they are approved. Play includes it.
	Plan    Action = "plan"
	Approve Action = "approve"
	// Launch is for the saved jobs that a rule names, and Manage is to sync its projects and set their secrets.
	Launch Action = "launch"
	Manage Action = "manage"

	Shell   = Action(identity.ActionShell)
	Copy    = Action(identity.ActionCopy)
	Forward = Action(identity.ActionForward)
)

// Actions lists them all.
func Actions() []Action {
	return []Action{Play, Run, View, Cancel, Answer, Hosts, Token, Plan, Approve, Launch, Manage, Shell, Copy, Forward}
}

// adminRule names the one rule that is built in.
const adminRule = "admin"

// Rule gives the callers that it matches some actions, on some hosts and as some users.
type Rule struct {
	Name string `yaml:"name"`

	// Certificate is a shell pattern for ROLE/NAME.
	Certificate string `yaml:"certificate"`
	// Issuer, Audience and Claims match an OIDC token. Each claim must match its shell pattern.
	Issuer   string            `yaml:"issuer"`
	Audience string            `yaml:"audience"`
	Claims   map[string]string `yaml:"claims"`

	Actions []Action `yaml:"actions"`
	Hosts   []string `yaml:"hosts"`
	Users   []string `yaml:"users"`
	// Jobs names the rules whose jobs view, cancel, answer and approve reach, besides the caller's own. "*" is all.
	// A name with a slash is a pattern for saved jobs.
	Jobs []string `yaml:"jobs"`
	// Launch has patterns for PROJECT/JOB, and Projects for the projects to manage.
	Launch   []string `yaml:"launch"`
	Projects []string `yaml:"projects"`
	// LocalAddresses are the server's loopback and link-local addresses that the rule's jobs may reach.
	LocalAddresses []string `yaml:"local_addresses"`
}

// An admin's certificate has root on every host, so a rule could keep nothing from it.
func builtIn() Rule {
	all := []string{"*"}
	return Rule{Name: adminRule, Certificate: "admin/*", Actions: Actions(), Hosts: all, Users: all, Jobs: all, Launch: all, Projects: all}
}

func (r Rule) allows(actions ...Action) bool {
	return slices.ContainsFunc(actions, func(a Action) bool {
		return slices.Contains(r.Actions, a) || a == Plan && slices.Contains(r.Actions, Play)
	})
}

// Validate says what is wrong with a rule, given all of them.
func (r Rule) Validate(all []Rule) error {
	named := func(name string) (n int) {
		for _, other := range append([]Rule{builtIn()}, all...) {
			if other.Name == name {
				n++
			}
		}
		return n
	}
	switch {
	case identity.ValidateName(r.Name) != nil:
		return errors.New("a rule needs a name, of ASCII letters, digits, dots and dashes")
	case named(r.Name) > 1:
		return fmt.Errorf("another rule is named %q", r.Name)
	case len(r.Actions) == 0:
		return fmt.Errorf("the rule allows nothing; give it actions from %v", Actions())
	case r.allows(Plan, Run, Hosts, Token, Shell, Copy, Forward) && len(r.Hosts) == 0:
		return errors.New(`say which hosts the rule is for, or hosts: ["*"] for all`)
	case r.allows(Plan, Run, Shell, Copy, Forward) && len(r.Users) == 0:
		return errors.New(`say which users its tasks may run as, or users: ["*"] for all`)
	}
	for _, action := range r.Actions {
		if !slices.Contains(Actions(), action) {
			return fmt.Errorf("there is no action %q; the actions are %v", action, Actions())
		}
	}
	for _, name := range r.Jobs {
		if name != "*" && !isSavedJobPattern(name) && named(name) == 0 {
			return fmt.Errorf("jobs names the rule %q, and there is none", name)
		}
	}
	return errors.Join(validateLocalAddresses(r.LocalAddresses), r.validateLaunch(), r.validateCaller(),
		identity.ValidatePatterns(r.Hosts), identity.ValidatePatterns(r.Users))
}

func validateLocalAddresses(addresses []string) error {
	for _, address := range addresses {
		if _, err := job.ParseLocalAddress(address); err != nil && address != job.AllLocalAddresses {
			return fmt.Errorf("local_addresses: %w", err)
		}
	}
	return nil
}

func (r Rule) validateCaller() error {
	if r.Certificate != "" {
		if r.Issuer != "" || r.Audience != "" || len(r.Claims) > 0 {
			return errors.New("a rule is for a certificate or for an issuer, not both")
		}
		if role, _, _ := strings.Cut(r.Certificate, "/"); !slices.Contains(callerRoles(), identity.Role(role)) || role == r.Certificate {
			return fmt.Errorf("certificate is ROLE/NAME, such as client/alice, with a role from %v", callerRoles())
		}
		return nil
	}
	issuer, err := url.Parse(r.Issuer)
	switch {
	case r.Issuer == "":
		return errors.New("say whom the rule is for, with certificate or with issuer")
	case err != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || !net.ParseIP(issuer.Hostname()).IsLoopback()):
		return fmt.Errorf("the issuer %q must be an https:// address", r.Issuer)
	case r.Audience == "":
		return errors.New("the rule needs an audience, or it would accept tokens made for other services")
	}
	for _, pattern := range r.Claims {
		if strings.Trim(pattern, "*") != "" {
			return r.validateTenant()
		}
	}
	return errors.New("the rule needs claims, such as repository, or it would accept every user of the issuer")
}

// callerRoles are those that a rule can match. A host or a job never calls the server.
func callerRoles() []identity.Role {
	return []identity.Role{identity.RoleAdmin, identity.RoleOperator, identity.RoleCI, identity.RoleClient}
}

// mismatch says why a verified token is not the rule's, or nothing if it is.
func (r Rule) mismatch(id Identity) string {
	if !slices.Contains(id.Audience, r.Audience) {
		return "audience"
	}
	var wrong []string
	for name, pattern := range r.Claims {
		if !claimMatches(id.Claims[name], pattern) {
			wrong = append(wrong, name)
		}
	}
	// At many providers, users may give any address as their own.
	_, byEmail := r.Claims["email"]
	if _, stated := r.Claims["email_verified"]; byEmail && !stated && !claimMatches(id.Claims["email_verified"], "true") {
		wrong = append(wrong, "email_verified")
	}
	slices.Sort(wrong)
	return strings.Join(wrong, ", ")
}

func claimMatches(claim any, pattern string) bool {
	switch claim := claim.(type) {
	case nil, map[string]any:
		return false
	case []any:
		return slices.ContainsFunc(claim, func(one any) bool { return claimMatches(one, pattern) })
	case float64:
		return pyglob.Match(pattern, strings.TrimSuffix(fmt.Sprintf("%f", claim), ".000000"))
	}
	return pyglob.Match(pattern, fmt.Sprint(claim))
}
