// Package firewall keeps a run from shutting its controller out. It notices when the host's rules
// change during a run, and puts the earlier ones back unless a new connection is shown to get through.
package firewall

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

const (
	// Grace is how long unproven rules stay once no controller is in touch.
	Grace = 15 * time.Second
	// lookEvery is how often the rules are looked at while a task runs, since it may hang on its own change.
	lookEvery    = time.Second
	probeTimeout = 10 * time.Second
)

// Rules is a host's running firewall.
type Rules interface {
	// Mark is cheap, and differs once the rules have changed.
	Mark() (uint64, error)
	Save() (Saved, error)
	// RuleFor words a rule that opens the way, for the tool that is in use.
	RuleFor(way Way) string
}

// Saved is the rules of an earlier time.
type Saved interface {
	// Restore makes them the running ones, or failing that opens the way. Its note tells of anything else that this took.
	Restore(way Way) (note string, err error)
}

// Way is how the agent is reached.
type Way struct {
	Port uint16
	// Out says that the agent dials Port, and Probe then makes one more connection to it.
	Out   bool
	Probe func(context.Context) error
}

// Guard watches the rules while tasks run. Set its fields before first use. A nil Guard does nothing.
type Guard struct {
	agentv1.UnimplementedFirewallServiceServer
	Rules Rules
	Way   Way
	// Report hears of each time that rules were put back, and of faults.
	Report func(undone *agentv1.Undone, err error)

	mu   sync.Mutex
	good Saved  // The last rules that are known to let a controller in.
	mark uint64 // Of the rules as last seen.
	// change numbers the changes seen. It starts at random, so that another life's numbers mean nothing here.
	first, change uint64
	unproven      chan struct{} // Nil unless a change awaits proof. Closed when that is over.
	runBegan      time.Time
	undone        *agentv1.Undone // The last time that rules were put back, with all changes up to undoneTo.
	undoneTo      uint64

	tasks, holders int
	aloneSince     time.Time
	ticking        bool
}

// Begin is called before a task, and the function that it returns after it. That gives the
// changes for the controller to prove, or nil. newRun says that the task's connection is new.
func (g *Guard) Begin(newRun bool) (end func() *agentv1.FirewallChanges) {
	if g == nil {
		return func() *agentv1.FirewallChanges { return nil }
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.first == 0 {
		g.first = 1 + rand.Uint64N(1<<62)
		g.change = g.first
	}
	before := g.change
	if g.good == nil || newRun && g.tasks == 0 && g.unproven == nil {
		g.runBegan = time.Now()
		g.accept()
	}
	g.tasks++
	if !g.ticking {
		g.ticking = true
		time.AfterFunc(lookEvery, g.tick)
	}
	return func() *agentv1.FirewallChanges {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.tasks--
		g.look()
		if g.unproven == nil && g.change == before {
			return nil
		}
		return &agentv1.FirewallChanges{First: min(before+1, g.change), Last: g.change}
	}
}

// Attach says that a controller is in touch, until the function that it returns is called.
func (g *Guard) Attach() (detach func()) {
	if g == nil {
		return func() {}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.holders++
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.holders--
		g.aloneSince = time.Now()
	}
}

// Await returns once no change awaits proof, or ctx has ended.
func (g *Guard) Await(ctx context.Context) {
	if g == nil {
		return
	}
	g.mu.Lock()
	unproven := g.unproven
	g.mu.Unlock()
	if unproven != nil {
		select {
		case <-unproven:
		case <-ctx.Done():
		}
	}
}

// accept takes the running rules for good ones.
func (g *Guard) accept() {
	mark, err := g.Rules.Mark()
	if err == nil && (g.good == nil || mark != g.mark || g.unproven != nil) {
		g.mark = mark
		g.good, err = g.Rules.Save()
	}
	if err != nil {
		g.Report(nil, err)
	}
	if g.unproven != nil {
		close(g.unproven)
		g.unproven = nil
	}
}

func (g *Guard) look() {
	mark, err := g.Rules.Mark()
	if err == nil && mark == g.mark || g.good == nil {
		return
	}
	g.mark = mark
	g.change++
	if g.unproven == nil {
		g.unproven = make(chan struct{})
	}
}

func (g *Guard) tick() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tasks > 0 {
		g.look()
	}
	if g.isAbandoned() {
		g.decideAlone()
	}
	g.ticking = g.tasks > 0 || g.unproven != nil
	if g.ticking {
		time.AfterFunc(lookEvery, g.tick)
	}
}

func (g *Guard) isAbandoned() bool {
	return g.unproven != nil && g.holders == 0 && time.Since(g.aloneSince) >= Grace
}

// decideAlone puts the rules back, unless the agent dials out and can prove them by itself.
func (g *Guard) decideAlone() {
	if !g.Way.Out {
		g.undo()
		return
	}
	change := g.change
	g.mu.Unlock()
	err := g.probe(context.Background())
	g.mu.Lock()
	switch {
	case !g.isAbandoned() || change != g.change:
	case err == nil:
		g.accept()
	default:
		g.undo()
	}
}

// probe leaves time to say how it went before ctx ends.
func (g *Guard) probe(ctx context.Context) error {
	timeout := probeTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = time.Until(deadline) * 3 / 4
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return g.Way.Probe(ctx)
}

func (g *Guard) undo() {
	g.undone = &agentv1.Undone{Rule: []byte(g.Rules.RuleFor(g.Way)), SavedFiles: savedSince(g.runBegan)}
	g.undoneTo = g.change
	note, err := g.good.Restore(g.Way)
	g.undone.Note = []byte(note)
	if err != nil {
		g.undone.Problem = []byte(err.Error())
	}
	g.accept()
	g.Report(g.undone, err)
}

// bootFiles is where the usual tools keep the rules that they load at boot.
var bootFiles = []string{
	"/etc/nftables.conf", "/etc/nftables*/*", "/etc/sysconfig/nftables.conf", "/etc/sysconfig/ip*tables", "/etc/iptables/*",
	"/etc/ufw/ufw.conf", "/etc/ufw/*.rules", "/etc/firewalld/*.conf", "/etc/firewalld/*/*.xml", "/etc/ferm/ferm.conf",
}

func savedSince(began time.Time) (files [][]byte) {
	const coarseClock = 20 * time.Millisecond // A file's time may lag by a tick of the kernel.
	for _, pattern := range bootFiles {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.ModTime().After(began.Add(-coarseClock)) {
				files = append(files, []byte(path))
			}
		}
	}
	return files
}
