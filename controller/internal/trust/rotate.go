package trust

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/internal/identity"
)

// BeginRotation makes new CAs, and has every host trust them beside the old ones.
func (r *Round) BeginRotation(ctx context.Context, authority *ca.Authority) error {
	if err := authority.BeginRotation(); err != nil {
		return err
	}
	if err := r.Follow(authority); err != nil {
		return err
	}
	missed := r.align(ctx, authority)
	holders, err := r.othersToReissue(authority)
	if err != nil {
		return err
	}
	if len(holders) > 0 {
		r.did("Give these new credentials with `drover issue`: %s.", strings.Join(holders, ", "))
	}
	r.did("The rotation has begun. Complete it with `drover ca rotate finish`.")
	return missed.err("these hosts don't trust the new CAs yet", "run this again when they are back")
}

// othersToReissue lists the holders whose only good certificates come from the old operator CA.
func (r *Round) othersToReissue(authority *ca.Authority) ([]string, error) {
	records, err := authority.Issued()
	old := authority.Trust().OperatorCAs[0].Subject.CommonName
	var holders []string
	for _, record := range records {
		valid := !record.Revoked && record.Expires.After(time.Now())
		if !valid || record.Role == identity.RoleAgent || record.Holder() == r.Self().String() {
			continue
		}
		holders = slices.DeleteFunc(holders, func(holder string) bool { return holder == record.Holder() })
		if record.Issuer == old {
			holders = append(holders, record.Holder())
		}
	}
	return holders, err
}

// unvisited lists the hosts that hold a certificate and that the round would not reach,
// such as those that another home enrolled.
func (r *Round) unvisited(authority *ca.Authority) ([]string, error) {
	records, err := authority.Issued()
	seen := r.agentNames()
	var names []string
	for _, record := range records {
		if record.Role == identity.RoleAgent && !record.Revoked && !seen[record.Name] {
			seen[record.Name] = true
			names = append(names, record.Name)
		}
	}
	return names, err
}

// FinishRotation renews every host and this controller under the new CAs, and then drops the old ones.
// Unless forced, it drops nothing while a host would be shut out.
func (r *Round) FinishRotation(ctx context.Context, authority *ca.Authority, force bool) error {
	if !authority.Rotating() {
		r.did("No rotation is under way; checking that every host trusts only the present CAs.")
	} else if err := r.retireOldCAs(ctx, authority, force); err != nil {
		return err
	}
	missed := r.align(ctx, authority)
	// This comes last, since a server on the way to some hosts shows its old certificate for a moment longer.
	if err := r.Follow(authority); err != nil {
		return err
	}
	return missed.err("these hosts may still trust the old CAs", "run this again when they are back")
}

func (r *Round) retireOldCAs(ctx context.Context, authority *ca.Authority, force bool) error {
	stranded, err := r.othersToReissue(authority)
	if err != nil {
		return err
	}
	if err := r.moveHostsToNewCA(ctx, authority, force); err != nil {
		return err
	}
	self := r.Self()
	fresh, err := authority.Issue(identity.Grant{ID: self.ID, Limits: self.Limits, Life: ca.DefaultLife(self.Role)}, nil)
	if err != nil {
		return err
	}
	if err := r.replaceSelf(fresh); err != nil {
		return err
	}
	if err := authority.FinishRotation(); err != nil {
		return err
	}
	r.did("The old CAs are retired, and their keys are destroyed. Back the CA folder up again.")
	if len(stranded) > 0 {
		r.reporter.Warn(fmt.Errorf("these have no certificate from the new CAs, and need one from `drover issue`: %s",
			strings.Join(stranded, ", ")))
	}
	return nil
}

func (r *Round) moveHostsToNewCA(ctx context.Context, authority *ca.Authority, force bool) error {
	unvisited, err := r.unvisited(authority)
	if err != nil {
		return err
	}
	if len(unvisited) > 0 && !force {
		return fmt.Errorf("these hosts have certificates, but are in neither the inventory nor the known hosts, "+
			"and would be shut out: %s; give -i, or use `drover hosts add`, or `drover revoke` those that are gone",
			strings.Join(unvisited, ", "))
	}
	if err := authority.SwitchHostCA(); err != nil {
		return err
	}
	missed := r.renew(ctx, authority, 0, func(agent *steward.Agent) bool { return authority.Outdated(agent.Peer) })
	if force {
		return nil
	}
	return missed.err("the old CAs are still trusted, because these hosts would be shut out",
		"run this again when they are back, or `drover revoke` those that are gone")
}
