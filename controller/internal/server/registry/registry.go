// Package registry keeps a server's hosts: it enrols them, calls on them and renews their certificates.
package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/pin"
	"github.com/drover-project/drover/internal/tunnel"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// ErrLocation says that a host can't be reached as its token or its agent says.
var ErrLocation = errors.New("the host could not be reached that way")

// Registry is safe for concurrent use.
type Registry struct {
	Store   *store.Store
	CA      *ca.Authority
	HomeDir string
	// Life is how long the certificates that it issues to hosts last.
	Life time.Duration
	Log  *zap.Logger
	// Share brings the home and the other replicas' homes up to date with each other.
	Share func(context.Context) error
	// Tunnels reaches the agents that dial out.
	Tunnels tunnel.Opener

	newcomers sync.Map // When each host joined or dialled in, by name, until it has answered.
	doubted   sync.Map // The names of the hosts that a job could not reach, until they have been called on.
	replaced  sync.Map // A replacement by name, until the old machine has been called on.
}

// Hosts lists, by name, the hosts that have joined and those that the server's folder knows.
func (r *Registry) Hosts(ctx context.Context) ([]*controllerv1.Host, error) {
	stored, err := r.Store.Hosts(ctx)
	if err != nil {
		return nil, err
	}
	known, err := r.homeWith(ctx, stored)
	if err != nil {
		return nil, err
	}
	byName := map[string]*controllerv1.Host{}
	for _, h := range known.Hosts() {
		byName[h.Name] = job.APIHost(h)
	}
	for _, h := range stored {
		if fromHome := byName[h.GetName()]; fromHome != nil {
			h.Address = fromHome.GetAddress()
			h.Port = fromHome.GetPort()
			h.Via = fromHome.GetVia()
			h.DialsOutTo = fromHome.GetDialsOutTo()
		} else if !h.Joined {
			continue
		}
		byName[h.GetName()] = h.Host
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *controllerv1.Host) int { return cmp.Compare(a.GetName(), b.GetName()) }), nil
}

// homeWith opens the home, which says how each host is reached. It first catches up
// with the other replicas if a host has joined that it has not heard of.
func (r *Registry) homeWith(ctx context.Context, stored []store.Host) (*home.Home, error) {
	known, err := home.Open(r.HomeDir)
	if err != nil {
		return nil, err
	}
	behind := slices.ContainsFunc(stored, func(h store.Host) bool {
		_, heard := known.Host(h.GetName())
		return h.Joined && !heard
	})
	if !behind || r.Share(ctx) != nil { // Sharing is also a chore, which reports its failures.
		return known, nil
	}
	return home.Open(r.HomeDir)
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// NewToken makes a token with which one host can join as t says.
func (r *Registry) NewToken(ctx context.Context, t store.Token, life time.Duration) (string, error) {
	hosts, err := r.Hosts(ctx)
	if err != nil {
		return "", err
	}
	enrolled := func(name string) bool {
		return slices.ContainsFunc(hosts, func(h *controllerv1.Host) bool { return h.GetName() == name })
	}
	if !t.Replaces && enrolled(t.Name) {
		return "", store.ErrNameTaken
	}
	if t.Via != "" && !enrolled(t.Via) {
		return "", fmt.Errorf("%w: its relay %s is not enrolled; enrol that first", ErrLocation, t.Via)
	}
	token := pin.NewToken(r.CA.Trust().OperatorCAs[0])
	t.Hash = digest([]byte(token))
	return token, r.Store.CreateToken(ctx, t, life)
}

// Join spends a token on a certificate for key, and returns it with the CAs, in PEM.
// The host is where it claims to be, but for what the token says.
func (r *Registry) Join(ctx context.Context, token string, key any, claimed home.Host) ([]byte, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	if err == nil {
		err = r.Share(ctx) // The name may have been given out on another replica.
	}
	if err != nil {
		return nil, err
	}
	known, err := home.Open(r.HomeDir)
	if err != nil {
		return nil, err
	}
	var joined home.Host
	var replacement replacement
	bundle, err := r.Store.SpendToken(ctx, digest([]byte(token)), digest(der), func(t store.Token) (e store.Enrolment, err error) {
		if _, taken := known.Host(t.Name); taken && !t.Replaces {
			return e, store.ErrNameTaken
		}
		claimed.Name = t.Name
		joined, err = claimed.At(home.Location{Address: t.Address, Via: &t.Via})
		if err != nil {
			return e, fmt.Errorf("%w: %w", ErrLocation, err)
		}
		if t.Replaces {
			replacement, err = r.replace(known, t.Name)
			if err != nil {
				return e, err
			}
		}
		return r.enrol(joined, key)
	})
	if err != nil || joined.Name == "" {
		return bundle, err
	}
	r.Expect(joined.Name)
	r.Log.Info("host joined", zap.String("host", joined.Name), zap.String("address", joined.Address))
	if err := known.Remember(joined); err != nil { // So that `drover hosts` and `drover revoke` reach it too.
		return nil, err
	}
	if replacement.known != nil {
		r.replaced.Store(joined.Name, replacement)
	}
	return bundle, r.Share(ctx)
}

func (r *Registry) enrol(host home.Host, key any) (store.Enrolment, error) {
	issued, err := r.CA.Issue(identity.Grant{ID: identity.ID{Role: identity.RoleAgent, Name: host.Name}, Life: r.Life}, key)
	if err != nil {
		return store.Enrolment{}, err
	}
	bundle, err := issued.Bundle()
	return store.Enrolment{Bundle: bundle, Address: host.Address, Port: host.Port, Expires: issued.Chain[0].NotAfter}, err
}

// ForgetRevoked drops the hosts that have certificates, all of them revoked.
func (r *Registry) ForgetRevoked(ctx context.Context) error {
	records, err := r.CA.Issued()
	if err != nil {
		return err
	}
	valid, last := map[string]bool{}, map[string]time.Time{}
	for _, c := range records {
		if c.Role == identity.RoleAgent {
			valid[c.Name] = valid[c.Name] || !c.Revoked
			if c.Expires.After(last[c.Name]) {
				last[c.Name] = c.Expires
			}
		}
	}
	for name, ok := range valid {
		if !ok {
			if err := r.Store.ForgetHost(ctx, name, last[name]); err != nil {
				return err
			}
		}
	}
	return nil
}
