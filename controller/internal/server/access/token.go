package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	issuerTimeout = 10 * time.Second
	maxToken      = 16 << 10
	// keysLife bounds how long a key is trusted after its issuer has withdrawn it.
	keysLife = time.Hour
	// clockSkew is how far an issuer's clock may be ahead.
	clockSkew = 5 * time.Minute
)

func algorithms() []jose.SignatureAlgorithm {
	return []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.ES256, jose.ES384, jose.ES512, jose.PS256, jose.PS384, jose.PS512, jose.EdDSA}
}

// Expired refuses a token that is good in all else.
type Expired struct{ Identity Identity }

func (e *Expired) Error() string {
	return "the token expired at " + e.Identity.Expires.UTC().Format(time.RFC3339)
}

// GRPCStatus is for the status package.
func (e *Expired) GRPCStatus() *status.Status { return status.New(codes.Unauthenticated, e.Error()) }

// Verify checks a token's signature and dates. It asks only issuers that a rule names.
func (p *Policy) Verify(ctx context.Context, raw string) (Identity, error) {
	var stated jwt.Claims
	var id Identity
	parsed, err := jwt.ParseSigned(raw[:min(len(raw), maxToken)], algorithms())
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&stated, &id.Claims) != nil {
		return Identity{}, status.Errorf(codes.Unauthenticated, "the bearer token is not a signed OIDC token of at most %d KiB", maxToken>>10)
	}
	if stated.Issuer == "" || !slices.ContainsFunc(*p.rules.Load(), func(r Rule) bool { return r.Issuer == stated.Issuer }) {
		return Identity{}, status.Errorf(codes.Unauthenticated, "no rule of the server names the token's issuer, %q", stated.Issuer)
	}
	if err := p.checkSignature(ctx, stated.Issuer, raw); err != nil {
		return Identity{}, err
	}
	id.Issuer, id.Subject, id.Audience, id.Expires = stated.Issuer, stated.Subject, stated.Audience, stated.Expiry.Time()
	id.Digest = fmt.Sprintf("token:%x", sha256.Sum256([]byte(raw)))
	switch {
	case id.Subject == "" || stated.Expiry == nil:
		return Identity{}, status.Error(codes.Unauthenticated, "the token needs the claims sub and exp")
	case time.Until(stated.NotBefore.Time()) > clockSkew:
		return Identity{}, status.Error(codes.Unauthenticated, "the token is not valid yet; check the server's clock")
	case time.Until(id.Expires) < 0:
		return Identity{}, &Expired{id}
	}
	return id, nil
}

type issuerKeys struct {
	*oidc.RemoteKeySet
	found time.Time
}

func (p *Policy) checkSignature(ctx context.Context, issuer, raw string) error {
	keys, err := p.keys(ctx, issuer)
	if err == nil {
		// The library wraps a cause only when it could not get the keys.
		if _, err = keys.VerifySignature(ctx, raw); err != nil && errors.Unwrap(err) == nil {
			return status.Errorf(codes.Unauthenticated, "the token was refused: no key of %s made its signature", issuer)
		}
	}
	if err == nil {
		return nil
	}
	later, _ := status.Newf(codes.Unavailable, "the server can't get the keys of the token's issuer: %.300v", err).WithDetails(&errdetails.RetryInfo{})
	return later.Err()
}

// keys finds an issuer's keys on first use, so that a server starts while the issuer is down.
func (p *Policy) keys(ctx context.Context, issuer string) (*issuerKeys, error) {
	if known, ok := p.issuers.Load(issuer); ok && time.Since(known.(*issuerKeys).found) < keysLife {
		return known.(*issuerKeys), nil
	}
	ctx = oidc.ClientContext(ctx, &http.Client{Timeout: issuerTimeout})
	var discovered struct {
		Keys string `json:"jwks_uri"`
	}
	provider, err := oidc.NewProvider(ctx, issuer)
	if err == nil {
		err = provider.Claims(&discovered)
	}
	if err != nil {
		return nil, err
	}
	keys := &issuerKeys{oidc.NewRemoteKeySet(ctx, discovered.Keys), time.Now()}
	p.issuers.Store(issuer, keys)
	return keys, nil
}
