// Package trust is what an admin does to a fleet's identities and agents: issuing, renewing, revoking,
// rotating the CAs and upgrading. Its parts are ca, home, and steward, which speaks to one agent.
package trust

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/identity"
)

// visitAtOnce keeps within a low descriptor limit.
const visitAtOnce = 128

// Reporter hears what a round does, one call at a time.
type Reporter interface {
	// Did tells of a step that is done.
	Did(text string)
	// Missed tells of a host that could not be changed.
	Missed(host string, why *remote.Error)
	Warn(err error)
}

// Round is a visit to some hosts. Always Close it.
type Round struct {
	Targets []remote.Target

	home    *home.Home
	self    *identity.Store
	dialer  dial.Dialer
	timeout time.Duration

	reporting sync.Mutex
	reporter  Reporter
}

// NewRound makes a round with no targets yet, under the home's credentials.
func NewRound(h *home.Home, timeout time.Duration, reporter Reporter) (*Round, error) {
	self, err := h.Identity()
	if err != nil {
		return nil, err
	}
	dialer := dial.Dialer{remote.Agent: dial.NewNetwork(h)}
	return &Round{home: h, self: self, dialer: dialer, timeout: timeout, reporter: reporter}, nil
}

// Close ends the round's connections.
func (r *Round) Close() { r.dialer.Close() }

// Self says who makes the round.
func (r *Round) Self() *identity.Peer { return r.self.Self() }

func (r *Round) did(format string, args ...any) {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	r.reporter.Did(fmt.Sprintf(format, args...))
}

// agentNames is the set of agents that may answer the round.
func (r *Round) agentNames() map[string]bool {
	names := map[string]bool{}
	for _, target := range r.Targets {
		at, _ := r.home.Resolve(target)
		for _, name := range at.Names {
			names[name] = true
		}
	}
	return names
}

// AddKnownHosts adds the home's hosts that no target leads to.
func (r *Round) AddKnownHosts() {
	covered := r.agentNames()
	for _, host := range r.home.Hosts() {
		if !covered[host.Name] {
			r.Targets = append(r.Targets, remote.Target{Name: host.Name})
		}
	}
}

// DropAliases keeps one of the inventory's names for each agent, which must not be changed twice at once.
func (r *Round) DropAliases() {
	seen := map[string]bool{}
	r.Targets = slices.DeleteFunc(r.Targets, func(t remote.Target) bool {
		at, err := r.home.Resolve(t)
		if err != nil {
			return false
		}
		key := at.Place() + " " + at.Names[len(at.Names)-1]
		again := seen[key]
		seen[key] = true
		return again
	})
}

// NeedAdmin says why the round may change no agent, or returns nil.
func (r *Round) NeedAdmin() error {
	if self := r.Self(); self.Role != identity.RoleAdmin {
		return fmt.Errorf("this needs an admin's certificate, and you are %s", self.ID)
	}
	return nil
}

func (r *Round) dial(ctx context.Context, target remote.Target) (*steward.Agent, error) {
	target.ConnectTimeout = r.timeout
	return steward.Dial(ctx, r.dialer, target)
}

// connect calls work for each of targets that answers, and gives each one's error.
func (r *Round) connect(ctx context.Context, targets []remote.Target, work func(int, *steward.Agent) error) []error {
	errs := make([]error, len(targets))
	var group errgroup.Group
	group.SetLimit(visitAtOnce)
	for i, target := range targets {
		group.Go(func() error {
			agent, err := r.dial(ctx, target)
			if err == nil {
				defer agent.Close()
				err = work(i, agent)
			}
			errs[i] = err
			return nil
		})
	}
	_ = group.Wait()
	return errs
}

// change is work on one agent. It says what it did, if that is worth a line.
type change func(remote.Target, *steward.Agent) (did string, err error)

// visit reports on each host what work did, or why it could not, and adds those to missed.
func (r *Round) visit(ctx context.Context, targets []remote.Target, missed *Missed, work change) {
	errs := r.connect(ctx, targets, func(i int, agent *steward.Agent) error {
		did, err := work(targets[i], agent)
		if err == nil && did != "" {
			r.did("%s: %s", targets[i].Name, did)
		}
		return err
	})
	for i, err := range errs {
		if err == nil {
			continue
		}
		host, why := targets[i].Name, remote.AsError(err)
		if why.Class == remote.Failed {
			missed.Failed = append(missed.Failed, host)
		} else {
			missed.Unreachable = append(missed.Unreachable, host)
		}
		r.reporter.Missed(host, why)
	}
}

// Missed is the hosts that a round could not change.
type Missed struct{ Failed, Unreachable []string }

func (m *Missed) Error() string { return strings.Join(slices.Concat(m.Failed, m.Unreachable), ", ") }

// err names the hosts after what. It is nil if none was missed.
func (m *Missed) err(what, hint string) error {
	if len(m.Failed)+len(m.Unreachable) == 0 {
		return nil
	}
	return &diag.Error{Err: fmt.Errorf("%s: %w", what, m), Hint: hint}
}

// Day writes a date as certificates' dates are shown.
func Day(t time.Time) string { return t.UTC().Format(time.DateOnly) }
