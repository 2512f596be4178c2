package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/server/access"
)

const (
	callbackPath = "/signin/callback"
	// A sign-in that is under way lives in a cookie, so that it may end on another replica.
	attemptCookie   = "attempt"
	attemptLife     = 10 * time.Minute
	providerTimeout = 10 * time.Second
)

// provider is where people sign in, by the authorization code flow with PKCE.
type provider struct {
	issuer     string
	client     oauth2.Config
	discovered atomic.Pointer[oauth2.Config]
}

func newProvider(config OIDC, callback string) (*provider, error) {
	if config.Issuer == "" {
		return nil, nil
	}
	scopes := config.Scopes
	if len(scopes) == 0 {
		scopes = []string{"email", "profile"}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	p := &provider{issuer: config.Issuer, client: oauth2.Config{ClientID: config.ClientID, RedirectURL: callback, Scopes: scopes}}
	if config.ClientSecretFile != "" {
		secret, err := os.ReadFile(config.ClientSecretFile)
		if err != nil {
			return nil, fmt.Errorf("web.oidc.client_secret_file: %w", err)
		}
		p.client.ClientSecret = strings.TrimSpace(strings.TrimPrefix(string(secret), "\ufeff"))
	}
	return p, nil
}

func (p *provider) host() string {
	_, rest, _ := strings.Cut(p.issuer, "://")
	host, _, _ := strings.Cut(rest, "/")
	return host
}

func withTimeout(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout})
}

// discover waits for the first sign-in, so that a server starts while the provider is down.
func (p *provider) discover(ctx context.Context) (*oauth2.Config, error) {
	if client := p.discovered.Load(); client != nil {
		return client, nil
	}
	found, err := oidc.NewProvider(withTimeout(ctx), p.issuer)
	if err != nil {
		return nil, status.Errorf(codes.Unavailable, "the server can't reach %s (%v); `drover web` signs you in without it", p.issuer, err)
	}
	client := p.client
	client.Endpoint = found.Endpoint()
	p.discovered.Store(&client)
	return &client, nil
}

func (s *Site) leaveForProvider(v *visit) error {
	client, err := s.provider.discover(v.Context())
	if err != nil {
		return err
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	attempt := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {nextPage(v.FormValue("next"))}}
	s.setCookie(v, attemptCookie, attempt.Encode(), attemptLife)
	return v.redirect(client.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)))
}

func (s *Site) returnFromProvider(v *visit) error {
	attempt, _ := url.ParseQuery(s.cookie(v, attemptCookie))
	if state := attempt.Get("state"); state == "" || state != v.FormValue("state") {
		return status.Error(codes.Unauthenticated, "that sign-in did not start in this browser, or took too long")
	}
	s.dropCookie(v, attemptCookie)
	if refusal := v.FormValue("error"); refusal != "" {
		return status.Errorf(codes.Unauthenticated, "%s refused the sign-in: %s", s.provider.host(), cmp.Or(v.FormValue("error_description"), refusal))
	}
	client, err := s.provider.discover(v.Context())
	if err != nil {
		return err
	}
	tokens, err := client.Exchange(withTimeout(v.Context()), v.FormValue("code"), oauth2.VerifierOption(attempt.Get("verifier")))
	if err != nil {
		return status.Errorf(codes.Unauthenticated, "%s gave no token: %v", s.provider.host(), err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	id, err := s.Policy.Verify(v.Context(), raw)
	if err != nil {
		return err
	}
	if nonce, _ := id.Claims["nonce"].(string); id.Issuer != s.provider.issuer || !slices.Contains(id.Audience, client.ClientID) || nonce != attempt.Get("nonce") {
		return status.Error(codes.Unauthenticated, "the token was made for another sign-in")
	}
	return s.beginSession(v, access.Proof{Identity: &id, Until: id.Expires}, sessionLife, nextPage(attempt.Get("next")))
}
