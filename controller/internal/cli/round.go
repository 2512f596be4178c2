package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/identity"
)

// round is a visit to some hosts.
type round struct {
	home    *home.Home
	self    *identity.Store
	targets []remote.Target
	timeout time.Duration

	printing sync.Mutex
}

// agentNames is the set of agents that may answer the round.
func (r *round) agentNames() map[string]bool {
	names := map[string]bool{}
	for _, target := range r.targets {
		at, _ := r.home.Resolve(target)
		for _, name := range at.Names {
			names[name] = true
		}
	}
	return names
}

// dropAliases keeps one of the inventory's names for each agent, which must not be changed twice at once.
func (r *round) dropAliases() {
	seen := map[string]bool{}
	r.targets = slices.DeleteFunc(r.targets, func(t remote.Target) bool {
		at, err := r.home.Resolve(t)
		if err != nil {
			return false
		}
		key := at.Address + " " + at.Names[len(at.Names)-1]
		again := seen[key]
		seen[key] = true
		return again
	})
}

func (r *round) needAdmin() error {
	if self := r.self.Self(); self.Role != identity.RoleAdmin {
		return fmt.Errorf("this needs an admin's certificate, and you are %s", self.ID)
	}
	return nil
}

func (r *round) dial(ctx context.Context, target remote.Target) (*steward.Agent, error) {
	target.ConnectTimeout = r.timeout
	return steward.Dial(ctx, r.dialer(), target)
}

func (r *round) dialer() dial.Dialer {
	return dial.Dialer{remote.Agent: dial.NewNetwork(home.InMemory(r.home.Hosts(), r.home.IsLab(), r.self))}
}

// connect calls with for each of targets that answers, and gives each one's error.
func (r *round) connect(ctx context.Context, targets []remote.Target, with func(i int, a *steward.Agent) error) []error {
	errs := make([]error, len(targets))
	var group errgroup.Group
	group.SetLimit(visitAtOnce)
	for i, target := range targets {
		group.Go(func() error {
			a, err := r.dial(ctx, target)
			if err == nil {
				defer a.Close()
				err = with(i, a)
			}
			errs[i] = err
			return nil
		})
	}
	_ = group.Wait()
	return errs
}

// tally is the hosts that a round could not change.
type tally struct{ unreachable, failed []string }

// visit prints a line for each host: what work says that it did, or why it could not.
func (r *round) visit(ctx context.Context, targets []remote.Target, t *tally, work func(remote.Target, *steward.Agent) (string, error)) {
	errs := r.connect(ctx, targets, func(i int, a *steward.Agent) error {
		did, err := work(targets[i], a)
		if err == nil && did != "" {
			r.printing.Lock()
			defer r.printing.Unlock()
			fmt.Println(report.Safe(targets[i].Name + ": " + did))
		}
		return err
	})
	for i, err := range errs {
		if err != nil {
			t.note(targets[i].Name, err)
		}
	}
}

func asRemote(err error) *remote.Error {
	if e, ok := errors.AsType[*remote.Error](err); ok {
		return e
	}
	return &remote.Error{Class: remote.Failed, Err: err}
}

func (t *tally) note(host string, err error) {
	e := asRemote(err)
	what := "failed"
	if e.Class == remote.Failed {
		t.failed = append(t.failed, host)
	} else {
		t.unreachable, what = append(t.unreachable, host), fmt.Sprintf("unreachable (%s)", e.Class)
	}
	report.PrintError(os.Stderr, &diag.Error{Err: fmt.Errorf("%s: %s: %w", host, what, e.Err), Hint: e.Hint})
}

// err names the hosts that were missed, if any, after what.
func (t *tally) err(what, hint string) error {
	missed := slices.Concat(t.failed, t.unreachable)
	if len(missed) == 0 {
		return nil
	}
	code := engine.ExitUnreachable
	if len(t.failed) > 0 {
		code = engine.ExitFailed
	}
	return exitWith(code, &diag.Error{Err: fmt.Errorf("%s: %s", what, strings.Join(missed, ", ")), Hint: hint})
}

// follow makes this controller believe what the authority does. With an admin's
// certificate that is due, it renews that too: once expired, it would reach no host.
func (r *round) follow(authority *ca.Authority) error {
	if err := r.needAdmin(); err != nil {
		return err
	}
	mine := r.self.Credentials().Trust
	if !mine.SameFleet(authority.Trust()) {
		return fmt.Errorf("these CA keys are not the ones that %s trusts; check --ca-dir and %s", r.home.Path(), home.EnvVar)
	}
	if err := authority.Adopt(mine.Revocations); err != nil {
		return err
	}
	if r.self.Self().RenewalDue(time.Now()) {
		return r.renewSelf(authority)
	}
	return r.self.Update(func(c *identity.Credentials) error {
		c.Trust = authority.Trust()
		return nil
	})
}

func (r *round) renewSelf(authority *ca.Authority) error {
	fresh, err := authority.Reissue(r.self.Self())
	if err == nil {
		err = r.become(fresh)
	}
	return err
}

func (r *round) become(fresh identity.Credentials) error {
	err := r.self.Update(func(c *identity.Credentials) error {
		*c = fresh
		return nil
	})
	if self := r.self.Self(); err == nil {
		fmt.Printf("You (%s) have a new key, and a certificate until %s.\n", self.ID, day(self.Expires()))
	}
	return err
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
