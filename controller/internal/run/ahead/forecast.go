package ahead

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/plugins/spec"
)

const (
	// maxBytes bounds the arguments and content of one chain, which the next call may have to queue behind.
	maxBytes = 512 << 10
	// lookLimit ends a look that hangs, or that is too slow for a round trip to matter.
	lookLimit = 5 * time.Second
)

// Forecast takes the calls that are likely to come next on a host, in order, and sends each at once.
// It ends at the first that can't go ahead. It belongs to one goroutine.
type Forecast struct {
	host        *host
	chain       *chain
	ctx         context.Context
	last        []byte // The ID of the call that the next one follows.
	room, bytes int
}

// newForecast returns nil if nothing can follow the lead. changes is their count from before the lead was sent.
func (h *host) newForecast(target remote.Target, lead *remote.Call, id []byte, changes uint64) *Forecast {
	if h.tooOld.Load() {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop()
	h.logins[login{lead.User, lead.Become}] = true
	ctx, cancel := context.WithCancel(h.caller.Context)
	h.chain = &chain{target: target, cancel: cancel}
	h.chain.seen.Store(changes)
	return &Forecast{host: h, chain: h.chain, ctx: ctx, last: id, room: h.window}
}

func (f *Forecast) run(foresee func(context.Context, *Forecast)) {
	// A bug that a task brings out is reported in that task's turn, if it has one.
	defer func() { _ = recover() }()
	foresee(f.ctx, f)
}

// End says that what comes next can't be known, or would spoil the looks behind it.
func (f *Forecast) End() { f.room = 0 }

// Ended reports whether the forecast takes no more calls.
func (f *Forecast) Ended() bool { return f.room <= 0 || f.ctx.Err() != nil }

// Look sends a call to run up to its first change.
func (f *Forecast) Look(target remote.Target, call *remote.Call) {
	f.host.mu.Lock()
	known := f.host.logins[login{call.User, call.Become}]
	f.host.mu.Unlock()
	if !known || !mayLeaveAlone(call) || !f.admits(target, call) {
		f.End()
		return
	}
	look := *call
	look.Look = true
	look.Origin = nil // It changes no firewall.
	look.Timeout = min(cmp.Or(call.Timeout, lookLimit), lookLimit)
	f.send(&follower{call: call}, look)
}

// Command sends a call to run for good. Nothing but the failure of an earlier call may keep the run from its task,
// and no look may come before it. task must not be nil. begin is called before the call goes out,
// and the function that it returns once it is known that the command has not run.
func (f *Forecast) Command(target remote.Target, call *remote.Call, task any, begin func() (undo func())) {
	if !f.admits(target, call) {
		f.End()
		return
	}
	f.send(&follower{call: call, task: task, undo: begin()}, *call)
}

func (f *Forecast) admits(target remote.Target, call *remote.Call) bool {
	if f.Ended() || call.NoLog || call.Async > 0 || call.Data != nil || f.host.caller.underWay.Load() >= maxUnderWay {
		return false
	}
	if !reflect.DeepEqual(target, f.chain.target) || slices.ContainsFunc(call.Env, f.holdsSecret) {
		return false
	}
	for _, item := range append([]remote.Item{{Args: call.Args, Sources: call.Sources}}, call.More...) {
		f.bytes += len(item.Args)
		if f.holdsSecret(string(item.Args)) || hidesSecret(call.Module, item.Args) {
			return false
		}
		for _, source := range item.Sources {
			f.bytes += len(source.Inline)
			if source.Inline == nil || f.holdsSecret(string(source.Inline)) {
				return false
			}
		}
	}
	return f.bytes <= maxBytes
}

func (f *Forecast) holdsSecret(text string) bool { return len(f.host.caller.Secrets.Find(text)) > 0 }

var loginInURL = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`://[^/\s"]*@`) })

// hidesSecret reports whether a call may hold a secret that no search would find: one that is
// secret by its parameter, that is the login in an address, or that is in content of another encoding.
func hidesSecret(moduleName string, encoded []byte) bool {
	module, native := spec.Lookup(moduleName)
	args, err := spec.ParseValues(encoded)
	if !native || err != nil || args.Has("output_encoding") || args.Get("vtype") == "password" || loginInURL().Match(encoded) {
		return true
	}
	return slices.ContainsFunc(args, func(arg spec.Pair) bool {
		param, _ := module.Param(arg.Key)
		return param.Secret
	})
}

// send returns once the call has gone out, so that calls reach the agent in their order.
func (f *Forecast) send(next *follower, call remote.Call) {
	h := f.host
	next.done = make(chan struct{})
	next.watcher = &heldWatcher{handed: make(chan struct{})}
	if next.task == nil {
		next.watcher.handTo(nil)
	}
	ids := make(chan []byte, 1)
	call.After = f.last
	call.OnSent = func(sent remote.Sent) { ids <- sent.ID }
	call.Watcher = next.watcher
	call.Interrupted = nil
	call.OnDefaultUser = nil
	h.mu.Lock()
	f.chain.waiting = append(f.chain.waiting, next)
	f.chain.sent++
	h.mu.Unlock()
	h.caller.underWay.Add(1)
	go func() {
		defer h.caller.underWay.Add(-1)
		defer close(next.done)
		defer context.AfterFunc(f.ctx, func() { next.watcher.handTo(nil) })()
		next.reply, next.err = h.caller.Fleet.Run(f.ctx, f.chain.target, &call)
		next.ended = time.Now()
		if errors.Is(next.err, remote.ErrCannotFollow) {
			h.tooOld.Store(true)
		}
	}()
	f.room--
	select {
	case f.last = <-ids:
	case <-next.done:
		select {
		case f.last = <-ids:
		default:
			f.End()
		}
	}
}
