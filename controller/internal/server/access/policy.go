package access

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/py/pyglob"
)

// Policy turns credentials into callers. It is safe for concurrent use. Its errors are gRPC statuses.
type Policy struct {
	// Lab lets an admin's jobs reach all local addresses, as they can through the lab's hosts, which are this machine.
	Lab bool

	rules    atomic.Pointer[[]Rule]
	projects atomic.Pointer[map[string]Reach]
	issuers  sync.Map // Of *issuerKeys, by address.
}

// NewPolicy takes rules that have been validated.
func NewPolicy(rules []Rule) *Policy {
	p := &Policy{}
	p.SetRules(rules)
	return p
}

// SetRules replaces the rules, for open calls and running jobs too.
func (p *Policy) SetRules(rules []Rule) { p.rules.Store(new(append([]Rule{builtIn()}, rules...))) }

// Identity is what an OIDC issuer has vouched for.
type Identity struct {
	Issuer, Subject string
	Audience        []string
	Claims          map[string]any
	Expires         time.Time
	// Digest tells this token from the subject's others.
	Digest string
}

// ForCertificate gives the caller that holds a verified certificate.
func (p *Policy) ForCertificate(peer *identity.Peer) (*Caller, error) {
	name := peer.String()
	c := &Caller{Name: name, Owner: name, Serial: peer.Serial(), limits: peer.Limits}
	for _, certificate := range peer.Chain {
		c.Proof = Proof{Chain: append(c.Proof.Chain, certificate.Raw), Until: peer.Expires()}
	}
	c.policy = p
	c.matched = p.rules.Load()
	for _, r := range *c.matched {
		if r.Certificate != "" && pyglob.Match(r.Certificate, name) && slices.Contains(callerRoles(), peer.Role) {
			if r.Name == adminRule && !peer.Limits.IsZero() {
				r.Jobs = nil // Others' jobs tell of hosts beyond its limits.
			}
			if r.Name == adminRule && p.Lab {
				r.LocalAddresses = []string{job.AllLocalAddresses}
			}
			c.rules = append(c.rules, r)
		}
	}
	if len(c.rules) == 0 {
		return nil, status.Errorf(codes.PermissionDenied, "no rule of the server is for the certificate %s; ask for one in its server.yml", name)
	}
	return c, nil
}

// ForIdentity gives the caller behind a verified token.
func (p *Policy) ForIdentity(id Identity) (*Caller, error) {
	c := &Caller{Name: id.Subject, Owner: id.Issuer + " " + id.Subject, Serial: id.Digest, Proof: Proof{Identity: &id, Until: id.Expires}}
	for _, claim := range []string{"actor", "user_login", "email"} {
		if who, ok := id.Claims[claim].(string); ok && who != "" {
			c.Name = fmt.Sprintf("%s (%s)", id.Subject, who)
			break
		}
	}
	var wrong []string
	c.policy = p
	c.matched = p.rules.Load()
	for _, r := range *c.matched {
		if r.Issuer != id.Issuer || r.Certificate != "" {
			continue
		}
		if mismatch := r.mismatch(id); mismatch != "" {
			wrong = append(wrong, mismatch)
		} else {
			c.rules = append(c.rules, r)
		}
	}
	if len(c.rules) > 0 {
		return c, nil
	}
	slices.Sort(wrong)
	if wrong = slices.Compact(wrong); slices.Equal(wrong, []string{"audience"}) {
		return nil, status.Errorf(codes.Unauthenticated, "the token is for the audience %q, which no rule of the server names", id.Audience)
	}
	return nil, status.Errorf(codes.PermissionDenied, "no rule of the server is for %s; they differ from its token in: %s", c.Name, strings.Join(wrong, "; "))
}

// ForProof gives whoever showed proof, by the rules of the moment. It is nil, and may do nothing, if none is for them.
func (p *Policy) ForProof(proof Proof) (c *Caller) {
	if proof.Schedule != "" {
		c = p.ForSchedule(proof.Schedule)
	} else if proof.Identity != nil {
		c, _ = p.ForIdentity(*proof.Identity)
	} else if chain, err := x509.ParseCertificates(slices.Concat(proof.Chain...)); err == nil && len(chain) > 0 {
		if peer, err := identity.Describe(chain); err == nil {
			c, _ = p.ForCertificate(peer)
		}
	}
	return c
}
