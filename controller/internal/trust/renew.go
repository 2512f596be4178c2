package trust

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/internal/identity"
)

// Follow makes this controller believe what the authority does. With an admin's
// certificate that is due, it renews that too: once expired, it would reach no host.
func (r *Round) Follow(authority *ca.Authority) error {
	mine := r.self.Credentials().Trust
	if !mine.SameFleet(authority.Trust()) {
		return fmt.Errorf("these CA keys are not the ones that %s trusts; check --ca-dir and %s", r.home.Path(), home.EnvVar)
	}
	if err := authority.Adopt(mine.Revocations); err != nil {
		return err
	}
	if r.Self().RenewalDue(time.Now()) {
		return r.renewSelf(authority)
	}
	return r.self.Update(func(c *identity.Credentials) error {
		c.Trust = authority.Trust()
		return nil
	})
}

func (r *Round) renewSelf(authority *ca.Authority) error {
	fresh, err := authority.Reissue(r.Self())
	if err != nil {
		return err
	}
	return r.replaceSelf(fresh)
}

func (r *Round) replaceSelf(fresh identity.Credentials) error {
	err := r.self.Update(func(c *identity.Credentials) error {
		*c = fresh
		return nil
	})
	if err != nil {
		return err
	}
	r.did("You (%s) have a new key, and a certificate until %s.", r.Self().ID, Day(r.Self().Expires()))
	return nil
}

// Renew gives the agents new keys, and certificates that last for life, or by default if that is zero.
func (r *Round) Renew(ctx context.Context, authority *ca.Authority, life time.Duration, onlyDue bool) error {
	wanted := func(agent *steward.Agent) bool { return !onlyDue || agent.Due(authority) }
	missed := r.renew(ctx, authority, life, wanted)
	return missed.err("not renewed", "run this again when they are back; it works after their certificates have expired too")
}

// align tells every host whom to trust.
func (r *Round) align(ctx context.Context, authority *ca.Authority) *Missed {
	return r.renew(ctx, authority, 0, func(*steward.Agent) bool { return false })
}

// renew tells every host whom to trust, and renews those that are wanted.
func (r *Round) renew(ctx context.Context, authority *ca.Authority, life time.Duration, wanted func(*steward.Agent) bool) *Missed {
	life = cmp.Or(life, ca.DefaultLife(identity.RoleAgent))
	missed := &Missed{}
	r.visit(ctx, r.Targets, missed, func(_ remote.Target, agent *steward.Agent) (string, error) {
		told, err := agent.Align(ctx, authority)
		switch {
		case err != nil:
			return "", err
		case wanted(agent):
			if err := agent.Renew(ctx, authority, life); err != nil {
				return "", err
			}
			return "renewed until " + Day(agent.Peer.Expires()), nil
		case told:
			return "has the latest CAs and revocations", nil
		}
		return "up to date", nil
	})
	return missed
}
