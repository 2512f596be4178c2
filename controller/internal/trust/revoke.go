package trust

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/identity"
)

// ErrNothingRevoked says that there is no list to send.
var ErrNothingRevoked = errors.New("nothing has been revoked yet; name whose certificates to revoke")

// Revocation gathers lists of revoked certificates, and then sends them to a round's hosts.
type Revocation struct {
	*Round
	before []*x509.RevocationList
	gone   []string // The hosts that are left with no certificate.
}

// Revocation begins one.
func (r *Round) Revocation() *Revocation {
	return &Revocation{Round: r, before: r.self.Credentials().Revocations}
}

// TakeLists adds the lists in PEM text, which were signed elsewhere.
func (r *Revocation) TakeLists(text []byte) error {
	lists, err := identity.ParseRevocations(text)
	if err != nil {
		return err
	}
	if len(lists) == 0 {
		return errors.New("it holds no X509 CRL block")
	}
	mine, self := r.self.Credentials(), r.Self()
	for _, list := range lists {
		if !mine.Signed(list) {
			return fmt.Errorf("the list from %q needs a CRL number, and the signature of a CA in %s",
				list.Issuer.CommonName, r.home.IdentityDir())
		}
	}
	if _, err := mine.WithRevocations(lists...).Verify(self.Domain, self.Chain, r.self.Now()); err != nil {
		return fmt.Errorf("it would shut you out: %w; install your new certificate first", err)
	}
	return r.self.AddRevocations(lists)
}

// TakeFrom adds the lists that the authority has.
func (r *Revocation) TakeFrom(authority *ca.Authority) error {
	return r.self.AddRevocations(authority.Trust().Revocations)
}

// Revoke adds every certificate that was issued to names, and those with the serial numbers.
func (r *Revocation) Revoke(authority *ca.Authority, names, serials []string) error {
	records, err := authority.Issued()
	if err != nil {
		return err
	}
	chosen, err := chooseRecords(records, names, serials)
	if err != nil {
		return err
	}
	if chosen[r.Self().Serial()] {
		if err := r.renewSelf(authority); err != nil {
			return err
		}
	}
	revoked, err := authority.Revoke(func(record ca.Record) bool {
		// A server may have renewed one of them since the records were read.
		if chosen[record.Renews] && !hasSerial(records, record.Serial) {
			chosen[record.Serial] = true
		}
		return chosen[record.Serial]
	})
	if err != nil {
		return err
	}
	counts := map[string]int{}
	for _, record := range revoked {
		counts[record.Holder()]++
	}
	for _, holder := range slices.Sorted(maps.Keys(counts)) {
		r.did("Revoked %s of %s.", diag.Count(counts[holder], "certificate"), holder)
	}
	if len(revoked) == 0 {
		r.did("Those were revoked already.")
	}
	r.gone = hostsLeftWithNone(records, chosen)
	return r.TakeFrom(authority)
}

func hasSerial(records []ca.Record, serial string) bool {
	return slices.ContainsFunc(records, func(record ca.Record) bool { return record.Serial == serial })
}

// chooseRecords gives the serial numbers that are meant, or an error if any name is in doubt.
func chooseRecords(records []ca.Record, names, serials []string) (map[string]bool, error) {
	chosen := map[string]bool{}
	for _, name := range names {
		holders := map[string]bool{}
		for _, record := range records {
			if record.Name == name || record.Holder() == name {
				chosen[record.Serial] = true
				holders[record.Holder()] = true
			}
		}
		if len(holders) == 0 {
			return nil, fmt.Errorf("no certificate was issued to %q, so nothing was revoked; `drover ca list` shows the names", name)
		}
		if len(holders) > 1 {
			return nil, fmt.Errorf("%q may mean %s; say which", name, strings.Join(slices.Sorted(maps.Keys(holders)), " or "))
		}
	}
	for _, given := range serials {
		serial := strings.TrimLeft(strings.ToLower(strings.ReplaceAll(given, ":", "")), "0") // As OpenSSL prints it too.
		if !hasSerial(records, serial) {
			return nil, fmt.Errorf("no certificate has the serial number %s, so nothing was revoked; `drover ca list` shows them", given)
		}
		chosen[serial] = true
	}
	return chosen, nil
}

func hostsLeftWithNone(records []ca.Record, chosen map[string]bool) []string {
	hosts := map[string]bool{}
	for _, record := range records {
		if record.Role == identity.RoleAgent && chosen[record.Serial] {
			hosts[record.Name] = true
		}
	}
	for _, record := range records {
		if record.Role == identity.RoleAgent && !chosen[record.Serial] && !record.Revoked {
			delete(hosts, record.Name)
		}
	}
	return slices.Sorted(maps.Keys(hosts))
}

// Send gives the lists to every host, and forgets the hosts that are left with no certificate.
func (r *Revocation) Send(ctx context.Context) error {
	lists := r.self.Credentials().Revocations
	if len(lists) == 0 {
		return ErrNothingRevoked
	}
	if err := r.dialAsBefore(); err != nil {
		return err
	}
	var staying, leaving []remote.Target
	for _, target := range r.Targets {
		at, _ := r.home.Resolve(target)
		if slices.ContainsFunc(at.Names, func(name string) bool { return slices.Contains(r.gone, name) }) {
			leaving = append(leaving, target)
		} else {
			staying = append(staying, target)
		}
	}
	missed := &Missed{}
	r.visit(ctx, staying, missed, func(_ remote.Target, agent *steward.Agent) (string, error) {
		return "", agent.AddRevocations(ctx, lists)
	})
	reached := len(staying) - len(missed.Failed) - len(missed.Unreachable)
	r.did("The list is on %d of %s.", reached, diag.Count(len(staying), "host"))
	r.connect(ctx, leaving, func(_ int, agent *steward.Agent) error { return agent.AddRevocations(ctx, lists) })
	if len(r.gone) > 0 {
		if err := r.home.Forget(r.gone...); err != nil {
			return err
		}
	}
	return missed.err("these hosts were missed, and may still accept what was revoked",
		"run `drover revoke` with no names when they are back")
}

// dialAsBefore dials under the lists from before, so that a revoked host hears of it
// too, and refuses the controllers that have not. It is sent nothing else.
func (r *Revocation) dialAsBefore() error {
	credentials := r.self.Credentials()
	credentials.Revocations = r.before
	self, err := identity.NewStore(credentials)
	if err != nil {
		return err
	}
	r.dialer.Close()
	r.dialer = dial.Dialer{remote.Agent: dial.NewNetwork(r.home.As(self))}
	return nil
}
