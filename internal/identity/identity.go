// Package identity says who is at the other end of a connection: the names,
// roles and limits in certificates, and the mutual TLS that proves them.
package identity

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// DefaultPort is where an agent listens unless told otherwise.
const DefaultPort = 7411

// Role is what a certificate is for. The host CA signs RoleAgent, the operator CA all others.
type Role string

// The roles.
const (
	RoleAgent    Role = "agent"    // A host. It can command nothing.
	RoleAdmin    Role = "admin"    // Runs tasks, and renews, revokes and upgrades.
	RoleOperator Role = "operator" // A person who runs tasks.
	RoleCI       Role = "ci"       // A pipeline that runs tasks.
	RoleJob      Role = "job"      // One job of a server. It may use only what its limits name.
	RoleServer   Role = "server"   // A server, as its clients see it.
	RoleClient   Role = "client"   // A caller of a server. Agents refuse it.
)

// Roles lists every role.
func Roles() []Role { return append(Controllers(), RoleAgent, RoleServer, RoleClient) }

// Controllers lists the roles that may run tasks on an agent.
func Controllers() []Role { return []Role{RoleAdmin, RoleOperator, RoleCI, RoleJob} }

// ID is the name in a certificate, spiffe://DOMAIN/ROLE/NAME.
type ID struct {
	Domain string
	Role   Role
	Name   string
}

// String gives ROLE/NAME, the form that messages and commands use.
func (id ID) String() string { return string(id.Role) + "/" + id.Name }

// URL gives the form that certificates hold.
func (id ID) URL() *url.URL {
	return &url.URL{Scheme: "spiffe", Host: id.Domain, Path: "/" + id.String()}
}

const maxNameLength = 253

// Validate reports why id can't go in a certificate.
func (id ID) Validate() error {
	if err := ValidateDomain(id.Domain); err != nil {
		return err
	}
	if !slices.Contains(Roles(), id.Role) {
		return fmt.Errorf("%q is not a role; the roles are %v", id.Role, Roles())
	}
	return ValidateName(id.Name)
}

// ValidateDomain reports why domain can't name a fleet.
func ValidateDomain(domain string) error {
	if domain == "" || len(domain) > maxNameLength || domain[0] == '.' || strings.HasSuffix(domain, ".") ||
		strings.Contains(domain, "..") || strings.Trim(domain, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
		return fmt.Errorf("%q is not a trust domain: use lower-case letters, digits, dots and dashes", domain)
	}
	return nil
}

// ValidateName reports why name can't name a host or a person. A valid name is also a safe file name.
func ValidateName(name string) error {
	unfit := func(r rune) bool { return r == '/' || r == ' ' || !unicode.IsPrint(r) }
	if name == "" || name == "." || name == ".." || len(name) > maxNameLength ||
		!utf8.ValidString(name) || strings.ContainsFunc(name, unfit) {
		return fmt.Errorf("%q is not a name: use 1 to %d printable characters, with no space or slash", name, maxNameLength)
	}
	return nil
}

// IDOf reads the name in cert, without checking who signed it.
func IDOf(cert *x509.Certificate) (ID, error) {
	uris := slices.DeleteFunc(slices.Clone(cert.URIs), func(u *url.URL) bool { return u.Scheme != "spiffe" })
	if len(uris) != 1 {
		return ID{}, errors.New("it needs exactly one URI name of the form spiffe://DOMAIN/ROLE/NAME")
	}
	role, name, _ := strings.Cut(strings.TrimPrefix(uris[0].Path, "/"), "/")
	id := ID{Domain: uris[0].Host, Role: Role(role), Name: name}
	return id, id.Validate()
}

// Limits narrows what a controller may do. Entries are shell patterns; an empty list sets no limit.
type Limits struct {
	Hosts []string // Agent names.
	Users []string // Who tasks may run as.
}

// Limits ride in the subject's organizational units, which any PKI can set.
const (
	hostUnit = "drover-host:"
	userUnit = "drover-user:"
)

// AllowsHost reports whether the agent of that name may be used.
func (l Limits) AllowsHost(name string) bool { return len(l.Hosts) == 0 || MatchAny(l.Hosts, name) }

// AllowsUser reports whether a task may run as the user of that name.
func (l Limits) AllowsUser(name string) bool { return len(l.Users) == 0 || MatchAny(l.Users, name) }

// IsZero reports whether l limits nothing.
func (l Limits) IsZero() bool { return len(l.Hosts)+len(l.Users) == 0 }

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
	for _, user := range l.Users {
		units = append(units, userUnit+user)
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
		}
	}
	return l
}
