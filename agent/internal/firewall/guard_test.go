package firewall

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// fakeRules is a firewall whose rules are one number.
type fakeRules struct{ running, saves atomic.Uint64 }

type fakeSaved struct {
	into  *fakeRules
	rules uint64
}

func (f *fakeRules) Mark() (uint64, error) { return f.running.Load(), nil }
func (f *fakeRules) RuleFor(Way) string    { return "open it" }

func (f *fakeRules) Save() (Saved, error) {
	f.saves.Add(1)
	return fakeSaved{f, f.running.Load()}, nil
}

func (s fakeSaved) Restore(Way) (string, error) {
	s.into.running.Store(s.rules)
	return "", nil
}

type trial struct {
	*Guard
	t     *testing.T
	rules fakeRules
}

func try(t *testing.T, name string, test func(*trial)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			g := &trial{t: t}
			g.Guard = &Guard{Rules: &g.rules, Report: func(*agentv1.Undone, error) {}}
			test(g)
		})
	})
}

// task runs a task that leaves those rules.
func (g *trial) task(newRun bool, rules uint64) *agentv1.FirewallChanges {
	defer g.Attach()()
	end := g.Begin(newRun)
	g.rules.running.Store(rules)
	return end()
}

func (g *trial) settle(changes *agentv1.FirewallChanges, reached bool) *agentv1.SettleResponse {
	response, _ := g.Settle(g.t.Context(), &agentv1.SettleRequest{Changes: changes, Reached: reached})
	return response
}

func (g *trial) endsWith(rules uint64) {
	g.t.Helper()
	time.Sleep(10 * Grace)
	if got := g.rules.running.Load(); got != rules {
		g.t.Errorf("the rules are %d, and should be %d", got, rules)
	}
}

func TestGuard(t *testing.T) {
	try(t, "tasks that change nothing share one copy", func(g *trial) {
		for i := range 10 {
			if changes := g.task(i%2 == 0, 0); changes != nil || g.rules.saves.Load() != 1 {
				g.t.Errorf("got %v after %d copies", changes, g.rules.saves.Load())
			}
		}
	})
	try(t, "the last proven rules come back", func(g *trial) {
		g.settle(g.task(true, 1), true)
		changes := g.task(false, 2)
		g.task(false, 3)
		g.endsWith(1)
		if g.settle(changes, true).GetUndone() == nil {
			g.t.Error("a controller that comes back is not told")
		}
	})
	try(t, "a controller in touch has time", func(g *trial) {
		g.task(true, 1)
		detach := g.Attach()
		g.endsWith(1)
		detach()
		g.endsWith(0)
	})
	try(t, "a proof covers no later change", func(g *trial) {
		earlier := g.task(true, 1)
		g.task(false, 2)
		g.settle(earlier, true)
		g.endsWith(0)
	})
	try(t, "changes between runs stay", func(g *trial) {
		g.task(true, 0)
		g.rules.running.Store(7)
		g.endsWith(7)
		g.settle(g.task(true, 8), false)
		g.endsWith(7)
	})
	try(t, "a task that hangs on its change", func(g *trial) {
		end := g.Begin(true)
		g.rules.running.Store(1)
		g.endsWith(0)
		g.rules.running.Store(2)
		if g.settle(end(), true).GetUndone() == nil {
			g.t.Error("the task's controller is not told")
		}
		g.endsWith(0)
	})
	try(t, "another life's changes undo nothing", func(g *trial) {
		changes := g.task(true, 1)
		if response := g.settle(&agentv1.FirewallChanges{First: 1, Last: 1}, false); response.GetKnown() {
			g.t.Error(response)
		}
		g.settle(changes, true)
		g.endsWith(1)
	})
	try(t, "an agent that dials out proves its rules alone", func(g *trial) {
		g.Way = Way{Out: true, Probe: func(context.Context) error {
			if g.rules.running.Load() == 2 {
				return errors.New("shut")
			}
			return nil
		}}
		g.task(true, 1)
		g.endsWith(1)
		if response := g.settle(g.task(false, 2), true); string(response.GetBlocked()) != "shut" {
			g.t.Error(response)
		}
		g.endsWith(1)
	})
}
