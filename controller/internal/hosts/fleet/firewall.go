package fleet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

const (
	// A task that changes the rules waits this long for a new connection, and then lets the play go on,
	// since a later task may open the port. Those that follow, with the port still shut, wait less.
	firstProofTime = 2 * time.Second
	laterProofTime = 300 * time.Millisecond
	proofPause     = 500 * time.Millisecond
)

var errUndone = errors.New("the host's firewall shut the controller out, so the host has put its earlier rules back")

// firewall is what a run knows of one agent's rules.
type firewall struct {
	fleet  *Fleet
	route  dial.Route
	target remote.Target

	mu sync.Mutex
	// lives has the unsettled changes, the latest last. An agent that restarts leaves its old life waiting to hear.
	lives    []*life
	origin   any
	lockouts []remote.Lockout
}

// life is the changes that one life of an agent has told of.
type life struct {
	epoch   []byte
	changes *agentv1.FirewallChanges
	// link is the connection that last told of them. It may be the only way in, so it stays open until letGo.
	link  *dial.Conn
	letGo context.CancelFunc
}

// proveFirewall follows a task that ended with its host's rules changed.
func (r *run) proveFirewall(c *conn, changes *agentv1.FirewallChanges) error {
	if changes == nil {
		return nil
	}
	found, _ := r.fleet.firewalls.LoadOrStore(r.route.Key, &firewall{fleet: r.fleet, route: r.route, target: r.target})
	w := found.(*firewall)
	w.mu.Lock()
	defer w.mu.Unlock()
	patience := laterProofTime
	if len(w.lives) == 0 {
		w.origin = r.call.Origin
		patience = firstProofTime
	}
	if isNews := w.note(c, r.epoch, changes); !isNews {
		return nil
	}
	undone, err := w.prove(patience)
	if err != nil {
		return nil //nolint:nilerr // Settle has the last word.
	}
	if undone == nil {
		w.end()
		return nil
	}
	w.fail(undone, errors.New("even the open connection was cut"), nil)
	return failed("%w", errUndone)
}

// note adds to the unsettled changes, and reports whether any is new.
func (w *firewall) note(c *conn, epoch []byte, changes *agentv1.FirewallChanges) bool {
	at := slices.IndexFunc(w.lives, func(l *life) bool { return bytes.Equal(l.epoch, epoch) })
	if at < 0 {
		w.lives = append(w.lives, &life{epoch: epoch, changes: changes, link: c.link, letGo: w.fleet.hold(c)})
		return true
	}
	l := w.lives[at]
	if l.link != c.link {
		defer l.letGo()
		l.link = c.link
		l.letGo = w.fleet.hold(c)
	}
	known := l.changes.GetLast()
	l.changes.First = min(l.changes.GetFirst(), changes.GetFirst())
	l.changes.Last = max(known, changes.GetLast())
	return changes.GetLast() > known
}

// hold keeps a connection open, and its agent from putting rules back.
func (f *Fleet) hold(c *conn) (letGo context.CancelFunc) {
	ctx, letGo := context.WithCancel(context.Background())
	f.mu.Lock()
	c.users++
	f.mu.Unlock()
	c.freeing.Do(f.freeSlot) // Or hosts that wait for a slot could wait for ever.
	go func() {
		defer f.release(c)
		_, _ = agentv1.NewFirewallServiceClient(c.link).Hold(ctx, &agentv1.HoldRequest{}) // If it fails, the host's timer decides.
		<-ctx.Done()
	}()
	return letGo
}

func (w *firewall) letGo() {
	for _, l := range w.lives {
		l.letGo()
	}
}

func (w *firewall) end() {
	w.letGo()
	w.lives = nil
}

// prove makes a new connection, and tells the agent if that works. The agent may have undone the changes already.
func (w *firewall) prove(patience time.Duration) (*agentv1.Undone, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var response *agentv1.SettleResponse
	link, err := w.route.Dial(ctx, dial.Options{})
	if err == nil {
		defer link.Close()
		response, err = w.lives[len(w.lives)-1].tell(ctx, link, true)
		if err != nil && status.Code(err) != codes.Unimplemented { // As after a step back to an older agent.
			err = w.route.CallFailure(err)
		}
	}
	if errors.Is(err, context.DeadlineExceeded) && remote.AsError(err).Class != remote.Transient {
		err = dial.Transient(err, "", "connecting to %s timed out", w.route.Place)
	}
	if err != nil && remote.AsError(err).Class == remote.Transient {
		return nil, err
	}
	if blocked := response.GetBlocked(); len(blocked) > 0 {
		return nil, fmt.Errorf("the agent can't dial its server: %s", dial.Shorten(string(blocked)))
	}
	untold := w.lives // Even a refusal has come through the firewall.
	if response.GetKnown() {
		untold = untold[:len(untold)-1]
	}
	return cmp.Or(w.tellHeld(untold, true), response.GetUndone()), nil
}

