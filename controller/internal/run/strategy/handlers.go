package strategy

import (
	"context"
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
)

// handlers is the handlers of a batch, in the order in which they run.
type handlers struct {
	mu    sync.Mutex
	list  []*playbook.Task
	names map[*playbook.Task]string
	found map[string][]*playbook.Task
	// loops holds the loop variables with which a handler's role was last included.
	loops map[*playbook.Task][]vars.Layer
}

func (hs *handlers) add(more []*playbook.Task, loops []vars.Layer) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.loops == nil {
		hs.loops = map[*playbook.Task][]vars.Layer{}
	}
	for _, handler := range more {
		if _, known := hs.loops[handler]; !known {
			hs.list = append(hs.list, handler)
		}
		hs.loops[handler], hs.found = loops, nil
	}
}

func (hs *handlers) at(i int) (*playbook.Task, []vars.Layer) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if i == len(hs.list) {
		return nil, nil
	}
	return hs.list[i], hs.loops[hs.list[i]]
}

// find returns the handler of that name and all that listen to it. Of several
// with one name, the first in searchOrder counts.
func (hs *handlers) find(topic string, nameOf func(*playbook.Task, []vars.Layer) string) []*playbook.Task {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if found, ok := hs.found[topic]; ok {
		return found
	}
	if hs.found == nil {
		hs.found, hs.names = map[string][]*playbook.Task{}, map[*playbook.Task]string{}
		for _, handler := range hs.list {
			if handler.Name.IsSet() {
				hs.names[handler] = nameOf(handler, hs.loops[handler])
			}
		}
	}
	var found []*playbook.Task
	named, listening := false, map[string]bool{}
	for _, handler := range hs.searchOrder() {
		name, listens := hs.names[handler], slices.ContainsFunc(handler.Listen, func(heard string) bool { return answersTo(handler, heard, topic) })
		if !named && name != "" && answersTo(handler, name, topic) {
			named, found = true, append(found, handler)
		}
		if listens && (name == "" || !listening[name]) {
			listening[name], found = true, append(found, handler)
		}
	}
	hs.found[topic] = found
	return found
}

// searchOrder is the files of handlers from last to first, and each from its top.
func (hs *handlers) searchOrder() []*playbook.Task {
	order := make([]*playbook.Task, 0, len(hs.list))
	for end := len(hs.list); end > 0; {
		start, last := end-1, hs.list[end-1]
		for start > 0 && hs.list[start-1].Pos.File == last.Pos.File && hs.list[start-1].Role == last.Role {
			start--
		}
		order, end = append(order, hs.list[start:end]...), start
	}
	return order
}

func answersTo(handler *playbook.Task, name, topic string) bool {
	return topic == name || handler.Role != nil && (topic == handler.Label(name) || topic == handler.Role.Name+" : "+name)
}

func (b *batch) findHandlers(ctx context.Context, topic string) []*playbook.Task {
	return b.handlers.find(topic, func(handler *playbook.Task, loops []vars.Layer) string {
		scope, err := b.vars.Scope(ctx, nil, handler, loops)
		if err != nil {
			return ""
		}
		return vars.Title(b.Store.Env.Renderer(ctx, scope), handler.Name.Value)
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
		b.each([]*host{h}, func(h *host) {
			if !slices.Contains(h.topics, topic) {
				h.topics = append(h.topics, topic)
			}
		})
	}
}

// takeTopics marks the handlers that the hosts have notified. Only the hosts' own walk touches what it changes.
func (b *batch) takeTopics(ctx context.Context, hosts []*host) {
	for _, h := range hosts {
		if h.notified == nil && len(h.topics) > 0 {
			h.notified = map[*playbook.Task]bool{}
		}
		for _, topic := range h.topics {
			for _, handler := range b.findHandlers(ctx, topic) {
				h.notified[handler] = true
			}
		}
		h.topics = nil
	}
}

func (b *batch) flushHandlers(ctx context.Context, at frame, hosts []*host) {
	b.takeTopics(ctx, hosts)
	hosts = b.those(hosts, func(h *host) bool { return len(h.notified) > 0 })
	for i := 0; len(hosts) > 0; i++ {
		var handler *playbook.Task
		if handler, at.loops = b.handlers.at(i); handler == nil {
			return
		}
		due := b.those(hosts, func(h *host) bool { return h.notified[handler] && h.active() })
		b.each(due, func(h *host) { delete(h.notified, handler) })
		b.runSteps(ctx, []playbook.Step{handler}, at, due)
		b.takeTopics(ctx, due) // A handler may notify others.
	}
}
