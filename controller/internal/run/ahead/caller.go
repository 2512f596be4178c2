// Package ahead spares round trips on slow links. Behind a call it sends those that are likely to come
// next, and when the run gets to one of them it hands over the answer that is already there.
//
// A look is a call that stops before its first change, so a wrong guess costs only time. Its answer is used
// only for the very same call, only while it is fresh, and only if nothing in the run may have changed any
// host since, for hosts can share files. A command is sent ahead only if nothing but a failure can stop it.
package ahead

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/plugins/spec"
)

const (
	// A forecast renders each task a second time. That pays only where the link is slower
	// than the controller, which takes longer for each further host.
	slowLink    = 8 * time.Millisecond
	timePerHost = 500 * time.Microsecond
	maxHosts    = 256
	// maxUnderWay bounds the calls that are out before their turn, over all hosts.
	maxUnderWay = 2048
)

// Caller makes a run's calls. Set its fields before first use; after that it is safe for concurrent use.
type Caller struct {
	// Context is the run's. It ends the calls that are out before their turn.
	Context context.Context
	Fleet   remote.Fleet
	// Secrets go to a host only in their task's turn.
	Secrets *secret.Set
	// Always looks ahead on fast links too.
	Always bool

	// changes counts the things that have ended, and that may have changed a host.
	changes  atomic.Uint64
	underWay atomic.Int64
	hosts    sync.Map // An inventory name to its *host.
}

// Turn says where in the run a call is made.
type Turn struct {
	Host string
	// Task is the value that Forecast.Command was given for the same task.
	Task any
	// Foresee, if set, offers the calls that are likely to come next. It runs while this one is under way.
	Foresee func(context.Context, *Forecast)
	// Hosts is how many hosts are at work.
	Hosts int
	// InStep says that other hosts make this call too, and that all wait for each other.
	InStep bool
}

// Invalidate says that a host may have changed by other means than a call. A nil Caller ignores it.
func (c *Caller) Invalidate() {
	if c != nil {
		c.changes.Add(1)
	}
}

// Run is Fleet.Run, but takes the answer from a call that went ahead if there is one that holds.
func (c *Caller) Run(ctx context.Context, target remote.Target, call *remote.Call, turn Turn) (*remote.Reply, error) {
	if h := c.knownHost(turn.Host); h != nil {
		if early := h.take(ctx, target, call, turn.Task); early != nil {
			return early.reply, early.err
		}
	}
	var sent *chain
	var foreseeing sync.WaitGroup
	if c.mayLead(target, call, turn) {
		before := c.changes.Load()
		slow := slowLink + time.Duration(turn.Hosts)*timePerHost
		call.OnSent = func(lead remote.Sent) {
			if !c.Always && lead.RoundTrip < slow {
				return
			}
			foreseeing.Go(func() {
				if !c.Always && !lead.IsSlow(slow) {
					return
				}
				if f := c.host(turn.Host).newForecast(target, call, lead.ID, before); f != nil {
					sent = f.chain
					f.run(turn.Foresee)
				}
			})
		}
	}
	reply, err := c.Fleet.Run(ctx, target, call)
	foreseeing.Wait()
	c.count(call, reply, sent)
	return reply, err
}

func (c *Caller) mayLead(target remote.Target, call *remote.Call, turn Turn) bool {
	if turn.Foresee == nil || target.IsLocal() || turn.Hosts > maxHosts && !c.Always {
		return false
	}
	// What the other hosts' calls change would spoil every look behind this one.
	return !turn.InStep || mayLeaveAlone(call)
}

// count notes a call that has ended. The looks behind it, if any, have seen what it did.
func (c *Caller) count(call *remote.Call, reply *remote.Reply, behind *chain) {
	if reply != nil && reply.Untouched && mayLeaveAlone(call) {
		return
	}
	c.changes.Add(1)
	if behind != nil {
		behind.seen.Add(1)
	}
}

// mayLeaveAlone reports whether the call can end with a word that it has changed nothing.
func mayLeaveAlone(call *remote.Call) bool {
	module, native := spec.Lookup(call.Module)
	if !native || call.Async > 0 {
		return false
	}
	return module.GathersFacts || module.Looks && (!module.Command || call.Check || isGuarded(call))
}

func isGuarded(call *remote.Call) bool {
	args, _ := spec.ParseValues(call.Args) // What can't be read has no guard.
	return args.Has("creates") || args.Has("removes")
}

func (c *Caller) knownHost(name string) *host {
	h, _ := c.hosts.Load(name)
	known, _ := h.(*host)
	return known
}

func (c *Caller) host(name string) *host {
	h, _ := c.hosts.LoadOrStore(name, &host{caller: c, window: firstWindow, logins: map[login]bool{}})
	return h.(*host)
}

// Unclaimed is a command that may have run before its turn, on a host that stops short of it. Run has its outcome at once.
type Unclaimed struct {
	Task any
	// Stopped says that a cancel has cut it short.
	Stopped bool
}

// Unclaimed yields them in order, as each ends. With stop, it first cancels them.
func (c *Caller) Unclaimed(hostName string, stop bool) iter.Seq[Unclaimed] {
	return func(yield func(Unclaimed) bool) {
		h := c.knownHost(hostName)
		if h == nil {
			return
		}
		for _, command := range h.commands(stop) {
			// Its output has no task to appear under yet, but is in its result.
			command.watcher.handTo(nil)
			<-command.done
			if command.notRun() {
				h.undoRest()
				return
			}
			c.Invalidate()
			more := yield(Unclaimed{Task: command.task, Stopped: command.err != nil && c.Context.Err() != nil})
			h.forget(command)
			if !more {
				return
			}
		}
	}
}
