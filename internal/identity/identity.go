// Package identity says who is at the other end of a connection: the names,
// roles and limits in certificates, and the mutual TLS that proves them.
package identity

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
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
