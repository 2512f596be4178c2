package steward

import (
	"bytes"
	"context"
	"crypto/x509"
	"slices"
	"time"

	"github.com/drover-project/drover/controller/internal/ca"
	"github.com/drover-project/drover/internal/identity"
)

// Align makes the agent believe what the authority does, and reports whether it had to be told.
func (a *Agent) Align(ctx context.Context, authority *ca.Authority) (bool, error) {
	return a.Believe(ctx, authority.Trust())
}

// Believe is Align for any trust.
func (a *Agent) Believe(ctx context.Context, trust identity.Trust) (bool, error) {
	want := trust.WithRevocations(a.Status.Trust.Revocations...) // The agent keeps any list that is newer.
	if bytes.Equal(want.Bundle(), a.Status.Trust.WithRevocations().Bundle()) {
		return false, nil
	}
	if err := a.SetTrust(ctx, want); err != nil {
		return false, err
	}
	a.Status.Trust = want
	return true, nil
}

// Lacks reports whether one of lists is newer than the agent's own from the same CA.
func (a *Agent) Lacks(lists []*x509.RevocationList) bool {
	have := a.Status.Trust.WithRevocations()
	return !slices.Equal(have.WithRevocations(lists...).Revocations, have.Revocations)
}

// Due reports whether the agent's certificate is past half its life, or from a CA that is being retired.
func (a *Agent) Due(authority *ca.Authority) bool {
	return a.Peer.RenewalDue(time.Now()) || authority.Outdated(a.Peer)
}
