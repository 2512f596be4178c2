// Package pin lets a client know a Drover server by the fingerprint of its operator CA.
package pin

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/drover-project/drover/internal/identity"
)

// DefaultPort is where a server listens unless told otherwise.
const DefaultPort = 7412

// Prefix starts every pin.
const Prefix = "sha256:"

// ErrUntrusted says that whoever answered is not the pinned CA's server.
var ErrUntrusted = errors.New("the server is untrusted")

// Address gives a server's address as HOST:PORT, from that or from HOST alone.
func Address(given string) (string, error) {
	host, port, err := net.SplitHostPort(given)
	if err != nil {
		host, port = strings.Trim(given, "[]"), strconv.Itoa(DefaultPort)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "/ ") {
		return "", fmt.Errorf("the server's address is HOST or HOST:PORT, not %q", given)
	}
	return net.JoinHostPort(host, port), nil
}

// Of gives a CA's pin.
func Of(ca *x509.Certificate) string { return fmt.Sprintf("%s%x", Prefix, sha256.Sum256(ca.Raw)) }

// TLS accepts only a server's certificate from one of the pinned CAs, at whatever address.
// gRPC keeps only the text of a handshake's error, so untrusted gives the last one's refusal, if any.
func TLS(pins ...string) (config *tls.Config, untrusted func() error) {
	var last atomic.Pointer[error]
	last.Store(new(error))
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // VerifyConnection checks the chain, and the role in place of a host name.
		VerifyConnection: func(state tls.ConnectionState) error {
			err := verify(state.PeerCertificates, pins)
			last.Store(&err)
			return err
		},
	}, func() error { return *last.Load() }
}

func verify(chain []*x509.Certificate, pins []string) error {
	roots := x509.NewCertPool()
	for _, cert := range chain[1:] {
		if slices.Contains(pins, Of(cert)) {
			roots.AddCert(cert)
		}
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots}); err != nil {
		return fmt.Errorf("%w: %w", ErrUntrusted, err)
	}
	if id, err := identity.IDOf(chain[0]); err != nil || id.Role != identity.RoleServer {
		return fmt.Errorf("%w: its certificate is not a server's", ErrUntrusted)
	}
	return nil
}

// NewToken makes a join token: a format version, a secret, and the pin of the CA that alone may hear it.
func NewToken(ca *x509.Certificate) string {
	return "drover1." + rand.Text() + "." + strings.TrimPrefix(Of(ca), Prefix)
}

// OfToken gives the pin in a join token.
func OfToken(token string) (string, error) {
	parts := regexp.MustCompile(`^drover1\.[A-Z2-7]{26}\.([0-9a-f]{64})$`).FindStringSubmatch(token)
	if parts == nil {
		return "", errors.New("that is not a whole join token; copy the one that `drover token` prints, which starts with drover1")
	}
	return Prefix + parts[1], nil
}
