package steward

import (
	"bytes"
	"context"
	"crypto/x509"
	"slices"
	"time"

	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/internal/identity"
)

// Align makes the agent believe what the authority does, and reports whether it had to be told.
func (a *Agent) Align(ctx context.Context, authority *ca.Authority) (bool, error) {
	if err := authority.Adopt(a.Status.Trust.Revocations); err != nil {
		return false, failed(err)
	}
	want := authority.Trust()
	if bytes.Equal(want.Bundle(), a.Status.Trust.Bundle()) {
		return false, nil
	}
	if err := a.SetTrust(ctx, want); err != nil {
		return false, err
	}
	a.Status.Trust = want
	return true, nil
}

// CatchUp is Align for an authority that may itself lag behind a rotation. It sends CAs only
// to an agent that is further behind, and so never takes from one a CA that it has not heard of.
func (a *Agent) CatchUp(ctx context.Context, authority *ca.Authority) error {
	if err := authority.Adopt(a.Status.Trust.Revocations); err != nil {
		return failed(err)
	}
	want := authority.Trust()
	if authority.IsAheadOf(a.Status.Trust) {
		return a.SetTrust(ctx, want)
	}
	return a.AddRevocations(ctx, want.Revocations)
}

// AddRevocations sends the lists of the CAs that the agent trusts, if any is news to it.
func (a *Agent) AddRevocations(ctx context.Context, lists []*x509.RevocationList) error {
	has := a.Status.Trust
	if !has.Lacks(lists) {
		return nil
	}
	lists = slices.DeleteFunc(slices.Clone(lists), func(list *x509.RevocationList) bool { return !has.Signed(list) })
	return a.SetTrust(ctx, identity.Trust{Revocations: lists})
}

// Due reports whether the agent's certificate is past half its life, or from a CA that is being retired.
func (a *Agent) Due(authority *ca.Authority) bool {
	return a.Peer.RenewalDue(time.Now()) || authority.Outdated(a.Peer)
}
