package steward

import (
	"bytes"
	"context"
	"time"

	"github.com/drover-project/drover/controller/internal/ca"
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

// Due reports whether the agent's certificate is past half its life, or from a CA that is being retired.
func (a *Agent) Due(authority *ca.Authority) bool {
	return a.Peer.RenewalDue(time.Now()) || authority.Outdated(a.Peer)
}
