package strategy

import (
	"context"
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/playbook"
	"github.com/drover-project/drover/controller/internal/value"
	"github.com/drover-project/drover/controller/internal/vars"
)

// handlers is the handlers of a batch, in the order in which they run.
type handlers struct {
	mu    sync.Mutex
	list  []*playbook.Task
	names map[*playbook.Task]string
	found map[string][]*playbook.Task
}

func (hs *handlers) add(more []*playbook.Task) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if len(more) > 0 && !slices.Contains(hs.list, more[0]) {
		hs.list, hs.found = append(hs.list, more...), nil
	}
}

func (hs *handlers) at(i int) *playbook.Task {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if i == len(hs.list) {
		return nil
	}
	return hs.list[i]
}

// find returns the handler of that name and all that listen to it. Of several
// with one name, the first in searchOrder counts.
func (hs *handlers) find(topic string, nameOf func(*playbook.Task) string) []*playbook.Task {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if found, ok := hs.found[topic]; ok {
		return found
	}
	if hs.found == nil {
		hs.found, hs.names = map[string][]*playbook.Task{}, map[*playbook.Task]string{}
		for _, handler := range hs.list {
			if handler.Name.IsSet() {
				hs.names[handler] = nameOf(handler)
			}
		}
	}
	var found []*playbook.Task
	named, listening := false, map[string]bool{}
	for _, handler := range hs.searchOrder() {
		name, listens := hs.names[handler], slices.Contains(handler.Listen, topic)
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

func (b *batch) notify(ctx context.Context, t *playbook.Task, h *host, topics []string) {
	nameOf := func(handler *playbook.Task) string {
		scope, err := b.vars.Scope(ctx, nil, handler, nil)
		if err != nil {
			return ""
		}
		return vars.Title(b.Store.Env.Renderer(ctx, scope), handler.Name.Value)
	}
	for _, topic := range topics {
		found := b.handlers.find(topic, nameOf)
		if len(found) == 0 {
			missing := value.Errorf(t.Notify.Pos, "no handler is named '%s' or listens to it", topic).
				WithHint("a handler's name can use the play's variables, but not a host's")
			if b.Config.ErrorOnMissingHandler {
				b.stop(missing)
				return
			}
			b.Events.Warn(value.Pos{}, missing.Error())
		}
		b.each([]*host{h}, func(h *host) {
			if h.notified == nil {
				h.notified = map[*playbook.Task]bool{}
			}
			for _, handler := range found {
				h.notified[handler] = true
			}
		})
	}
}

func (b *batch) flushHandlers(ctx context.Context, at frame, hosts []*host) {
	at.loops = nil
	hosts = b.those(hosts, func(h *host) bool { return len(h.notified) > 0 })
	for i := 0; len(hosts) > 0 && b.handlers.at(i) != nil; i++ {
		handler := b.handlers.at(i)
		due := b.those(hosts, func(h *host) bool { return h.notified[handler] && h.active() })
		b.each(due, func(h *host) { delete(h.notified, handler) })
		b.runSteps(ctx, []playbook.Step{handler}, at, due)
	}
}
