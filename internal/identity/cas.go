package identity

import (
	"crypto/x509"
	"time"
)

// CAs is one generation of a fleet's two CAs, held in memory.
type CAs struct {
	Domain         string
	Operator, Host *Issuer
}

// NewCAs makes the two CAs of a domain.
func NewCAs(domain string, now time.Time) (*CAs, error) {
	operator, err := NewIssuer("Drover operator CA", now)
	if err != nil {
		return nil, err
	}
	host, err := NewIssuer("Drover host CA", now)
	return &CAs{Domain: domain, Operator: operator, Host: host}, err
}

// Trust trusts these CAs alone.
func (c *CAs) Trust() Trust {
	return Trust{OperatorCAs: []*x509.Certificate{c.Operator.Certificate}, HostCAs: []*x509.Certificate{c.Host.Certificate}}
}

// Mint makes a key and its certificate, in the CAs' domain.
func (c *CAs) Mint(g Grant, now time.Time) (Credentials, error) {
	key, err := NewKey()
	if err != nil {
		return Credentials{}, err
	}
	issuer := c.Operator
	if g.Role == RoleAgent {
		issuer = c.Host
	}
	g.Domain = c.Domain
	cert, err := issuer.Issue(g, key.Public(), now)
	return Credentials{Key: key, Chain: []*x509.Certificate{cert}, Trust: c.Trust()}, err
}
