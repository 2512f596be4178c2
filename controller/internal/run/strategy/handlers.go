package strategy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
)

// handler is a handler's task, with the loop variables of the includes that brought its role.
// Each item of such a loop has handlers of its own.
type handler struct {
	*playbook.Task
	loops []vars.Layer
	items string // The loops' variables as text.
	// name is rendered when it is first needed.
	name  string
	named bool
	// added orders the handlers by when their role was last included.
	added int
}

// id is the same from run to run.
func (h *handler) id() string { return h.ID + h.items }

// handlers is the handlers of a batch.
type handlers struct {
	mu    sync.Mutex
	list  []*handler // In the order in which they run.
	byID  map[string]*handler
	adds  int
	found map[string][]*handler // By topic.
}

func (hs *handlers) add(more []*playbook.Task, loops []vars.Layer) {
	if len(more) == 0 {
		return
	}
	items := digest(loops)
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.adds++
	hs.found = nil
	for _, t := range more {
		h := &handler{Task: t, loops: loops, items: items}
		if hs.byID[h.id()] == nil {
			put(&hs.byID, h.id(), h)
			hs.list = append(hs.list, h)
		}
		hs.byID[h.id()].added = hs.adds
	}
}

// digest is equal for equal loop variables, and empty for none.
func digest(loops []vars.Layer) string {
	if len(loops) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, loop := range loops {
		sum.Write([]byte(value.Repr(loop.Vars)))
	}
	return "/" + hex.EncodeToString(sum.Sum(nil)[:12])
}

// at returns nil past the end of the list, which may grow while it is walked.
func (hs *handlers) at(i int) *handler {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if i == len(hs.list) {
		return nil
	}
	return hs.list[i]
}

// find returns the handler of that name and all that listen to it. Of several
// with one name, the first in searchOrder counts.
func (hs *handlers) find(topic string, render func(*handler) (name string, ok bool)) []*handler {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if found, ok := hs.found[topic]; ok {
		return found
	}
	var found []*handler
	named, listening := false, map[string]bool{}
	for _, h := range hs.searchOrder() {
		if !h.named && h.Name.IsSet() {
			h.name, h.named = render(h)
		}
		if !named && h.name != "" && answersTo(h.Task, h.name, topic) {
			named = true
			found = append(found, h)
		}
		listens := slices.ContainsFunc(h.Listen, func(heard string) bool { return answersTo(h.Task, heard, topic) })
		if listens && (h.name == "" || !listening[h.name]) {
			listening[h.name] = true
			found = append(found, h)
		}
	}
	put(&hs.found, topic, found)
	return found
}

// searchOrder is the files of handlers from last to first, and each from its top.
func (hs *handlers) searchOrder() []*handler {
	list := slices.Clone(hs.list)
	slices.SortStableFunc(list, func(a, b *handler) int { return a.added - b.added })
	together := func(a, b *handler) bool { return a.Pos.File == b.Pos.File && a.Role == b.Role && a.added == b.added }
	order := make([]*handler, 0, len(list))
	for end := len(list); end > 0; {
		start := end - 1
		for start > 0 && together(list[start-1], list[end-1]) {
			start--
		}
		order = append(order, list[start:end]...)
		end = start
	}
	return order
}

func answersTo(handler *playbook.Task, name, topic string) bool {
	return topic == name || handler.Role != nil && (topic == handler.Label(name) || topic == handler.Role.Name+" : "+name)
}

func (b *batch) findHandlers(ctx context.Context, topic string) []*handler {
	return b.handlers.find(topic, func(h *handler) (string, bool) {
		scope, err := b.vars.Scope(ctx, nil, h.Task, h.loops)
		if err != nil {
			return "", false
		}
		name, err := b.Store.Env.Renderer(ctx, scope).Resolve(h.Name.Value)
		if err != nil {
			if len(h.Listen) == 0 {
				b.Events.Warn(h.Pos, "this handler can't be notified, since its name uses a variable that the play lacks; give it a listen topic")
			}
			return value.Str(h.Name.Value), false // A role that is included later may bring what it lacks.
		}
		return value.Str(name), true
	})
}

// notify only notes the topics, so that a role that is included twice runs its handler once.
func (b *batch) notify(ctx context.Context, t *playbook.Task, h *host, topics []string) {
	for _, topic := range topics {
		if len(b.findHandlers(ctx, topic)) == 0 {
			missing := diag.Errorf(t.Notify.Pos, "no handler is named '%s' or listens to it", topic).
				WithHint("a handler's name can use the play's variables, but not a host's")
			if b.Config.ErrorOnMissingHandler {
				b.stop(missing)
				return
			}
			b.Events.Warn(diag.Pos{}, missing.Error())
			continue
		}
		b.each([]*host{h}, func(h *host) { h.notify(topic) })
	}
}

// takeTopics marks the handlers that the hosts have notified. Only the hosts' own walk touches what it changes.
func (b *batch) takeTopics(ctx context.Context, hosts []*host) {
	for _, h := range hosts {
		for _, topic := range h.topics {
			for _, handler := range b.findHandlers(ctx, topic) {
				put(&h.notified, handler.id(), true)
			}
		}
		h.topics = nil
	}
}

func (b *batch) flushHandlers(ctx context.Context, at frame, hosts []*host) {
	b.takeTopics(ctx, hosts)
	hosts = b.those(hosts, func(h *host) bool { return len(h.notified) > 0 })
	for i := 0; len(hosts) > 0 && ctx.Err() == nil; i++ {
		handler := b.handlers.at(i)
		if handler == nil {
			return
		}
		id := handler.id()
		due := b.those(hosts, func(h *host) bool { return h.notified[id] && h.active() && !b.over })
		b.each(due, func(h *host) {
			delete(h.notified, id)
			h.enter(handler.ID)
		})
		at.loops = handler.loops
		at.within = handler.ID
		b.runSteps(ctx, []playbook.Step{handler.Task}, at, due)
		b.takeTopics(ctx, due) // A handler may notify others.
	}
}
