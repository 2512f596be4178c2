package ca

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/identity"
)

const day = 24 * time.Hour

// DefaultLife is how long a certificate of that role lasts unless told otherwise.
// Those that Drover renews by itself last longest.
func DefaultLife(role identity.Role) time.Duration {
	if role == identity.RoleAgent || role == identity.RoleAdmin {
		return 365 * day
	}
	return 90 * day
}

// Issue signs a certificate in the CA's domain. With a nil key, it makes one and returns it
// in the credentials. All but a job's short-lived certificates are recorded, to be revoked by name.
func (a *Authority) Issue(g identity.Grant, key crypto.PublicKey) (identity.Credentials, error) {
	return a.issue(g, key, "", func() *x509.Certificate {
		if g.Role != identity.RoleAgent {
			return last(a.trust.OperatorCAs)
		}
		return a.hostSigner()
	})
}

// Reissue gives a controller a new key and a certificate like its present one. It keeps
// to the same CA, for in a rotation some hosts may not have heard of the new one.
func (a *Authority) Reissue(holder *identity.Peer) (identity.Credentials, error) {
	grant := identity.Grant{ID: holder.ID, Limits: holder.Limits, Life: DefaultLife(holder.Role)}
	return a.issue(grant, nil, "", func() *x509.Certificate {
		if i := slices.IndexFunc(a.trust.OperatorCAs, func(ca *x509.Certificate) bool { return issuedBy(holder, ca) }); i >= 0 {
			return a.trust.OperatorCAs[i]
		}
		return last(a.trust.OperatorCAs)
	})
}

// Renew certifies an agent's new key, unless the certificate that it showed has been revoked meanwhile.
// It looks only after recording the new one, so that a revocation at the same moment either finds that or is found.
func (a *Authority) Renew(agent *identity.Peer, key crypto.PublicKey, life time.Duration) (identity.Credentials, error) {
	issued, err := a.issue(identity.Grant{ID: agent.ID, Life: life}, key, agent.Serial(), a.hostSigner)
	if err == nil && a.Share != nil {
		err = a.Share()
	}
	if err == nil {
		err = a.awaitEdits()
	}
	if err != nil || !a.Trust().Revokes(agent.Serial()) {
		return issued, err
	}
	serial := issued.Chain[0].SerialNumber.Text(16)
	_, err = a.Revoke(func(r Record) bool { return r.Serial == serial })
	return identity.Credentials{}, errors.Join(fmt.Errorf("the certificate of %s is revoked, and so is not renewed", agent.ID), err)
}

// Outdated reports whether an agent's certificate comes from a CA that no longer signs.
func (a *Authority) Outdated(agent *identity.Peer) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !issuedBy(agent, a.hostSigner())
}

func issuedBy(holder *identity.Peer, ca *x509.Certificate) bool {
	return bytes.Equal(holder.Chain[0].RawIssuer, ca.RawSubject)
}

func (a *Authority) hostSigner() *x509.Certificate {
	if a.state.NewHostCASigns {
		return last(a.trust.HostCAs)
	}
	return a.trust.HostCAs[0]
}

func last(cas []*x509.Certificate) *x509.Certificate { return cas[len(cas)-1] }

func (a *Authority) issue(g identity.Grant, key crypto.PublicKey, renews string, signer func() *x509.Certificate) (identity.Credentials, error) {
	g.Domain = a.Domain()
	var c identity.Credentials
	err := g.Validate()
	if err == nil && key == nil {
		if c.Key, err = identity.NewKey(); err == nil {
			key = c.Key.Public()
		}
	}
	if err != nil {
		return c, err
	}
	issuer, err := a.openIssuer(signer)
	if err != nil {
		return c, err
	}
	cert, err := issuer.Issue(g, key, a.Now())
	if err != nil {
		return c, err
	}
	c.Chain, c.Trust = []*x509.Certificate{cert}, a.Trust()
	if g.Role == identity.RoleJob {
		return c, nil
	}
	return c, a.record(renews, cert)
}

func (a *Authority) openIssuer(choose func() *x509.Certificate) (*identity.Issuer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.openKeys(); err != nil {
		return nil, err
	}
	return a.issuer(choose())
}

// issuedFile has a line for each certificate ever issued.
const issuedFile = "issued.jsonl"

// Record is one issued certificate.
type Record struct {
	Role    identity.Role `json:"role"`
	Name    string        `json:"name"`
	Serial  string        `json:"serial"` // Hexadecimal.
	Issuer  string        `json:"issuer"`
	Expires time.Time     `json:"expires"`
	Hosts   []string      `json:"hosts,omitempty"`
	Users   []string      `json:"users,omitempty"`
	Renews  string        `json:"renews,omitempty"`  // The serial of the certificate that was shown to get this one.
	Revoked bool          `json:"revoked,omitempty"` // Never stored: Issued takes it from the revocation lists.
}

// Holder gives ROLE/NAME.
func (r Record) Holder() string { return identity.ID{Role: r.Role, Name: r.Name}.String() }

func recordLines(renews string, certs ...*x509.Certificate) ([]byte, error) {
	var lines bytes.Buffer
	for _, cert := range certs {
		holder, err := identity.Describe([]*x509.Certificate{cert})
		if err == nil {
			err = json.NewEncoder(&lines).Encode(Record{
				Role: holder.Role, Name: holder.Name, Serial: holder.Serial(), Issuer: cert.Issuer.CommonName,
				Expires: holder.Expires(), Hosts: holder.Limits.Hosts, Users: holder.Limits.Users, Renews: renews,
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return lines.Bytes(), nil
}

func (a *Authority) record(renews string, cert *x509.Certificate) error {
	line, err := recordLines(renews, cert)
	if err != nil {
		return err
	}
	return a.appendRecords(line)
}

func (a *Authority) appendRecords(lines []byte) error {
	f, err := os.OpenFile(a.path(issuedFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("record the certificate: %w", err)
	}
	_, err = f.Write(append([]byte("\n"), lines...)) // The blank line ends any that a crash cut short.
	return errors.Join(err, f.Sync(), f.Close())
}

// Issued lists the certificates of the CAs that are still trusted, the oldest first.
func (a *Authority) Issued() ([]Record, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.issued()
}

func (a *Authority) issued() ([]Record, error) {
	text, err := os.ReadFile(a.path(issuedFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	revoked := map[string]bool{}
	for _, list := range a.trust.Revocations {
		for _, entry := range list.RevokedCertificateEntries {
			revoked[entry.SerialNumber.Text(16)] = true
		}
	}
	trusted := map[string]bool{}
	for _, ca := range slices.Concat(a.trust.OperatorCAs, a.trust.HostCAs) {
		trusted[ca.Subject.CommonName] = true
	}
	var records []Record
	for line := range bytes.Lines(text) {
		var r Record
		// A line that was cut short is of a certificate that was never handed out.
		if json.Unmarshal(line, &r) == nil && trusted[r.Issuer] {
			r.Revoked = revoked[r.Serial]
			records = append(records, r)
		}
	}
	return records, nil
}
