package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/internal/identity"
)

type revokeFlags struct {
	fleet   fleetFlags
	keys    caFlags
	serials []string
	list    string
}

func revokeCommand() *cobra.Command {
	var f revokeFlags
	cmd := &cobra.Command{
		Use:   "revoke [NAME|ROLE/NAME...]",
		Short: "Revoke certificates, and tell every host",
		Long: `Revoke every certificate issued to those names, and send the signed list to every
host. A host that has it closes the holder's connections and ends the holder's tasks.
The hosts that were missed are named: run this again with no names to reach them.

Revoking your own name gives you a new key first.`,
		Example: `  drover revoke operator/alice
  drover revoke web7                  # a host that is gone or stolen
  drover revoke                       # send the list again
  drover revoke --list crl.pem        # with your own PKI`,
		RunE: func(cmd *cobra.Command, names []string) error { return f.run(cmd.Context(), names) },
	}
	flags := cmd.Flags()
	f.fleet.add(flags)
	f.keys.register(flags)
	flags.StringArrayVar(&f.serials, "serial", nil, "revoke one certificate, by the `number` that 'drover ca list' shows")
	flags.StringVar(&f.list, "list", "", "send the revocation lists in this PEM `file`, which were signed elsewhere")
	return cmd
}

func (f *revokeFlags) run(ctx context.Context, names []string) error {
	r, err := f.fleet.whole(ctx)
	if err == nil {
		err = r.needAdmin()
	}
	if err != nil {
		return err
	}
	before := r.self.Credentials().Trust
	if f.list != "" {
		if err := f.takeList(r); err != nil {
			return err
		}
	}
	var gone []string
	if len(names)+len(f.serials) > 0 {
		if gone, err = f.sign(r, names); err != nil {
			return err
		}
	} else if authority, err := f.keys.open(); err == nil { // Another admin may have revoked with these keys.
		if err := r.keepRevocations(authority.Trust().Revocations); err != nil {
			return err
		}
	}
	lists := r.self.Credentials().Revocations
	if len(lists) == 0 {
		return exitWith(exitUsage, errors.New("nothing has been revoked yet; name whose certificates to revoke"))
	}
	return r.pushRevocations(ctx, lists, before, gone)
}

func (f *revokeFlags) takeList(r *round) error {
	text, err := readPEMFile(f.list)
	if err != nil {
		return err
	}
	lists, err := identity.ParseRevocations(text)
	if err == nil && len(lists) == 0 {
		err = errors.New("it holds no X509 CRL block")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.list, err)
	}
	mine, self := r.self.Credentials(), r.self.Self()
	for _, list := range lists {
		if !mine.Signed(list) {
			return fmt.Errorf("%s: the list from %q needs a CRL number, and the signature of a CA in %s", f.list, list.Issuer.CommonName, r.home.IdentityDir())
		}
	}
	if _, err := mine.WithRevocations(lists...).Verify(self.Domain, self.Chain, r.self.Now()); err != nil {
		return fmt.Errorf("%s would shut you out: %w; install your new certificate first", f.list, err)
	}
	return r.keepRevocations(lists)
}

// sign revokes, and returns the hosts that are left with no certificate.
func (f *revokeFlags) sign(r *round, names []string) (gone []string, err error) {
	authority, err := r.openAuthority(&f.keys)
	if err != nil {
		return nil, err
	}
	records, err := authority.Issued()
	if err != nil {
		return nil, err
	}
	chosen, err := chooseRecords(records, names, f.serials)
	if err != nil {
		return nil, err
	}
	if chosen[r.self.Self().Serial()] {
		if err := r.renewSelf(authority); err != nil {
			return nil, err
		}
	}
	revoked, err := authority.Revoke(func(record ca.Record) bool {
		// A server may have renewed one of them since the records were read.
		if chosen[record.Renews] && !slices.ContainsFunc(records, func(seen ca.Record) bool { return seen.Serial == record.Serial }) {
			chosen[record.Serial] = true
		}
		return chosen[record.Serial]
	})
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, record := range revoked {
		counts[record.Holder()]++
	}
	for _, holder := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf("Revoked %s of %s.\n", count(counts[holder], "certificate"), holder)
	}
	if len(revoked) == 0 {
		fmt.Println("Those were revoked already.")
	}
	gone = hostsLeftBare(records, chosen)
	return gone, r.keepRevocations(authority.Trust().Revocations)
}

