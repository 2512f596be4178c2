package strategy

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/task"
)

// batch is a play under way on some of its hosts. Run.mu guards its fields, and its hosts'.
type batch struct {
	*play
	hosts    []*host
	names    []string // Of hosts.
	handlers handlers
	// firstMove is how many moves the play had before the batch.
	firstMove int
	// err ends the whole run, once the tasks that are under way have finished.
	err error
	// over stops the walk, as end_batch and too many failures do.
	over, tooManyFailures bool
	// overPercentage says that the failures are too many for max_fail_percentage.
	overPercentage bool
	// catchingUp says that the walk is that of hosts which had fallen behind.
	catchingUp bool

	// For the free strategy, where hosts reach a task at their own pace.
	announced map[task.Key]uint32
	throttles map[string]*semaphore.Weighted // By the task's id.
	forks     *semaphore.Weighted
}

func (p *play) runBatch(ctx context.Context, names []string) error {
	b := &batch{play: p, names: p.alive(names), firstMove: len(p.moves)}
	b.handlers.add(p.source.Handlers, nil)
	for _, name := range b.names {
		b.hosts = append(b.hosts, &host{Host: p.Store.Host(name), record: p.record(name), state: state{skipTo: p.start}})
	}
	p.start = ""
	p.vars.Unpublish()
	b.publishHosts()
	b.walk(ctx)
	b.failLockouts()
	err := cmp.Or(ctx.Err(), b.err)
	b.noteUnfinished(ctx, err != nil || b.tooManyFailures)
	if err != nil {
		return err
	}
	b.readmitEnded()
	failures := b.failures()
	if b.tooManyFailures {
		p.Events.Notify(eventsv1.Level_LEVEL_BANNER, "", "NO MORE HOSTS LEFT")
	}
	if b.overPercentage {
		p.hook("over_percentage", "", value.NewDict(0))
	}
	if b.tooManyFailures || failures == len(names) {
		return ErrStopped
	}
	return nil
}

func (b *batch) runFree(ctx context.Context, hosts []*host) {
	b.announced = map[task.Key]uint32{}
	b.throttles = map[string]*semaphore.Weighted{}
	var walking errgroup.Group
	switch forks := b.Config.Forks; {
	case forks > 0 && b.pinned:
		walking.SetLimit(forks)
	case forks > 0:
		b.forks = semaphore.NewWeighted(int64(forks))
	}
	for _, h := range hosts {
		walking.Go(func() error {
			b.runSections(ctx, []*host{h})
			return nil
		})
	}
	_ = walking.Wait() // None returns an error.
}

// runSections runs pre_tasks, roles with tasks, and post_tasks, each followed by its handlers.
func (b *batch) runSections(ctx context.Context, hosts []*host) {
	if b.gather != nil {
		b.runTask(ctx, b.gather, frame{}.before(slices.Concat(b.sections...)), b.those(hosts, func(h *host) bool {
			if h.lostAt != "" {
				return h.reaches(b.gather.ID)
			}
			return !b.gatherOnlyMissing || !h.Gathered() || b.replays(&dispatch{task: b.gather}, h)
		}))
	}
	for i, steps := range b.sections {
		entered := b.those(hosts, (*host).active)
		at := frame{guarded: b.forceHandlers}
		if len(steps) == 0 && b.forceHandlers {
			b.implicitMeta("noop", nil, entered)
		}
		b.runSteps(ctx, steps, at.before(slices.Concat(b.sections[i+1:]...)), entered)
		if b.forceHandlers {
			b.evenIfFailing(at, entered, b.positions(entered), func() { b.endSection(ctx, sectionEnd(i), at, entered) })
		} else {
			b.endSection(ctx, sectionEnd(i), at, entered)
		}
		b.review(frame{}, entered)
	}
}

func (b *batch) endSection(ctx context.Context, id string, at frame, hosts []*host) {
	hosts = b.those(hosts, func(h *host) bool {
		if h.active() && h.lostAt == id {
			h.lostAt = ""
		}
		return h.lostAt == ""
	})
	b.implicitMeta("flush_handlers", nil, b.those(hosts, func(h *host) bool { return len(h.topics)+len(h.notified) > 0 }))
	b.flushHandlers(ctx, id, at, hosts)
}

func (b *batch) stop(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.over = true
	b.err = cmp.Or(b.err, err)
}

// those returns the hosts that pass a test.
func (b *batch) those(hosts []*host, test func(*host) bool) []*host {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return !test(h) })
}

// each changes each of the hosts.
func (b *batch) each(hosts []*host, change func(*host)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, h := range hosts {
		change(h)
	}
}

// review retires the hosts whose failure is final, and applies max_fail_percentage.
func (b *batch) review(at frame, hosts []*host) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, h := range hosts {
		if h.isFailing() && !at.guarded {
			b.retire(h)
		}
	}
	if !b.free && b.maxFailures >= 0 && b.hostsChanged && !b.over {
		count := 0
		for _, h := range b.hosts {
			if h.record.failed {
				count++
			}
		}
		if float64(count)*100 > b.maxFailures*float64(len(b.hosts)) {
			b.over = true
			b.tooManyFailures = true
			b.overPercentage = true
			for _, h := range b.hosts {
				h.record.failed = true
			}
		}
	}
	if b.hostsChanged {
		b.publishHosts()
	}
}

// retire takes a host out of the run for good.
func (b *batch) retire(h *host) {
	b.rewind(h)
	h.phase = failed
	h.record.failed = true
	b.noteMove(h.Name, true)
}

func (b *batch) failures() (count int) {
	for _, h := range b.hosts {
		if h.record.out() {
			count++
		}
	}
	return count
}
