package identity

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// Store holds one end's credentials, which can change under live listeners and connections.
type Store struct {
	// Now is the clock that certificates are checked against. Set it before first use, if at all.
	Now func() time.Time

	dir     string // Empty if the credentials are held in memory alone.
	current atomic.Pointer[snapshot]
	updates sync.Mutex

	mu       sync.Mutex
	accepted map[*conn]struct{}
}

// snapshot is one unchanging state of a Store.
type snapshot struct {
	credentials Credentials
	self        *Peer
	certificate tls.Certificate
	*verifier
}

func newSnapshot(c Credentials) (*snapshot, error) {
	if len(c.Chain) == 0 || c.Key == nil || !Owns(c.Key, c.Chain[0]) {
		return nil, errors.New("the certificate does not match the private key")
	}
	self, err := Describe(c.Chain)
	if err != nil {
		return nil, fmt.Errorf("the certificate is not one that Drover can use: %w", err)
	}
	s := &snapshot{credentials: c, self: self, verifier: newVerifier(self.Domain, c.Trust)}
	s.certificate = tls.Certificate{PrivateKey: c.Key, Leaf: c.Chain[0]}
	for _, cert := range c.Chain {
		s.certificate.Certificate = append(s.certificate.Certificate, cert.Raw)
	}
	return s, nil
}

// NewStore holds c in memory.
func NewStore(c Credentials) (*Store, error) {
	first, err := newSnapshot(c)
	if err != nil {
		return nil, err
	}
	s := &Store{Now: time.Now, accepted: map[*conn]struct{}{}}
	s.current.Store(first)
	return s, nil
}

// Open loads a credentials folder, where updates are saved too.
func Open(dir string) (*Store, error) {
	c, err := Load(dir)
	if err != nil {
		return nil, err
	}
	s, err := NewStore(c)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, CertificateFile), err)
	}
	s.dir = dir
	return s, nil
}

// Self says who this end is.
func (s *Store) Self() *Peer { return s.current.Load().self }

// Credentials gives the credentials in force. The caller must not change their slices.
func (s *Store) Credentials() Credentials { return s.current.Load().credentials }

// Update saves and applies a change. Accepted connections that it leaves untrusted are closed.
func (s *Store) Update(change func(*Credentials) error) error {
	s.updates.Lock()
	defer s.updates.Unlock()
	c := s.Credentials()
	if s.dir != "" {
		// What another program has saved since must not be overwritten with what it replaced.
		if saved, err := Load(s.dir); err == nil {
			c = saved
		}
	}
	if err := change(&c); err != nil {
		return err
	}
	next, err := newSnapshot(c)
	if err != nil {
		return err
	}
	if s.dir != "" {
		if err := c.Save(s.dir); err != nil {
			return err
		}
	}
	s.apply(next)
	return nil
}

// AddRevocations saves and applies those of lists that are news.
func (s *Store) AddRevocations(lists []*x509.RevocationList) error {
	if !s.Credentials().Lacks(lists) {
		return nil
	}
	return s.Update(func(c *Credentials) error {
		c.Trust = c.WithRevocations(lists...)
		return nil
	})
}

// Reload applies what another program has written to the folder. After an error, nothing has changed.
func (s *Store) Reload() error {
	s.updates.Lock()
	defer s.updates.Unlock()
	fresh, err := Open(s.dir)
	if err != nil {
		return err
	}
	s.apply(fresh.current.Load())
	return nil
}

func (s *Store) apply(next *snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.Store(next)
	for c := range s.accepted {
		_, refusal := next.vouch(c.peer.Chain, s.Now())
		// An agent's tunnel outlasts the certificate that opened it, and so a rotation too.
		if refusal != nil && (c.peer.Role != RoleAgent || refusal.Reason == Revoked) {
			_ = c.NetConn().Close() // Closing the TLS layer could wait on a peer that does not read.
		}
	}
}

// Distrusts reports whether peer has been revoked, or its CA dropped. Expiry
// doesn't count: it stops new calls, and lets those in flight finish.
func (s *Store) Distrusts(peer *Peer) bool {
	_, refusal := s.current.Load().vouch(peer.Chain, s.Now())
	return refusal != nil
}

// Check refuses a peer that has expired or been revoked since its handshake. It is cheap enough for every call.
func (s *Store) Check(peer *Peer) error {
	if peer == nil {
		return refuse(NoCertificate, "", "no certificate was offered")
	}
	state := s.current.Load()
	if refusal := state.checkRevoked(peer); refusal != nil {
		return refusal
	}
	if refusal := checkDates(peer, s.Now(), state.whose()); refusal != nil {
		return refusal
	}
	return nil
}

// CheckSelf refuses once this end's own certificate has expired or been revoked.
func (s *Store) CheckSelf() error { return s.Check(s.Self()) }

// side names this end in messages that the other end may show.
func (s *snapshot) side() string {
	if s.self.Role == RoleAgent || s.self.Role == RoleServer {
		return string(s.self.Role)
	}
	return "controller"
}

func (s *snapshot) whose() string { return "the " + s.side() + "'s" }
