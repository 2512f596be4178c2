package identity

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"
)

const (
	// backdate starts a certificate's life early, for peers whose clocks are slow.
	backdate = time.Hour
	// caLife is long because rotation, not expiry, is what retires a CA: an expired one locks everyone out.
	caLife = 30 * 365 * 24 * time.Hour
)

// NewKey makes a private key.
func NewKey() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// Issuer is one CA with its key.
type Issuer struct {
	Certificate *x509.Certificate
	Key         crypto.Signer
}

// NewIssuer makes a CA. Its name is label and a random mark, since revocation lists go by name.
func NewIssuer(label string, now time.Time) (*Issuer, error) {
	key, err := NewKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: label + " " + rand.Text()[:8]},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(caLife),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	issuer := &Issuer{Certificate: template, Key: key}
	issuer.Certificate, err = issuer.sign(template, key.Public())
	return issuer, err
}

// Grant is what a certificate is to say.
type Grant struct {
	ID
	Limits Limits
	Life   time.Duration
	// Addresses are DNS names and IP addresses, for clients other than Drover's, which check those.
	Addresses []string
}

// Validate reports why no certificate can say g.
func (g Grant) Validate() error {
	if g.Life <= 0 {
		return errors.New("a certificate's life must be longer than zero")
	}
	return errors.Join(g.ID.Validate(), g.Limits.validateFor(g.Role),
		ValidateActions(g.Limits.Actions, append(Sessions(), ActionTasks)))
}

// Issue signs a certificate for the holder of key.
func (i *Issuer) Issue(g Grant, key crypto.PublicKey, now time.Time) (*x509.Certificate, error) {
	if err := g.Validate(); err != nil {
		return nil, err
	}
	end := now.Add(g.Life)
	if end.After(i.Certificate.NotAfter) {
		return nil, fmt.Errorf("the certificate would outlive its CA, which ends on %s", stamp(i.Certificate.NotAfter))
	}
	usage := x509.ExtKeyUsageClientAuth
	if g.Role == RoleAgent || g.Role == RoleServer {
		usage = x509.ExtKeyUsageServerAuth
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: g.Name, OrganizationalUnit: g.Limits.units()},
		URIs:      []*url.URL{g.URL()},
		NotBefore: now.Add(-backdate), NotAfter: end,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage},
		BasicConstraintsValid: true,
	}
	for _, address := range g.Addresses {
		if ip := net.ParseIP(address); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, address)
		}
	}
	return i.sign(template, key)
}

func (i *Issuer) sign(template *x509.Certificate, key crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, i.Certificate, key, i.Key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// NewRequest gives a certificate request, in PEM, that proves possession of key.
func NewRequest(key crypto.Signer) ([]byte, error) {
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "drover"}}, key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: blockRequest, Bytes: der}), nil
}

// RequestedKey gives the public key of a certificate request. Nothing else in
// a request counts: the signer alone chooses the name, the role and the limits.
func RequestedKey(text []byte) (crypto.PublicKey, error) {
	requests, err := parseBlocks(text, blockRequest, x509.ParseCertificateRequest)
	if err != nil {
		return nil, err
	}
	if len(requests) != 1 {
		return nil, fmt.Errorf("found %d blocks of type %s, and need one", len(requests), blockRequest)
	}
	return requests[0].PublicKey, requests[0].CheckSignature()
}
