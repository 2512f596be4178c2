package strategy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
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
	name string
	// file counts up with each file of handlers that is added, and place with each handler. Adding it again renews both.
	file, place int
	// turn is its index in the order in which handlers run.
	turn int
}

// id is the same from run to run.
func (h *handler) id() string { return h.ID + h.items }

// handlers is the handlers of a batch.
type handlers struct {
	mu            sync.Mutex
	byID          map[string]*handler
	files, places int
	// byTopic has the handlers that may answer to each topic, but for the unnamed, whose names have yet to be rendered.
	byTopic map[string][]*handler
	unnamed []*handler
	found   map[string][]*handler // By topic.
}

func (hs *handlers) add(more []*playbook.Task, loops []vars.Layer) {
	if len(more) == 0 {
		return
	}
	items := digest(loops)
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.found = nil
	for i, t := range more {
		h := &handler{Task: t, loops: loops, items: items, turn: len(hs.byID)}
		if known := hs.byID[h.id()]; known != nil {
			h = known
		} else {
			put(&hs.byID, h.id(), h)
			hs.unnamed = append(hs.unnamed, h)
		}
		if i == 0 || t.Pos.File != more[i-1].Pos.File || t.Role != more[i-1].Role {
			hs.files++
		}
		hs.places++
		h.file = hs.files
		h.place = hs.places
	}
}

// index renders the names that it can, and files those handlers under their topics.
func (hs *handlers) index(render func(*handler) (name string, ok bool)) {
	var left []*handler
	for _, h := range hs.unnamed {
		named := !h.Name.IsSet()
		if !named {
			h.name, named = render(h)
		}
		if !named {
			left = append(left, h)
			continue
		}
		for _, name := range append([]string{h.name}, h.Listen...) {
			for _, topic := range topicsOf(h.Task, name) {
				put(&hs.byTopic, topic, append(hs.byTopic[topic], h))
			}
		}
	}
	hs.unnamed = left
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

// dueFrom returns the handlers that any of the hosts has notified, in their order from that turn on.
func (hs *handlers) dueFrom(turn int, hosts []*host) []*handler {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	due := map[*handler]bool{}
	for _, h := range hosts {
		for id := range h.notified {
			if handler := hs.byID[id]; handler.turn >= turn {
				due[handler] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(due), func(a, b *handler) int { return a.turn - b.turn })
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
	hs.index(render)
	candidates := slices.Concat(hs.byTopic[topic], hs.unnamed)
	slices.SortFunc(candidates, searchOrder)
	for _, h := range slices.Compact(candidates) {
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
func searchOrder(a, b *handler) int { return cmp.Or(b.file-a.file, a.place-b.place) }

// topicsOf lists the ways to spell a handler's name, or a topic that it listens to.
func topicsOf(handler *playbook.Task, name string) []string {
	if handler.Role == nil {
		return []string{name}
	}
	return []string{name, handler.Label(name), handler.Role.Name + " : " + name}
}

func answersTo(handler *playbook.Task, name, topic string) bool {
	return slices.Contains(topicsOf(handler, name), topic)
}

func (b *batch) findHandlers(ctx context.Context, topic string) []*handler {
	return b.handlers.find(topic, func(h *handler) (string, bool) {
		if name, plain := h.Name.Value.(string); plain {
			return name, true
		}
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
func (b *batch) takeTopics(ctx context.Context, hosts []*host) (found bool) {
	for _, h := range hosts {
		for _, topic := range h.topics {
			for _, handler := range b.findHandlers(ctx, topic) {
				put(&h.notified, handler.id(), true)
				found = true
			}
		}
		h.topics = nil
	}
	return found
}

// flushHandlers is the work of the meta task, or the end of a section, that has the given id.
func (b *batch) flushHandlers(ctx context.Context, id string, at frame, hosts []*host) {
	at.flush = id
	b.takeTopics(ctx, hosts)
	hosts = b.those(hosts, func(h *host) bool { return len(h.notified) > 0 })
	queue := b.handlers.dueFrom(0, hosts)
	for len(queue) > 0 && ctx.Err() == nil {
		handler := queue[0]
		queue = queue[1:]
		handlerID := handler.id()
		due := b.those(hosts, func(h *host) bool { return h.notified[handlerID] && h.active() && !b.over })
		b.each(due, func(h *host) {
			delete(h.notified, handlerID)
			h.enter(handler.ID)
		})
		at.loops = handler.loops
		at.within = handler.ID
		b.runSteps(ctx, []playbook.Step{handler.Task}, at, due)
		if b.takeTopics(ctx, due) { // A handler may notify others.
			queue = b.handlers.dueFrom(handler.turn+1, hosts)
		}
	}
}
