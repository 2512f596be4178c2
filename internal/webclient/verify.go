package webclient

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
)

// verifyServer checks a server's certificates as OpenSSL does. Unlike crypto/tls, that
// takes the common name for the server's name if the certificate lists no other.
func verifyServer(state tls.ConnectionState, host string, authorities *x509.CertPool) error {
	leaf := *state.PeerCertificates[0]
	options := x509.VerifyOptions{Roots: authorities, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	chains, err := leaf.Verify(options)
	if err == nil {
		if len(leaf.DNSNames) == 0 && net.ParseIP(host) == nil && !limitsNames(chains) {
			leaf.DNSNames = []string{leaf.Subject.CommonName}
		}
		err = leaf.VerifyHostname(host)
	}
	if err != nil {
		return fmt.Errorf("[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: %w", err)
	}
	return nil
}

// limitsNames reports whether a CA may sign only for some domains. Verify holds no common name to that.
func limitsNames(chains [][]*x509.Certificate) bool {
	for _, chain := range chains {
		for _, certificate := range chain {
			if len(certificate.PermittedDNSDomains)+len(certificate.ExcludedDNSDomains) > 0 {
				return true
			}
		}
	}
	return false
}
