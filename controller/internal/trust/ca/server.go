package ca

import (
	"crypto/x509"

	"github.com/drover-project/drover/internal/identity"
)

// Mint makes a key and a certificate for a server's own use or a job's. They are short-lived
// and never leave memory, so they go unrecorded. The oldest operator CA signs, since in a
// rotation it is the one that everybody knows.
func (a *Authority) Mint(g identity.Grant) (identity.Credentials, error) {
	issuer, err := a.openIssuer(func() *x509.Certificate { return a.trust.OperatorCAs[0] })
	if err != nil {
		return identity.Credentials{}, err
	}
	key, err := identity.NewKey()
	if err != nil {
		return identity.Credentials{}, err
	}
	g.Domain = a.Domain()
	cert, err := issuer.Issue(g, key.Public(), a.Now())
	return identity.Credentials{Key: key, Chain: []*x509.Certificate{cert}, Trust: a.Trust()}, err
}
