package strategy

import (
	"context"
	"slices"
	"strconv"
)

// A host that was unreachable takes the rest of its play after clear_host_errors, once the others are through.
// It walks the play again, and passes over each task up to the one at which it was lost.

// walk takes the batch through the play, and then the hosts that have fallen behind.
func (b *batch) walk(ctx context.Context) {
	for hosts := b.hosts; len(hosts) > 0 && ctx.Err() == nil; {
		if b.free {
			b.runFree(ctx, hosts)
		} else {
			b.runSections(ctx, hosts)
		}
		hosts = b.those(b.hosts, func(h *host) bool { return h.phase == behind && !b.over })
		b.each(hosts, func(h *host) { h.phase = running })
		b.catchingUp = true
	}
}

// sectionEnd is the id of the flush of handlers that ends a section.
func sectionEnd(section int) string { return "end of section " + strconv.Itoa(section) }

// reaches reports whether the host takes the task with this id, and notes where it stops passing over tasks.
func (h *host) reaches(id string) bool {
	if h.skipTo == id {
		h.skipTo = ""
	}
	if h.lostAt == id {
		h.lostAt = ""
		return false
	}
	return h.skipTo == "" && h.lostAt == ""
}

// keepInclusions notes, for the hosts that were lost in the first of them, what a task's includes had left for each.
func (b *batch) keepInclusions(id string, left []*inclusion, hosts []*host) {
	b.each(hosts, func(h *host) {
		if h.lostAt != "" && h.lostIn[id] == nil {
			put(&h.lostIn, id, slices.DeleteFunc(slices.Clone(left), func(in *inclusion) bool { return !slices.Contains(in.hosts, h) }))
		}
	})
}

// reenter takes the hosts that were lost inside a task's includes through the rest of those.
func (b *batch) reenter(ctx context.Context, d *dispatch, hosts []*host) {
	for _, h := range b.those(hosts, func(h *host) bool { return h.lostIn[d.task.ID] != nil }) {
		var own []*inclusion
		for _, in := range h.lostIn[d.task.ID] {
			alone := *in
			alone.hosts = []*host{h}
			own = append(own, &alone)
		}
		b.each([]*host{h}, func(h *host) { delete(h.lostIn, d.task.ID) })
		b.enterIncludes(ctx, d, own)
	}
}
