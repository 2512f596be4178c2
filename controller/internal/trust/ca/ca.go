// Package ca keeps a fleet's two certificate authorities: it issues, revokes and rotates.
package ca

import (
	"crypto"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/sys/safefile"
)

const (
	stateFile     = "ca.json"
	formatVersion = 1
)

// ErrNotFound says that a folder holds no CAs.
var ErrNotFound = errors.New("no CA keys")

// state is one file, so that each step of a rotation is one atomic write.
type state struct {
	Version int    `json:"version"`
	Domain  string `json:"domain"`
	// The CAs and revocation lists are PEM text. A rotation holds two CAs of each kind, the old one first.
	OperatorCAs string `json:"operator_cas"`
	HostCAs     string `json:"host_cas"`
	Revocations string `json:"revocations,omitempty"`
	// Retired has the fingerprints of the operator CAs that rotations have dropped, the oldest first.
	Retired []string `json:"retired,omitempty"`
	// NewHostCASigns is set once a rotation has given all operators time to trust the new host CA.
	NewHostCASigns bool    `json:"new_host_ca_signs,omitempty"`
	Keys           string  `json:"keys,omitempty"`
	SealedKeys     *sealed `json:"sealed_keys,omitempty"`
}

// Authority is a CA folder. It is safe for concurrent use, by several processes too.
type Authority struct {
	// Now is the clock. Set it before first use, if at all.
	Now func() time.Time
	// Share, if set, merges the folder with its other copies.
	Share func() error

	dir        string
	passphrase func() ([]byte, error)

	mu    sync.Mutex
	state state
	trust identity.Trust
	keys  []crypto.Signer // Nil until something is signed.
}

// Create makes new CAs in dir. With a passphrase, their keys are encrypted.
func Create(dir, domain string, passphrase []byte) (*Authority, error) {
	if err := identity.ValidateDomain(domain); err != nil {
		return nil, err
	}
	cas, err := identity.NewCAs(domain, time.Now())
	if err != nil {
		return nil, err
	}
	return create(dir, cas, passphrase, safefile.Write)
}

// CreateThrowAway keeps cas and what they have issued in dir, without waiting for the disk.
func CreateThrowAway(dir string, cas *identity.CAs, issued []*x509.Certificate) error {
	a, err := create(dir, cas, nil, os.WriteFile)
	if err != nil {
		return err
	}
	lines, err := recordLines("", issued...)
	if err != nil {
		return err
	}
	return os.WriteFile(a.path(issuedFile), lines, 0o600)
}

func create(dir string, cas *identity.CAs, passphrase []byte, write identity.WriteFunc) (*Authority, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	unlock, err := safefile.Lock(dir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	a := &Authority{
		Now: time.Now, dir: dir, passphrase: func() ([]byte, error) { return passphrase, nil },
		state: state{Version: formatVersion, Domain: cas.Domain},
		trust: cas.Trust(), keys: []crypto.Signer{cas.Operator.Key, cas.Host.Key},
	}
	if _, err := os.Lstat(a.path(stateFile)); err == nil {
		return nil, fmt.Errorf("%s holds CAs already", dir)
	}
	if err := a.storeKeys(passphrase); err != nil {
		return nil, err
	}
	return a, a.write(write)
}

// Open reads the CAs in dir. It calls passphrase once at most, when it first needs an encrypted key.
func Open(dir string, passphrase func() ([]byte, error)) (*Authority, error) {
	a := &Authority{Now: time.Now, dir: dir, passphrase: sync.OnceValues(passphrase)}
	return a, a.read()
}

// Refresh takes in what other processes have revoked or rotated since Open.
func (a *Authority) Refresh() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.read()
}

// awaitEdits is Refresh, after any change that is under way.
func (a *Authority) awaitEdits() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	unlock, err := safefile.Lock(a.dir)
	if err != nil {
		return err
	}
	defer unlock()
	return a.read()
}

func (a *Authority) path(name string) string { return filepath.Join(a.dir, name) }

func (a *Authority) read() error {
	path := a.path(stateFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w in %s", ErrNotFound, a.dir)
	}
	var s state
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	trust, err := s.parse(path)
	if err != nil {
		return err
	}
	if s.OperatorCAs != a.state.OperatorCAs {
		a.keys = nil // Another process has rotated.
	}
	a.state, a.trust = s, trust
	return nil
}

func (s state) parse(path string) (trust identity.Trust, err error) {
	if s.Version != formatVersion {
		return trust, fmt.Errorf("%s has format version %d, and this drover reads version %d; upgrade drover", path, s.Version, formatVersion)
	}
	var errs [3]error
	trust.OperatorCAs, errs[0] = identity.ParseCertificates([]byte(s.OperatorCAs))
	trust.HostCAs, errs[1] = identity.ParseCertificates([]byte(s.HostCAs))
	trust.Revocations, errs[2] = identity.ParseRevocations([]byte(s.Revocations))
	if err := errors.Join(errs[:]...); err != nil {
		return trust, fmt.Errorf("read %s: %w", path, err)
	}
	if len(trust.OperatorCAs) == 0 || len(trust.HostCAs) == 0 {
		return trust, fmt.Errorf("%s lacks a CA; restore it from a backup", path)
	}
	return trust, nil
}

func (a *Authority) write(write identity.WriteFunc) error {
	a.state.OperatorCAs = string(identity.EncodeCertificates(a.trust.OperatorCAs...))
	a.state.HostCAs = string(identity.EncodeCertificates(a.trust.HostCAs...))
	a.state.Revocations = string(identity.EncodeRevocations(a.trust.Revocations...))
	text, err := json.MarshalIndent(a.state, "", "  ")
	if err != nil {
		return err
	}
	return write(a.path(stateFile), append(text, '\n'), 0o600)
}

// edit applies change to the folder's present state, with the keys open and other writers kept out.
func (a *Authority) edit(change func() error) error {
	if err := a.Unlock(); err != nil { // Nobody should wait on the lock while a person types.
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	unlock, err := safefile.Lock(a.dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := a.read(); err != nil {
		return err
	}
	if err := a.openKeys(); err != nil {
		return err
	}
	if err = change(); err == nil {
		err = a.write(safefile.Write)
	}
	if err != nil {
		a.keys = nil
		return errors.Join(err, a.read())
	}
	return nil
}

// Domain names the fleet.
func (a *Authority) Domain() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.state.Domain
}

// Trust is what every member of the fleet should believe.
func (a *Authority) Trust() identity.Trust {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.trust
}

// issuer pairs a CA with its key, which must be open.
func (a *Authority) issuer(ca *x509.Certificate) (*identity.Issuer, error) {
	i := slices.IndexFunc(a.keys, func(key crypto.Signer) bool { return identity.Owns(key, ca) })
	if i < 0 {
		return nil, fmt.Errorf("%s lacks the key of %q; restore it from a backup", a.path(stateFile), ca.Subject.CommonName)
	}
	return &identity.Issuer{Certificate: ca, Key: a.keys[i]}, nil
}
