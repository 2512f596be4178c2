package ahead

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
)

const (
	// A host's window is how many calls go behind one. It shrinks while most are wasted, as on a first run.
	minWindow, firstWindow, maxWindow = 4, 32, 64
	// answerLife is how long a look's answer holds, since a host also changes by itself.
	answerLife = time.Second
)

// host is what has been sent ahead for one inventory host.
type host struct {
	caller *Caller
	tooOld atomic.Bool // Its agent takes no task before its turn.

	mu     sync.Mutex
	chain  *chain // Or nil.
	window int
	logins map[login]bool
}

// login is who a call runs as. A look opens no session for a user whom the run has not needed yet.
type login struct {
	user   string
	become remote.Become
}

// chain is the calls behind one call. The agent starts each once the one before it has succeeded.
type chain struct {
	target remote.Target
	cancel context.CancelFunc
	// seen is the Caller's count of changes for which the looks hold.
	seen atomic.Uint64

	// The host's lock guards these.
	waiting    []*follower
	sent, used int
}

// take returns the call that went ahead in the place of this one, once it has ended. It returns nil if there is none.
func (h *host) take(ctx context.Context, target remote.Target, call *remote.Call, task any) *follower {
	from, early := h.claim(target, call, task)
	if early == nil {
		return nil
	}
	if early.task != nil {
		early.watcher.handTo(call.Watcher)
		<-early.done // A cancel reaches it too, and what it has done by then must be reported.
		if !early.notRun() {
			h.caller.count(early.call, early.reply, from)
			if early.err != nil && call.Interrupted != nil {
				call.Interrupted(nil)
			}
			return early
		}
		early.undo()
		h.undoRest()
	} else if h.holds(ctx, from, early) {
		return early
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	from.used--
	h.drop()
	return nil
}

func (h *host) claim(target remote.Target, call *remote.Call, task any) (*chain, *follower) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.chain
	if c == nil {
		return nil, nil
	}
	sameWay := reflect.DeepEqual(target, c.target)
	i := slices.IndexFunc(c.waiting, func(f *follower) bool {
		if f.task != nil {
			return f.task == task
		}
		return sameWay && sameCall(f.call, call)
	})
	if i < 0 {
		h.drop()
		return nil, nil
	}
	early := c.waiting[i]
	c.waiting = slices.Delete(c.waiting, 0, i+1)
	c.used++
	return c, early
}

// holds waits for a look, and reports whether its answer is the one that the call would get now.
func (h *host) holds(ctx context.Context, from *chain, look *follower) bool {
	unchanged := func() bool { return h.caller.changes.Load() == from.seen.Load() && ctx.Err() == nil }
	if !unchanged() {
		return false
	}
	<-look.done
	answered := look.err == nil && look.reply.Untouched && !look.watcher.missed.Load()
	return answered && time.Since(look.ended) < answerLife && unchanged()
}

// drop ends the chain, and fits the window to how much of it was of use.
func (h *host) drop() {
	c := h.chain
	if c == nil {
		return
	}
	h.chain = nil
	c.cancel()
	if 2*c.used < c.sent {
		h.window = max(minWindow, h.window/2)
	} else if c.used > 0 {
		h.window = min(maxWindow, h.window*4)
	}
}

// undoRest is for when the first of the waiting commands can't have run, and so neither can the others.
func (h *host) undoRest() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, f := range h.chain.waiting {
		if f.task != nil {
			f.undo()
		}
	}
	h.chain.waiting = nil
	h.chain.cancel()
}

// commands returns those that are waiting for their turn.
func (h *host) commands(stop bool) []*follower {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.chain == nil {
		return nil
	}
	if stop {
		h.chain.cancel()
	}
	return slices.DeleteFunc(slices.Clone(h.chain.waiting), func(f *follower) bool { return f.task == nil })
}

func (h *host) forget(command *follower) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.chain != nil {
		h.chain.waiting = slices.DeleteFunc(h.chain.waiting, func(f *follower) bool { return f == command })
	}
}

// sameCall compares all that a host gets of two calls, and all that shapes the reply.
func sameCall(look, call *remote.Call) bool {
	return look.Module == call.Module && slices.Equal(look.Args, call.Args) && reflect.DeepEqual(essence(look), essence(call))
}

// essence is a call without what only listens to it. A field that it doesn't know of counts.
func essence(call *remote.Call) remote.Call {
	c := *call
	c.Watcher = nil
	c.Interrupted = nil
	c.OnDefaultUser = nil
	c.OnSent = nil
	c.Origin = nil
	c.Sources = withoutOpeners(c.Sources)
	c.More = slices.Clone(c.More)
	for i := range c.More {
		c.More[i].Sources = withoutOpeners(c.More[i].Sources)
	}
	return c
}

func withoutOpeners(sources []remote.Source) []remote.Source {
	sources = slices.Clone(sources)
	for i := range sources {
		if sources[i].Inline != nil {
			sources[i].Open = nil
		}
	}
	return sources
}
