package registry

import (
	"context"
	"crypto/x509"
	"errors"
	"slices"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/internal/identity"
)

// replacement is how things stood before a new machine took a host's name.
type replacement struct {
	known       []home.Host
	revocations []*x509.RevocationList
}

// replace revokes the certificates of the host whose name a new machine takes.
func (r *Registry) replace(known *home.Home, name string) (replacement, error) {
	before := replacement{known: slices.Clone(known.Hosts()), revocations: r.CA.Trust().Revocations}
	_, err := r.CA.Revoke(func(c ca.Record) bool { return c.Role == identity.RoleAgent && c.Name == name })
	if err != nil {
		return before, err
	}
	if err := r.KeepRevocations(); err != nil {
		r.Log.Error("direct runs from this home still accept the replaced host; run `drover revoke`", zap.Error(err))
	}
	return before, nil
}

// KeepRevocations gives the CAs' revocations to the credentials in the server's home, which direct runs from there use.
func (r *Registry) KeepRevocations() error {
	known, err := home.Open(r.HomeDir)
	if err != nil {
		return err
	}
	self, err := known.Identity()
	if errors.Is(err, identity.ErrNoCredentials) {
		return nil
	} else if err != nil {
		return err
	}
	return self.AddRevocations(r.CA.Trust().Revocations)
}

// tellReplaced gives each machine that was replaced its own revocation, if it still answers.
// It then runs no tasks, even for a controller that has not heard.
func (r *Registry) tellReplaced(ctx context.Context) {
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for name, before := range r.replaced.Range {
		r.replaced.Delete(name)
		calls.Go(func() error { return r.tell(ctx, name.(string), before.(replacement)) })
	}
	_ = calls.Wait() // Most are gone, which is why they were replaced.
}

func (r *Registry) tell(ctx context.Context, name string, before replacement) error {
	dialer, err := r.dialer(before.known, before.revocations)
	if err != nil {
		return err
	}
	defer dialer.Close()
	agent, err := steward.Dial(ctx, dialer, remote.Target{Name: name})
	if err != nil {
		return err
	}
	defer agent.Close()
	return agent.AddRevocations(ctx, r.CA.Trust().Revocations)
}
