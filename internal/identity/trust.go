package identity

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"math/big"
	"slices"
	"time"
)

// Trust is whom one end believes: two bundles of CAs, and what those have revoked.
// A bundle holds more than one CA during a rotation.
type Trust struct {
	OperatorCAs []*x509.Certificate
	HostCAs     []*x509.Certificate
	Revocations []*x509.RevocationList // At most one for each CA.
}

// WithRevocations returns t with the newest list of each CA, so that an old
// list can't bring a certificate back. It leaves out lists that none of its CAs signed.
func (t Trust) WithRevocations(lists ...*x509.RevocationList) Trust {
	candidates := slices.Concat(t.Revocations, lists)
	t.Revocations = nil
	for _, ca := range slices.Concat(t.OperatorCAs, t.HostCAs) {
		var newest *x509.RevocationList
		for _, list := range candidates {
			if signedBy(list, ca) && (newest == nil || list.Number.Cmp(newest.Number) > 0) {
				newest = list
			}
		}
		if newest != nil && !slices.Contains(t.Revocations, newest) {
			t.Revocations = append(t.Revocations, newest)
		}
	}
	return t
}

// Lacks reports whether one of lists is from a CA of t, and newer than what t has.
func (t Trust) Lacks(lists []*x509.RevocationList) bool {
	return slices.ContainsFunc(lists, func(list *x509.RevocationList) bool {
		superseded := slices.ContainsFunc(t.Revocations, func(have *x509.RevocationList) bool {
			return list.Number != nil && have.Number != nil && bytes.Equal(have.RawIssuer, list.RawIssuer) && have.Number.Cmp(list.Number) >= 0
		})
		return !superseded && t.Signed(list)
	})
}

// Revokes reports whether a list names a serial number, as Peer.Serial writes it.
func (t Trust) Revokes(serial string) bool {
	number, ok := new(big.Int).SetString(serial, 16)
	return ok && slices.ContainsFunc(t.Revocations, func(list *x509.RevocationList) bool {
		return slices.ContainsFunc(list.RevokedCertificateEntries, func(e x509.RevocationListEntry) bool { return e.SerialNumber.Cmp(number) == 0 })
	})
}

// SameFleet reports whether t and other have an operator CA in common.
func (t Trust) SameFleet(other Trust) bool {
	return slices.ContainsFunc(t.OperatorCAs, func(ca *x509.Certificate) bool { return slices.ContainsFunc(other.OperatorCAs, ca.Equal) })
}

// Signed reports whether list is numbered, and signed by one of t's CAs.
func (t Trust) Signed(list *x509.RevocationList) bool {
	return slices.ContainsFunc(slices.Concat(t.OperatorCAs, t.HostCAs), func(ca *x509.Certificate) bool { return signedBy(list, ca) })
}

func signedBy(list *x509.RevocationList, ca *x509.Certificate) bool {
	return list.Number != nil && bytes.Equal(list.RawIssuer, ca.RawSubject) && list.CheckSignatureFrom(ca) == nil
}

// verifier is a Trust made ready for many handshakes.
type verifier struct {
	domain           string
	operators, hosts *x509.CertPool
	revoked          map[certificateKey]bool
}

type certificateKey struct{ issuer, serial string }

func newVerifier(domain string, t Trust) *verifier {
	v := &verifier{domain: domain, operators: pool(t.OperatorCAs), hosts: pool(t.HostCAs), revoked: map[certificateKey]bool{}}
	for _, list := range t.Revocations {
		issuer := string(list.RawIssuer)
		for _, entry := range list.RevokedCertificateEntries {
			v.revoked[certificateKey{issuer, string(entry.SerialNumber.Bytes())}] = true
		}
	}
	return v
}

// pool is never nil, which would stand for the system's CAs.
func pool(certs []*x509.Certificate) *x509.CertPool {
	p := x509.NewCertPool()
	for _, cert := range certs {
		p.AddCert(cert)
	}
	return p
}

// vouch checks all but the dates: the right CA signed the chain, and has not revoked it.
func (v *verifier) vouch(chain []*x509.Certificate, now time.Time) (*Peer, *Refusal) {
	if len(chain) == 0 {
		return nil, refuse(NoCertificate, "get one with `drover init` or `drover issue`", "no certificate was offered")
	}
	leaf := chain[0]
	peer, err := Describe(chain)
	if err != nil {
		return nil, refuse(Untrusted, "", "the certificate of %q is not one that Drover can use: %v", leaf.Subject.CommonName, err)
	}
	roots, kind := v.operators, "operator"
	if peer.Role == RoleAgent {
		roots, kind = v.hosts, "host"
	}
	if now.After(leaf.NotAfter) {
		now = leaf.NotAfter
	} else if now.Before(leaf.NotBefore) {
		now = leaf.NotBefore
	}
	_, err = leaf.Verify(x509.VerifyOptions{
		Roots: roots, Intermediates: pool(chain[1:]), CurrentTime: now,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	const hint = "both ends need certificates from the same `drover init`; check DROVER_HOME"
	if err != nil {
		return nil, refuse(Untrusted, hint, "the certificate of %s is untrusted: its issuer %q is not a trusted %s CA (%v)",
			peer.ID, leaf.Issuer.CommonName, kind, err)
	}
	if peer.Domain != v.domain {
		return nil, refuse(Untrusted, hint, "the certificate of %s is untrusted: it is for the domain %q, not %q", peer.ID, peer.Domain, v.domain)
	}
	return peer, v.checkRevoked(peer)
}

func (v *verifier) checkRevoked(peer *Peer) *Refusal {
	for _, cert := range peer.Chain {
		if v.revoked[certificateKey{string(cert.RawIssuer), string(cert.SerialNumber.Bytes())}] {
			return refuse(Revoked, "it needs a new one from `drover issue`", "the certificate of %s (serial %s) is revoked", peer.ID, peer.Serial())
		}
	}
	return nil
}

// checkDates names the clock too, since a wrong one looks just like a bad certificate.
func checkDates(peer *Peer, now time.Time, whoseClock string) *Refusal {
	clock := fmt.Sprintf("%s clock reads %s", whoseClock, stamp(now))
	if from := peer.Chain[0].NotBefore; now.Before(from) {
		return refuse(NotYetValid, "set the clock that is wrong", "the certificate of %s is not valid until %s; %s", peer.ID, stamp(from), clock)
	}
	if now.After(peer.Expires()) {
		return refuse(Expired, "if the clocks are right, "+peer.renewalAdvice(),
			"the certificate of %s expired on %s; %s", peer.ID, stamp(peer.Expires()), clock)
	}
	return nil
}

// Verify checks a chain against t, as a handshake in that domain would.
func (t Trust) Verify(domain string, chain []*x509.Certificate, now time.Time) (*Peer, error) {
	peer, refusal := newVerifier(domain, t).vouch(chain, now)
	if refusal == nil {
		refusal = checkDates(peer, now, "this machine's")
	}
	if refusal != nil {
		return nil, refusal
	}
	return peer, nil
}
