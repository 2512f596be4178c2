package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/internal/identity"
)

func renewCommand() *cobra.Command {
	var (
		fleet   fleetFlags
		keys    caFlags
		life    lifeFlag
		onlyDue bool
	)
	cmd := &cobra.Command{
		Use:   "renew [PATTERN]",
		Short: "Give agents new keys and certificates, with no restart",
		Long: `Have each agent make a new key, and certify it. Nothing restarts, and running tasks
go on. An agent whose certificate has expired is renewed like any other.

Agents are also sent any CAs and revocations that they have missed, and your own
certificate is renewed once half of its life has passed.`,
		Example: `  drover hosts renew
  drover hosts renew --due    # from a daily timer`,
		RunE: func(cmd *cobra.Command, patterns []string) error {
			r, err := fleet.matching(cmd.Context(), patterns)
			if err != nil {
				return err
			}
			r.dropAliases()
			authority, err := r.openAuthority(&keys)
			if err != nil {
				return err
			}
			missed := r.renew(cmd.Context(), authority, time.Duration(life), func(a *steward.Agent) bool { return !onlyDue || a.Due(authority) })
			return missed.err("not renewed", "run this again when they are back; it works after their certificates have expired too")
		},
	}
	flags := cmd.Flags()
	fleet.add(flags)
	keys.register(flags)
	flags.Var(&life, "valid", "how long the new certificates last (default 365d)")
	flags.BoolVar(&onlyDue, "due", false, "renew only the certificates that are past half their life")
	return cmd
}

func (r *round) openAuthority(keys *caFlags) (*ca.Authority, error) {
	if err := r.needAdmin(); err != nil {
		return nil, err
	}
	authority, err := keys.unlock()
	if err != nil {
		return nil, err
	}
	return authority, r.follow(authority)
}

// renew tells every host whom to trust, and renews those that are wanted.
func (r *round) renew(ctx context.Context, authority *ca.Authority, life time.Duration, wanted func(*steward.Agent) bool) *tally {
	missed := &tally{}
	r.visit(ctx, r.targets, missed, func(_ remote.Target, a *steward.Agent) (string, error) {
		told, err := a.Align(ctx, authority)
		switch {
		case err != nil:
			return "", err
		case wanted(a):
			err = a.Renew(ctx, authority, cmp.Or(life, ca.DefaultLife(identity.RoleAgent)))
			if err != nil {
				return "", err
			}
			return "renewed until " + day(a.Peer.Expires()), nil
		case told:
			return "has the latest CAs and revocations", nil
		}
		return "up to date", nil
	})
	return missed
}
