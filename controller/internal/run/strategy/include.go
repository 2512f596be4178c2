package strategy

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// inclusion is one include, and the hosts that take it together.
type inclusion struct {
	task.Include
	included *playbook.Included
	item     string // The loop's variables as text.
	hosts    []*host
}

func (b *batch) runIncludes(ctx context.Context, d *dispatch, hosts []*host, outcomes []*task.Outcome) {
	inclusions := b.gatherIncludes(d, hosts, outcomes)
	for _, in := range inclusions {
		b.announceInclude(d, in)
		b.joinPlay(d, in)
	}
	b.conclude(d, hosts)
	b.enterIncludes(ctx, d, inclusions)
}

func (b *batch) enterIncludes(ctx context.Context, d *dispatch, inclusions []*inclusion) {
	after := afterEach(inclusions, d.at)
	for i, in := range inclusions {
		steps := in.included.Steps
		if !d.task.Handler {
			var err error
			steps, err = b.Loader.Filter(steps, b.Tags)
			if err != nil {
				b.stop(err)
				return
			}
		}
		b.each(in.hosts, func(h *host) { h.enter(in.included.ID) })
		at := in.frame(d.at)
		at.coming = after[i]
		entered := b.those(in.hosts, (*host).active)
		b.runSteps(ctx, steps, at, entered)
		if at.flush == "" {
			b.keepInclusions(d.task.ID, inclusions[i:], entered)
		}
	}
}

// gatherIncludes groups the hosts that include the same thing with the same
// item, and keeps each host's own order.
func (b *batch) gatherIncludes(d *dispatch, hosts []*host, outcomes []*task.Outcome) []*inclusion {
	type identity struct {
		included *playbook.Included
		item     string
	}
	var inclusions []*inclusion
	places := map[identity][]int{}
	for i, h := range hosts {
		if outcomes[i] == nil {
			continue
		}
		loaded, err := b.loadIncludes(d.task, outcomes[i].Includes)
		if broken, ok := errors.AsType[*RefusedError](err); ok {
			if outcomes[i].Event.GetNoLog() {
				broken.error = diag.Errorf(d.task.Pos, "what this task includes can't be read, and no_log hides why")
			}
			b.stop(broken)
			return nil
		}
		if err != nil {
			b.failHostHiding(d, h, err, outcomes[i].Event.GetNoLog())
			continue
		}
		next := 0
		for j, include := range outcomes[i].Includes {
			id := identity{loaded[j], value.Repr(include.Loop.Vars)}
			at, _ := slices.BinarySearch(places[id], next)
			if at == len(places[id]) {
				places[id] = append(places[id], len(inclusions))
				inclusions = append(inclusions, &inclusion{Include: include, included: loaded[j], item: id.item})
			}
			in := inclusions[places[id][at]]
			in.hosts = append(in.hosts, h)
			in.Loop.Data = in.Loop.Data || include.Loop.Data
			next = places[id][at] + 1
		}
	}
	return inclusions
}

// loadIncludes returns a *RefusedError for a file or role that is there, but can't be read. As in Ansible,
// that ends the run, where one that is missing, or imports what is, fails only the hosts that ask for it.
func (b *batch) loadIncludes(t *playbook.Task, includes []task.Include) ([]*playbook.Included, error) {
	loaded := make([]*playbook.Included, len(includes))
	for i, include := range includes {
		included, err := b.Loader.Include(t, include.Args)
		if err != nil && included.Path != "" && !included.Lacks {
			return nil, &RefusedError{err}
		}
		if err != nil {
			return nil, err
		}
		loaded[i] = included
	}
	return loaded, nil
}

func (b *batch) announceInclude(d *dispatch, in *inclusion) {
	event := &eventsv1.Included{Name: in.included.Path, Item: in.Label}
	if role := in.included.Role; role != nil {
		event.Name = role.FQCN
	}
	for _, h := range in.hosts {
		b.count(d, h, &eventsv1.Result{Status: eventsv1.Status_STATUS_OK}, false)
		if !b.replays(d, h) {
			event.Hosts = append(event.Hosts, h.Name)
		}
	}
	if len(event.GetHosts()) == 0 {
		return
	}
	b.Events.Send(&eventsv1.Event{Task: d.id, Kind: &eventsv1.Event_Included{Included: event}})
}

// joinPlay gives the play the handlers of the included roles, and the variables of those that are public.
func (b *batch) joinPlay(d *dispatch, in *inclusion) {
	b.handlers.add(in.included.Handlers, in.frame(d.at).loops)
	for _, role := range append(slices.Clip(in.included.Imported), in.included.Role) {
		if role != nil && role.Public {
			b.vars.Publish(role)
		}
	}
}

// frame is what surrounds the included steps.
func (in *inclusion) frame(around frame) frame {
	at := around
	at.within = in.included.ID
	at.inRescuedBody = false
	if in.Loop.Vars == nil {
		return at
	}
	at.loops = append(slices.Clip(around.loops), in.Loop)
	if role := in.included.Role; role != nil {
		at.roleItems = map[*playbook.Role]string{}
		maps.Copy(at.roleItems, around.roleItems)
		at.roleItems[role] = in.item
	}
	return at
}
