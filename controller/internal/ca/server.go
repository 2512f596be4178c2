package ca

import (
	"crypto/rand"
	"crypto/x509"
	"net"

	"github.com/drover-project/drover/internal/identity"
)

// Reload takes in the revocations and rotations that other processes have made.
func (a *Authority) Reload() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.read()
}

// Mint makes a key and a certificate for a server's own use or a job's. They are short-lived
// and never leave memory, so they go unrecorded. The oldest operator CA signs, since in a
// rotation it is the one that everybody knows. addresses are for clients that check host names.
func (a *Authority) Mint(g identity.Grant, addresses ...string) (identity.Credentials, error) {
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
	if err == nil && len(addresses) > 0 {
		cert, err = withAddresses(cert, issuer, addresses)
	}
	return identity.Credentials{Key: key, Chain: []*x509.Certificate{cert}, Trust: a.Trust()}, err
}

func withAddresses(cert *x509.Certificate, issuer *identity.Issuer, addresses []string) (*x509.Certificate, error) {
	for _, address := range addresses {
		if ip := net.ParseIP(address); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else {
			cert.DNSNames = append(cert.DNSNames, address)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, cert, issuer.Certificate, cert.PublicKey, issuer.Key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