func (l *life) tell(ctx context.Context, link *dial.Conn, reached bool) (*agentv1.SettleResponse, error) {
	return agentv1.NewFirewallServiceClient(link).Settle(ctx, &agentv1.SettleRequest{Changes: l.changes, Reached: reached})
}

// tellHeld uses the connections that were open before. The oldest life comes last, since its rules are the earliest.
func (w *firewall) tellHeld(lives []*life, reached bool) (undone *agentv1.Undone) {
	for _, l := range slices.Backward(lives) {
		ctx, cancel := context.WithTimeout(context.Background(), dial.Timeout(w.target))
		response, _ := l.tell(ctx, l.link, reached) // A life that can't be told has ended, or has its timer.
		cancel()
		undone = cmp.Or(response.GetUndone(), undone)
	}
	return undone
}

// proveWithin tries again and again, since the agent may only be restarting.
func (w *firewall) proveWithin(patience time.Duration) (*agentv1.Undone, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(proofPause) {
		undone, err := w.prove(dial.Timeout(w.target) + time.Second) // Its own timeout words the error better.
		if err == nil || time.Until(deadline) < proofPause {
			return undone, err
		}
	}
}

// settle leaves the host reachable: with its new rules if it can, or else with the earlier ones.
func (w *firewall) settle() {
	if len(w.lives) == 0 {
		return
	}
	undone, cause := w.proveWithin(dial.Timeout(w.target) / 2)
	if cause == nil && undone == nil {
		w.end()
		return
	}
	if cause == nil {
		w.fail(undone, errors.New("even the open connection was cut"), nil)
		return
	}
	undone = w.tellHeld(w.lives, false)
	patience := dial.Timeout(w.target)
	if undone == nil { // It is up to the host's timer, which starts when it has noticed the cut.
		patience = w.fleet.options.Patience
	}
	w.letGo()
	later, stillShut := w.proveWithin(patience)
	undone = cmp.Or(undone, later)
	if undone == nil && stillShut == nil {
		w.end()
		return
	}
	w.fail(undone, cause, stillShut)
}

// fail records a lockout, for Settle to return.
func (w *firewall) fail(undone *agentv1.Undone, cause, stillShut error) {
	text := func(fromHost []byte) string { return dial.Shorten(string(fromHost)) }
	parts := []string{fmt.Sprintf("left %s with firewall rules that let no new connection in (%v).", w.target.Name, cause)}
	say := func(format string, args ...any) { parts = append(parts, fmt.Sprintf(format, args...)) }
	switch {
	case undone == nil:
		say("The host should put its earlier rules back by itself, but it does not answer yet.")
	case len(undone.GetProblem()) > 0:
		say("The host could not put all of its earlier rules back: %s.", text(undone.GetProblem()))
	case stillShut != nil:
		say("The host has put its earlier rules back, but still can't be reached: %v.", stillShut)
	default:
		say("The host has put its earlier rules back, and can be reached.")
	}
	if note := undone.GetNote(); len(note) > 0 {
		say("%s.", text(note))
	}
	say("Rules that were saved for the next boot are not put back, and would lock you out at a reboot or a reload.")
	if files := undone.GetSavedFiles(); len(files) > 0 {
		say("This run wrote %s.", text(bytes.Join(files, []byte(", "))))
	}
	rule := cmp.Or(text(undone.GetRule()), "a rule that accepts the agent's TCP port")
	hint := fmt.Sprintf("add this to the play, and run it again before the host reboots: %s; if the lockout is meant, set %s: true",
		rule, remote.AllowLockoutVariable)
	failure := &remote.Error{Host: w.target.Name, Class: remote.Failed, Err: errors.New(strings.Join(parts, " ")), Hint: hint}
	w.lockouts = append(w.lockouts, remote.Lockout{Origin: w.origin, Err: failure})
	w.end()
}

// settleBeforeBoot refuses a reboot that would load the rules that shut the controller out.
func (f *Fleet) settleBeforeBoot(route dial.Route) error {
	found, ok := f.firewalls.Load(route.Key)
	if !ok {
		return nil
	}
	w := found.(*firewall)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.settle()
	if len(w.lockouts) > 0 {
		return failed("the host was not rebooted: %w", errUndone)
	}
	return nil
}

// Settle implements remote.Fleet.
func (f *Fleet) Settle() (lockouts []remote.Lockout) {
	var mu sync.Mutex
	var settling sync.WaitGroup
	for _, found := range f.firewalls.Range {
		settling.Go(func() {
			w := found.(*firewall)
			w.mu.Lock()
			defer w.mu.Unlock()
			w.settle()
			mu.Lock()
			defer mu.Unlock()
			lockouts = append(lockouts, w.lockouts...)
			w.lockouts = nil
		})
	}
	settling.Wait()
	return lockouts
}
