package strategy

import (
	"context"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/internal/diag"
)

func (b *batch) journalKey(d *dispatch, h *host) journal.Key { return b.key(d, h).JournalKey(h.Name) }

// replays reports whether an earlier process has finished the task for the host, and has reported it.
func (b *batch) replays(d *dispatch, h *host) bool { return b.Journal.Finished(b.journalKey(d, h)) }

// liveCount is how many of the hosts take the task in this process.
func (b *batch) liveCount(d *dispatch, hosts []*host) int {
	if !b.Journal.Resumes() {
		return len(hosts)
	}
	return len(b.those(hosts, func(h *host) bool { return !b.replays(d, h) }))
}

// deciding is the one host that takes a task for all: the first, unless another did before the run was resumed.
func (b *batch) deciding(d *dispatch, hosts []*host) []*host {
	at := max(0, slices.IndexFunc(hosts, func(h *host) bool { return b.Journal.Started(b.journalKey(d, h)) }))
	return hosts[at : at+1]
}

// rehearsed leaves out, in a rehearsal, the hosts that have not finished the task.
func (b *batch) rehearsed(ctx context.Context, d *dispatch, hosts []*host) (finished []*host) {
	if !b.Journal.Rehearsing() {
		return hosts
	}
	t := d.task
	notForAll := t.RunOnce.IsSet() || t.Action.Traits().OncePerBatch || isForAll(t) || t == b.gather || b.Step
	for _, h := range hosts {
		if b.replays(d, h) {
			finished = append(finished, h)
			continue
		}
		if t.Loop != nil && b.Journal.Started(b.journalKey(d, h)) {
			b.Runner.Run(ctx, b.job(d, h)) // It only compares the items that have finished.
		}
		if !notForAll {
			b.OpenStep(b.job(d, h), "").PassOver()
		}
	}
	return finished
}

// positions notes where the hosts stand in the journal, before a section that may have to start again.
func (b *batch) positions(hosts []*host) map[*host]int {
	if b.Journal == nil {
		return nil
	}
	positions := make(map[*host]int, len(hosts))
	for _, h := range hosts {
		positions[h] = b.Journal.Position(h.Name)
	}
	return positions
}

// cleanUp runs a section for hosts that have failed, such as an always. That may undo their work, so
// if it runs anything for one whose failure turns out final, a resume takes the host back to top.
func (b *batch) cleanUp(hosts []*host, top map[*host]int, run func()) {
	before := b.positions(hosts)
	run()
	b.each(hosts, func(h *host) {
		if b.Journal.Position(h.Name) <= before[h] || h.restart != nil && *h.restart <= top[h] {
			return
		}
		h.restart = new(top[h])
		if h.phase == failed { // It has failed again, in the section.
			b.rewind(h)
		}
	})
}

func (b *batch) rewind(h *host) {
	if h.restart != nil {
		b.Journal.Rewind(h.Name, *h.restart)
	}
}

// playStep opens a step of the play itself.
func (r *Run) playStep(index int, name string, pass int) *journal.Step {
	return r.Journal.Step(journal.Key{Play: index, Task: name, Pass: pass}, "", diag.Pos{})
}

// recallHosts gives the hosts that the step had before the run was resumed, as far as they are among all. Else it gives fresh.
func recallHosts(step *journal.Step, fresh, all []string) (hosts []string) {
	recalled, _ := step.Recall("hosts", func() (value.Value, error) { return value.ListOf(fresh), nil })
	if !step.Replayed() {
		return fresh
	}
	items, _ := value.Sequence(recalled)
	hosts = flatten(items)
	return without(hosts, without(hosts, all))
}

// inEarlierOrder keeps the order of a resumed play's hosts. New ones come last.
func inEarlierOrder(step *journal.Step, hosts []string) []string {
	known := recallHosts(step, hosts, hosts)
	if !step.Replayed() {
		return known
	}
	return append(known, without(hosts, known)...)
}

// nextBatch takes the play's nth batch from the hosts that are left.
func (p *play) nextBatch(n, size int, left []string) (names, rest []string) {
	size = min(size, len(left))
	if !p.serial {
		return left, nil
	}
	step := p.playStep(p.index, "batch", n)
	names = recallHosts(step, left[:size], left)
	step.End(false)
	if !step.Replayed() {
		return names, left[size:]
	}
	return names, without(left, names)
}

func without(hosts, others []string) []string {
	drop := make(map[string]bool, len(others))
	for _, name := range others {
		drop[name] = true
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(name string) bool { return drop[name] })
}
