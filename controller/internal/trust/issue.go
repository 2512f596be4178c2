package trust

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
)

// Issuance says what credentials to make, for one name or several.
type Issuance struct {
	Role   identity.Role
	Limits identity.Limits
	Life   time.Duration // Zero means the role's default.
	// Key, if set, is certified. Otherwise each holder gets a new key.
	Key crypto.PublicKey
	// Location says how a host is reached.
	Location home.Location
}

func (i Issuance) grant(name string) identity.Grant {
	return identity.Grant{
		ID:     identity.ID{Domain: "unchecked", Role: i.Role, Name: name}, // The authority sets the domain.
		Limits: i.Limits, Life: cmp.Or(i.Life, ca.DefaultLife(i.Role)),
	}
}

// Check finds what it can before anything is signed.
func (i Issuance) Check(names []string) error {
	if i.Role == identity.RoleJob {
		return errors.New("only a server issues a job's certificate, since it can't be revoked; use --role ci")
	}
	for n, name := range names {
		if err := i.grant(name).Validate(); err != nil {
			return err
		}
		if slices.Contains(names[:n], name) {
			return fmt.Errorf("%q is named twice", name)
		}
		if _, err := (home.Host{Name: name}).At(i.Location); err != nil {
			return err
		}
	}
	return nil
}

// Issued is one holder's credentials.
type Issued struct {
	Holder *identity.Peer
	Bundle []byte // In PEM. A controller's also lists the hosts that it may use.
}

// Issue signs for each name in turn, until deliver fails. The home remembers each host that was delivered.
func (i Issuance) Issue(h *home.Home, authority *ca.Authority, names []string, deliver func(Issued) error) error {
	var enrolled []home.Host
	one := func(name string) error {
		host, _ := h.Host(name)
		host.Name = name
		host, err := host.At(i.Location)
		if err != nil {
			return err
		}
		issued, err := i.sign(h, authority, name)
		if err != nil {
			return err
		}
		if err := deliver(issued); err != nil {
			return err
		}
		enrolled = append(enrolled, host)
		return nil
	}
	var err error
	for n := 0; n < len(names) && err == nil; n++ {
		err = one(names[n])
	}
	if i.Role == identity.RoleAgent && len(enrolled) > 0 {
		err = errors.Join(err, h.Remember(enrolled...))
	}
	return err
}

func (i Issuance) sign(h *home.Home, authority *ca.Authority, name string) (Issued, error) {
	credentials, err := authority.Issue(i.grant(name), i.Key)
	if err != nil {
		return Issued{}, err
	}
	holder, err := identity.Describe(credentials.Chain)
	if err != nil {
		return Issued{}, err
	}
	bundle, err := credentials.Bundle()
	if err != nil || !slices.Contains(identity.Controllers(), i.Role) {
		return Issued{holder, bundle}, err
	}
	hosts, err := home.EncodeHosts(h.HostsFor(i.Limits))
	return Issued{holder, append(bundle, hosts...)}, err
}
