package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/internal/identity"
)

func rotateCommand(keys *caFlags) *cobra.Command {
	var fleet fleetFlags
	var force bool
	cmd := &cobra.Command{
		Use:   "rotate begin|finish",
		Short: "Replace both CAs, with no host or person shut out on the way",
		Long: `Replace both CAs in two steps. Each may be repeated.

begin   makes new CAs, and has every host trust them beside the old ones.
        Now give each other operator and pipeline new credentials with drover issue.
finish  renews every host and you under the new CAs, then drops the old ones.
        It drops nothing while a host is unreachable, since that host would be lost.`,
		Example: `  drover ca rotate begin
  drover ca rotate finish`,
		ValidArgs: []string{"begin", "finish"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			if fleet.limit != "" && args[0] == "finish" && !force {
				return exitWith(exitUsage, errors.New("the hosts outside --limit would be shut out; add --force if they are gone for good"))
			}
			r, err := fleet.whole(cmd.Context())
			if err != nil {
				return err
			}
			authority, err := r.openAuthority(keys)
			if err != nil {
				return err
			}
			if args[0] == "begin" {
				return r.beginRotation(cmd.Context(), authority)
			}
			return r.finishRotation(cmd.Context(), authority, force)
		},
	}
	fleet.add(cmd.Flags())
	cmd.Flags().BoolVar(&force, "force", false, "finish even though some hosts will have to be enrolled again by hand")
	return cmd
}

func noHost(*steward.Agent) bool { return false }

func (r *round) beginRotation(ctx context.Context, authority *ca.Authority) error {
	if err := authority.BeginRotation(); err != nil {
		return err
	}
	if err := r.follow(authority); err != nil {
		return err
	}
	missed := r.renew(ctx, authority, 0, noHost)
	holders, err := r.othersToReissue(authority)
	if err != nil {
		return err
	}
	if len(holders) > 0 {
		fmt.Printf("Give these new credentials with `drover issue`: %s.\n", strings.Join(holders, ", "))
	}
	fmt.Println("The rotation has begun. Complete it with `drover ca rotate finish`.")
	return missed.err("these hosts don't trust the new CAs yet", "run this again when they are back")
}

// othersToReissue lists the holders whose only good certificates come from the old operator CA.
func (r *round) othersToReissue(authority *ca.Authority) ([]string, error) {
	records, err := authority.Issued()
	old := authority.Trust().OperatorCAs[0].Subject.CommonName
	var holders []string
	for _, record := range records {
		if record.Revoked || record.Role == identity.RoleAgent || record.Expires.Before(time.Now()) || record.Holder() == r.self.Self().String() {
			continue
		}
		holders = slices.DeleteFunc(holders, func(holder string) bool { return holder == record.Holder() })
		if record.Issuer == old {
			holders = append(holders, record.Holder())
		}
	}
	return holders, err
}

// unvisited lists the hosts that hold a certificate and that the round would not reach, such as those that another home enrolled.
func (r *round) unvisited(authority *ca.Authority) ([]string, error) {
	records, err := authority.Issued()
	seen := r.agentNames()
	var names []string
	for _, record := range records {
		if record.Role == identity.RoleAgent && !record.Revoked && !seen[record.Name] {
			names, seen[record.Name] = append(names, record.Name), true
		}
	}
	return names, err
}

func (r *round) finishRotation(ctx context.Context, authority *ca.Authority, force bool) error {
	if authority.Rotating() {
		if err := r.leaveOldCAs(ctx, authority, force); err != nil {
			return err
		}
	} else {
		fmt.Println("No rotation is under way; checking that every host trusts only the present CAs.")
	}
	missed := r.renew(ctx, authority, 0, noHost)
	return missed.err("these hosts may still trust the old CAs", "run this again when they are back")
}

func (r *round) leaveOldCAs(ctx context.Context, authority *ca.Authority, force bool) error {
	unvisited, err := r.unvisited(authority)
	if err != nil {
		return err
	}
	if len(unvisited) > 0 && !force {
		return fmt.Errorf("these hosts have certificates, but are in neither the inventory nor the known hosts, and would be shut out: %s; "+
			"give -i, or use `drover hosts add`, or `drover revoke` those that are gone", strings.Join(unvisited, ", "))
	}
	stranded, err := r.othersToReissue(authority)
	if err != nil {
		return err
	}
	if err := authority.SwitchHostCA(); err != nil {
		return err
	}
	missed := r.renew(ctx, authority, 0, func(a *steward.Agent) bool { return authority.Outdated(a.Peer) })
	if err := missed.err("the old CAs are still trusted, because these hosts would be shut out",
		"run this again when they are back, or `drover revoke` those that are gone"); err != nil && !force {
		return err
	}
	self := r.self.Self()
	fresh, err := authority.Issue(identity.Grant{ID: self.ID, Limits: self.Limits, Life: ca.DefaultLife(self.Role)}, nil)
	if err == nil {
		err = r.become(fresh)
	}
	if err == nil {
		err = authority.FinishRotation()
	}
	if err != nil {
		return err
	}
	fmt.Println("The old CAs are retired, and their keys are destroyed. Back the CA folder up again.")
	if len(stranded) > 0 {
		warnOnStderr(fmt.Errorf("these have no certificate from the new CAs, and need one from `drover issue`: %s", strings.Join(stranded, ", ")))
	}
	return r.follow(authority)
}
