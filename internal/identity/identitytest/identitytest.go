// Package identitytest mints throw-away CAs and certificates for tests.
package identitytest

import (
	"crypto/rand"
	"crypto/x509"
	"math/big"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/identity"
)

// Fleet is a pair of CAs. Two Fleets don't trust one another.
type Fleet struct {
	*identity.CAs
	t testing.TB
}

// New makes a Fleet.
func New(t testing.TB) *Fleet {
	t.Helper()
	cas, err := identity.NewCAs("test", time.Now().Add(-48*time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	return &Fleet{cas, t}
}

// Credentials mints a key and a certificate that are good for a day.
func (f *Fleet) Credentials(role identity.Role, name string, limits identity.Limits) identity.Credentials {
	f.t.Helper()
	return f.mint(role, name, limits, time.Now())
}

// Expired mints a key and a certificate that expired an hour ago.
func (f *Fleet) Expired(role identity.Role, name string) identity.Credentials {
	f.t.Helper()
	return f.mint(role, name, identity.Limits{}, time.Now().Add(-25*time.Hour))
}

func (f *Fleet) mint(role identity.Role, name string, limits identity.Limits, at time.Time) identity.Credentials {
	f.t.Helper()
	c, err := f.Mint(identity.Grant{ID: identity.ID{Role: role, Name: name}, Limits: limits, Life: 24 * time.Hour}, at)
	if err != nil {
		f.t.Fatal(err)
	}
	return c
}

// Store holds c in memory.
func (f *Fleet) Store(c identity.Credentials) *identity.Store {
	f.t.Helper()
	store, err := identity.NewStore(c)
	if err != nil {
		f.t.Fatal(err)
	}
	return store
}

// As gives an identity with that role. A job may use every host and user.
func (f *Fleet) As(role identity.Role, name string) *identity.Store {
	f.t.Helper()
	var limits identity.Limits
	if role == identity.RoleJob {
		limits = identity.Limits{Hosts: []string{"*"}, Users: []string{"*"}}
	}
	return f.Store(f.Credentials(role, name, limits))
}

// Agent gives the identity of a host.
func (f *Fleet) Agent(name string) *identity.Store {
	f.t.Helper()
	return f.As(identity.RoleAgent, name)
}

// Admin gives the identity of a controller with no limits.
func (f *Fleet) Admin() *identity.Store {
	f.t.Helper()
	return f.As(identity.RoleAdmin, "tester")
}

// Revoke gives the operator CA's list of that number, which names peers.
func (f *Fleet) Revoke(number int64, peers ...*identity.Peer) *x509.RevocationList {
	f.t.Helper()
	template := &x509.RevocationList{Number: big.NewInt(number), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(time.Hour)}
	for _, peer := range peers {
		template.RevokedCertificateEntries = append(template.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: peer.Chain[0].SerialNumber, RevocationTime: time.Now()})
	}
	der, err := x509.CreateRevocationList(rand.Reader, template, f.Operator.Certificate, f.Operator.Key)
	if err != nil {
		f.t.Fatal(err)
	}
	list, err := x509.ParseRevocationList(der)
	if err != nil {
		f.t.Fatal(err)
	}
	return list
}
