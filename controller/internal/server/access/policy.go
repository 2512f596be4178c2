package access

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/pyglob"
)

const (
	issuerTimeout = 10 * time.Second
	maxToken      = 16 << 10
)

// Policy turns credentials into callers. It is safe for concurrent use. Its errors are gRPC statuses.
type Policy struct {
	rules     atomic.Pointer[[]Rule]
	verifiers sync.Map // By issuer.
}

// NewPolicy takes rules that have been validated.
func NewPolicy(rules []Rule) *Policy {
	p := &Policy{}
	p.SetRules(rules)
	return p
}

// SetRules replaces the rules, for the calls that come after.
func (p *Policy) SetRules(rules []Rule) { p.rules.Store(new(append([]Rule{builtIn()}, rules...))) }

// Identity is what an OIDC issuer has vouched for.
type Identity struct {
	Issuer, Subject string
	Audience        []string
	Claims          map[string]any
	Expires         time.Time
}

// ForCertificate gives the caller that holds a verified certificate.
func (p *Policy) ForCertificate(peer *identity.Peer) (*Caller, error) {
	name := peer.String()
	c := &Caller{Name: name, Owner: name, Serial: peer.Serial(), limits: peer.Limits}
	for _, certificate := range peer.Chain {
		c.Proof = Proof{Chain: append(c.Proof.Chain, certificate.Raw), Until: peer.Expires()}
	}
	for _, r := range *p.rules.Load() {
		if r.Certificate != "" && pyglob.Match(r.Certificate, name) && slices.Contains(callerRoles(), peer.Role) {
			if r.Name == adminRule && !peer.Limits.IsZero() {
				r.Jobs = nil // Others' jobs tell of hosts beyond its limits.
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
	c := &Caller{Name: id.Subject, Owner: id.Issuer + " " + id.Subject, Proof: Proof{Identity: &id, Until: id.Expires}}
	for _, claim := range []string{"actor", "user_login", "email"} {
		if who, ok := id.Claims[claim].(string); ok && who != "" {
			c.Name = fmt.Sprintf("%s (%s)", id.Subject, who)
			break
		}
	}
	var wrong []string
	for _, r := range *p.rules.Load() {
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

// Verify checks a token's signature and dates. It asks only issuers that a rule names.
func (p *Policy) Verify(ctx context.Context, raw string) (Identity, error) {
	var unverified jwt.Claims
	parsed, err := jwt.ParseSigned(raw[:min(len(raw), maxToken)], []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.ES256, jose.ES384, jose.ES512, jose.PS256, jose.PS384, jose.PS512, jose.EdDSA,
	})
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&unverified) != nil {
		return Identity{}, status.Error(codes.Unauthenticated, "the bearer token is not a signed OIDC token")
	}
	if unverified.Issuer == "" || !slices.ContainsFunc(*p.rules.Load(), func(r Rule) bool { return r.Issuer == unverified.Issuer }) {
		return Identity{}, status.Errorf(codes.Unauthenticated, "no rule of the server names the token's issuer, %q", unverified.Issuer)
	}
	verifier, err := p.verifier(ctx, unverified.Issuer)
	if err != nil {
		return Identity{}, status.Errorf(codes.Unavailable, "the server can't reach the token's issuer: %v", err)
	}
	token, err := verifier.Verify(ctx, raw)
	if err != nil {
		return Identity{}, status.Errorf(codes.Unauthenticated, "the token was refused: %v", err)
	}
	id := Identity{Issuer: token.Issuer, Subject: token.Subject, Audience: token.Audience, Expires: token.Expiry}
	if err := token.Claims(&id.Claims); err != nil || id.Subject == "" {
		return Identity{}, status.Error(codes.Unauthenticated, "the token names no subject")
	}
	return id, nil
}

// verifier finds an issuer's keys on first use, so that a server starts while the issuer is down.
func (p *Policy) verifier(ctx context.Context, issuer string) (*oidc.IDTokenVerifier, error) {
	if known, ok := p.verifiers.Load(issuer); ok {
		return known.(*oidc.IDTokenVerifier), nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, &http.Client{Timeout: issuerTimeout}), issuer)
	if err != nil {
		return nil, err
	}
	verifier := provider.Verifier(&oidc.Config{SkipClientIDCheck: true}) // Each rule checks its own audience.
	p.verifiers.Store(issuer, verifier)
	return verifier, nil
}