// chooseRecords gives the serial numbers that are meant, or an error if any name is in doubt.
func chooseRecords(records []ca.Record, names, serials []string) (map[string]bool, error) {
	chosen := map[string]bool{}
	for _, name := range names {
		holders := map[string]bool{}
		for _, record := range records {
			if record.Name == name || record.Holder() == name {
				chosen[record.Serial], holders[record.Holder()] = true, true
			}
		}
		if len(holders) == 0 {
			return nil, fmt.Errorf("no certificate was issued to %q, so nothing was revoked; `drover ca list` shows the names", name)
		} else if len(holders) > 1 {
			return nil, fmt.Errorf("%q may mean %s; say which", name, strings.Join(slices.Sorted(maps.Keys(holders)), " or "))
		}
	}
	for _, given := range serials {
		serial := strings.TrimLeft(strings.ToLower(strings.ReplaceAll(given, ":", "")), "0") // As OpenSSL prints it too.
		if !slices.ContainsFunc(records, func(record ca.Record) bool { return record.Serial == serial }) {
			return nil, fmt.Errorf("no certificate has the serial number %s, so nothing was revoked; `drover ca list` shows them", given)
		}
		chosen[serial] = true
	}
	return chosen, nil
}

func hostsLeftBare(records []ca.Record, chosen map[string]bool) []string {
	bare := map[string]bool{}
	for _, record := range records {
		if record.Role == identity.RoleAgent && chosen[record.Serial] {
			bare[record.Name] = true
		}
	}
	for _, record := range records {
		if record.Role == identity.RoleAgent && !chosen[record.Serial] && !record.Revoked {
			delete(bare, record.Name)
		}
	}
	return slices.Sorted(maps.Keys(bare))
}

// pushRevocations dials under the trust from before, so that a revoked host hears
// of it too, and refuses the controllers that have not. It is sent nothing else.
func (r *round) pushRevocations(ctx context.Context, lists []*x509.RevocationList, before identity.Trust, gone []string) (err error) {
	self := r.self.Credentials()
	self.Revocations = before.Revocations
	if r.self, err = identity.NewStore(self); err != nil {
		return err
	}
	push := func(a *steward.Agent) error {
		known := slices.DeleteFunc(slices.Clone(lists), func(list *x509.RevocationList) bool { return !a.Status.Trust.Signed(list) })
		if !a.Status.Trust.Lacks(known) {
			return nil
		}
		return a.SetTrust(ctx, identity.Trust{Revocations: known})
	}
	var staying, leaving []remote.Target
	for _, target := range r.targets {
		if at, _ := r.home.Resolve(target); slices.ContainsFunc(at.Names, func(name string) bool { return slices.Contains(gone, name) }) {
			leaving = append(leaving, target)
		} else {
			staying = append(staying, target)
		}
	}
	var missed tally
	var reached atomic.Int64
	r.visit(ctx, staying, &missed, func(_ remote.Target, a *steward.Agent) (string, error) {
		err := push(a)
		if err == nil {
			reached.Add(1)
		}
		return "", err
	})
	fmt.Printf("The list is on %d of %s.\n", reached.Load(), count(len(staying), "host"))
	r.connect(ctx, leaving, func(_ int, a *steward.Agent) error { return push(a) })
	if len(gone) > 0 {
		if err := r.home.Forget(gone...); err != nil {
			return err
		}
	}
	return missed.err("these hosts were missed, and may still accept what was revoked", "run `drover revoke` with no names when they are back")
}
