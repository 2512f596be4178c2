package registry

import (
	"context"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/internal/identity"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// callsAtOnce caps the handshakes of a round, and leaves room for hosts that don't answer.
const callsAtOnce = 64

// greetingTime is how long an agent has to start after its host has joined, before it is left to the patrols.
const greetingTime = 2 * time.Minute

// Patrol calls on every host once. It tells each of revocations and new CAs, renews those that are due,
// and records how it found them.
func (r *Registry) Patrol(ctx context.Context) error {
	kept := r.KeepRevocations() // Another replica may have made some.
	hosts, err := r.Hosts(ctx)
	if err != nil {
		return err
	}
	return errors.Join(kept, r.callOnAll(ctx, hosts, job.HomeHosts(hosts)))
}

// Check calls on one host now. It gives store.ErrNotFound for a name that no host has.
func (r *Registry) Check(ctx context.Context, name string) error {
	hosts, err := r.Hosts(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(hosts, func(h *controllerv1.Host) bool { return h.GetName() == name })
	if at < 0 {
		return store.ErrNotFound
	}
	return r.callOnAll(ctx, hosts[at:at+1], job.HomeHosts(hosts))
}

// Doubt has CheckDoubted call on a host that a job could not reach. A job's word alone marks no host.
func (r *Registry) Doubt(name string) { r.doubted.Store(name, nil) }

// CheckDoubted calls on the hosts that are in doubt, and not known to be unreachable.
func (r *Registry) CheckDoubted(ctx context.Context) error {
	doubted := map[any]bool{}
	for name := range r.doubted.Range {
		doubted[name] = true
		r.doubted.Delete(name)
	}
	if len(doubted) == 0 {
		return nil
	}
	hosts, err := r.Hosts(ctx)
	if err != nil {
		return err
	}
	known := job.HomeHosts(hosts)
	hosts = slices.DeleteFunc(hosts, func(h *controllerv1.Host) bool { return !doubted[h.GetName()] || h.GetProblem() != "" })
	return r.callOnAll(ctx, hosts, known)
}

// Expect has Greet call on a host that has just joined, or dialled in.
func (r *Registry) Expect(name string) { r.newcomers.Store(name, time.Now()) }

// Greet calls on the hosts that have just joined, until their agents have started, so that they need not wait for a patrol.
func (r *Registry) Greet(ctx context.Context) error {
	defer r.tellReplaced(ctx)
	joined := map[string]time.Time{}
	r.newcomers.Range(func(name, at any) bool { joined[name.(string)] = at.(time.Time); return true })
	if len(joined) == 0 {
		return nil
	}
	hosts, err := r.Hosts(ctx)
	if err != nil {
		return err
	}
	known := job.HomeHosts(hosts)
	hosts = slices.DeleteFunc(hosts, func(h *controllerv1.Host) bool {
		at := joined[h.GetName()]
		return time.Since(at) > greetingTime || h.GetLastSeen().AsTime().After(at)
	})
	for _, host := range hosts {
		delete(joined, host.GetName())
	}
	for name, at := range joined {
		r.newcomers.CompareAndDelete(name, at)
	}
	return r.callOnAll(ctx, hosts, known)
}

// dialer reaches hosts as an admin that knows of those revocations.
func (r *Registry) dialer(known []home.Host, revocations []*x509.RevocationList) (dial.Dialer, error) {
	admin := identity.Grant{ID: identity.ID{Role: identity.RoleAdmin, Name: identity.ServerName}, Life: time.Hour}
	return r.dialerAs(admin, known, revocations)
}

func (r *Registry) dialerAs(grant identity.Grant, known []home.Host, revocations []*x509.RevocationList) (dial.Dialer, error) {
	minted, err := r.CA.Mint(grant)
	if err != nil {
		return nil, err
	}
	minted.Revocations = revocations
	self, err := identity.NewStore(minted)
	if err != nil {
		return nil, err
	}
	agents := dial.NewNetwork(home.InMemory(known, false, self))
	agents.OwnServer = r.Tunnels
	return dial.Dialer{remote.Agent: agents}, nil
}

func (r *Registry) callOnAll(ctx context.Context, hosts []*controllerv1.Host, known []home.Host) error {
	if len(hosts) == 0 {
		return nil
	}
	dialer, err := r.dialer(known, r.CA.Trust().Revocations)
	if err != nil {
		return err
	}
	defer dialer.Close()
	sightings := make([]store.Sighting, len(hosts))
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for i, host := range hosts {
		calls.Go(func() error {
			sightings[i].Name = host.GetName()
			if err := r.callOn(ctx, dialer, host, &sightings[i]); err != nil {
				sightings[i].Problem = err.Error()
				sightings[i].Failed = time.Now()
				if host.GetProblem() == "" && ctx.Err() == nil {
					r.Log.Warn("a host did not answer", zap.String("host", host.GetName()), zap.Error(err))
				}
			}
			return nil
		})
	}
	_ = calls.Wait()
	return r.Store.NoteHosts(ctx, sightings)
}

func (r *Registry) callOn(ctx context.Context, dialer dial.Dialer, host *controllerv1.Host, seen *store.Sighting) error {
	agent, err := steward.Dial(ctx, dialer, remote.Target{Name: host.GetName()})
	if err != nil {
		return err
	}
	defer agent.Close()
	// The folder may lag behind a revocation or a rotation that was made on another replica, or a moment ago.
	if err := agent.CatchUp(ctx, r.CA); err != nil {
		return err
	}
	if agent.Due(r.CA) {
		if err := agent.Renew(ctx, r.CA, r.Life); err != nil {
			return err
		}
		r.Log.Info("certificate renewed", zap.String("host", host.GetName()), zap.Time("expires", agent.Peer.Expires()))
	}
	seen.Version, seen.Expires = agent.Status.Version, agent.Peer.Expires()
	seen.Troubles = agent.Status.Troubles
	return nil
}
