package strategy

import (
	"context"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/controller/internal/run/vars"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// inclusion is one include, and the hosts that take it together.
type inclusion struct {
	task.Include
	included *playbook.Included
	hosts    []*host
}

func (b *batch) runIncludes(ctx context.Context, d *dispatch, hosts []*host, outcomes []*task.Outcome) {
	inclusions := b.gatherIncludes(d, hosts, outcomes)
	for _, in := range inclusions {
		b.announceInclude(d, in)
	}
	b.conclude(d, hosts)
	for _, in := range inclusions {
		steps, at := in.included.Steps, d.at
		if !d.task.Handler {
			var err error
			if steps, err = b.Loader.Filter(steps, b.Tags); err != nil {
				b.stop(err)
				return
			}
		}
		at.loops = in.loops(at)
		for _, role := range append(slices.Clip(in.included.Imported), in.included.Role) {
			if role != nil && role.Public {
				for _, h := range in.hosts {
					b.vars.Publish(h.Host, role)
				}
			}
		}
		b.runSteps(ctx, steps, at, in.hosts)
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
				inclusions = append(inclusions, &inclusion{Include: include, included: loaded[j]})
			}
			in := inclusions[places[id][at]]
			in.hosts, in.Loop.Data = append(in.hosts, h), in.Loop.Data || include.Loop.Data
			next = places[id][at] + 1
		}
	}
	return inclusions
}

func (b *batch) loadIncludes(t *playbook.Task, includes []task.Include) ([]*playbook.Included, error) {
	loaded := make([]*playbook.Included, len(includes))
	for i, include := range includes {
		var err error
		if loaded[i], err = b.Loader.Include(t, include.Args); err != nil {
			return nil, err
		}
	}
	return loaded, nil
}

func (b *batch) announceInclude(d *dispatch, in *inclusion) {
	event := &eventsv1.Included{Name: in.included.Path, Item: in.Label}
	if role := in.included.Role; role != nil {
		event.Name = role.FQCN
	}
	for _, h := range in.hosts {
		b.count(d.task, h, &eventsv1.Result{Status: eventsv1.Status_STATUS_OK}, false)
		event.Hosts = append(event.Hosts, h.Name)
	}
	b.Events.Send(&eventsv1.Event{Task: d.id, Kind: &eventsv1.Event_Included{Included: event}})
	b.handlers.add(in.included.Handlers, in.loops(d.at))
}

// loops is the loop variables that the included steps see.
func (in *inclusion) loops(around frame) []vars.Layer {
	if in.Loop.Vars == nil {
		return around.loops
	}
	return append(slices.Clip(around.loops), in.Loop)
}
