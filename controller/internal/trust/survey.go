package trust

import (
	"context"
	"fmt"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/internal/identity"
)

// Finding is how a survey found one host.
type Finding struct {
	Name string
	At   home.Endpoint
	// Err says why the host did not answer. The rest is set only without it.
	Err    *remote.Error
	Peer   *identity.Peer
	Status steward.Status
	// MissedRevocation says that this controller knows of a revocation that the host doesn't.
	MissedRevocation bool
}

// Survey asks every host how it is. It also picks up the revocations that hosts
// have been sent, which is how other controllers hear that a host was revoked.
func (r *Round) Survey(ctx context.Context) []Finding {
	findings := make([]Finding, len(r.Targets))
	mine := r.self.Credentials().Trust
	errs := r.connect(ctx, r.Targets, func(i int, agent *steward.Agent) error {
		if err := agent.Refresh(ctx); err != nil {
			return err
		}
		findings[i] = Finding{Peer: agent.Peer, Status: agent.Status, MissedRevocation: agent.Status.Trust.Lacks(mine.Revocations)}
		return nil
	})
	known := mine
	for i, target := range r.Targets {
		finding := &findings[i]
		finding.Name = target.Name
		finding.At, _ = r.home.Resolve(target)
		if errs[i] != nil {
			finding.Err = remote.AsError(errs[i])
		}
		if lists := finding.Status.Trust.Revocations; known.Lacks(lists) {
			known = known.WithRevocations(lists...)
		}
	}
	if err := r.self.AddRevocations(known.Revocations); err != nil {
		r.reporter.Warn(fmt.Errorf("the hosts know of newer revocations, which could not be saved: %w", err))
	}
	return findings
}
