package strategy

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// batch is a play under way on some of its hosts. Run.mu guards its fields, and its hosts'.
type batch struct {
	*play
	hosts    []*host
	handlers handlers
	// err ends the whole run, once the tasks that are under way have finished.
	err error
	// over stops the walk, as end_batch and too many failures do.
	over, tooManyFailures bool

	// For the free strategy, where hosts reach a task at their own pace.
	announced map[visit]uint32
	throttles map[*playbook.Task]chan struct{}
	forks     chan struct{}
}

// host is one host's progress through a batch.
type host struct {
	*vars.Host
	record *record
	// failing is set from a failure until a rescue takes the host.
	failing bool
	// doomed is set once no rescue awaits the host, and pardoned if clear_host_errors then lets it go on.
	doomed, pardoned bool
	// ended hosts take no more part in the play, and retired ones have left it by failing.
	ended, retired bool
	// skipTo is the task of --start-at-task, and leaving the role of end_role.
	skipTo  *playbook.Task
	leaving *playbook.Role
	// roles holds the keys of roles that have run a task (false) and that have then finished (true).
	roles map[string]bool
	// topics is what has been notified since the last flush, which finds the handlers for it.
	topics   []string
	notified map[*playbook.Task]bool
	visits   map[*playbook.Task]int
}

func (h *host) active() bool { return !h.failing && !h.ended && h.leaving == nil }
func (h *host) gone() bool   { return h.ended || h.retired || h.doomed }

func (p *play) runBatch(ctx context.Context, names []string) error {
	b := &batch{play: p}
	b.handlers.add(p.source.Handlers, nil)
	alive := p.alive(names)
	for _, name := range alive {
		b.hosts = append(b.hosts, &host{Host: p.Store.Host(name), record: p.record(name), skipTo: p.start})
	}
	p.start = nil
	p.vars.SetBatch(alive)
	b.publishHosts()
	if p.free {
		b.runFree(ctx)
	} else {
		b.runSections(ctx, b.hosts)
	}
	if err := cmp.Or(ctx.Err(), b.err); err != nil {
		return err
	}
	p.hostsChanged = p.hostsChanged || slices.ContainsFunc(b.hosts, (*host).gone) // An ended host counts again after its batch.
	failures := b.failures()
	if b.tooManyFailures {
		p.Events.Notify(eventsv1.Level_LEVEL_BANNER, "", "NO MORE HOSTS LEFT")
	}
	if b.tooManyFailures || failures == len(names) {
		return ErrStopped
	}
	return nil
}

func (b *batch) runFree(ctx context.Context) {
	b.announced, b.throttles = map[visit]uint32{}, map[*playbook.Task]chan struct{}{}
	var walking errgroup.Group
	switch forks := b.Config.Forks; {
	case forks > 0 && b.pinned:
		walking.SetLimit(forks)
	case forks > 0:
		b.forks = make(chan struct{}, forks)
	}
	for _, h := range b.hosts {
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
		b.runTask(ctx, b.gather, frame{}, b.those(hosts, func(h *host) bool { return !b.gatherOnlyMissing || !h.Gathered() }))
	}
	for _, steps := range b.sections {
		entered := b.those(hosts, (*host).active)
		at := frame{guarded: b.forceHandlers}
		b.runSteps(ctx, steps, at, entered)
		if b.forceHandlers {
			b.evenIfFailing(entered, func() { b.flushHandlers(ctx, at, entered) })
		} else {
			b.flushHandlers(ctx, at, entered)
		}
		b.review(frame{}, entered)
	}
}

func (b *batch) stop(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.over, b.err = true, cmp.Or(b.err, err)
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
		if h.failing && !at.guarded && !h.retired {
			h.retired, h.record.failed, b.hostsChanged = true, true, true
		}
	}
	if !b.free && b.maxFailures >= 0 && b.hostsChanged && !b.over {
		failed := 0
		for _, h := range b.hosts {
			if h.record.failed {
				failed++
			}
		}
		if float64(failed)*100 > b.maxFailures*float64(len(b.hosts)) {
			b.over, b.tooManyFailures = true, true
			for _, h := range b.hosts {
				h.record.failed = true
			}
		}
	}
	b.publishHosts()
}

func (b *batch) failures() (count int) {
	for _, h := range b.hosts {
		if h.record.out() {
			count++
		}
	}
	return count
}

// publishHosts brings ansible_play_hosts and its kin up to date.
func (b *batch) publishHosts() {
	if !b.hostsChanged {
		return
	}
	b.hostsChanged = false
	var inBatch []string
	gone := map[string]bool{}
	for _, h := range b.hosts {
		if gone[h.Name] = h.gone(); !gone[h.Name] {
			inBatch = append(inBatch, h.Name)
		}
	}
	b.vars.SetHosts(b.play.hosts, slices.DeleteFunc(b.alive(b.play.hosts), func(name string) bool { return gone[name] }))
	b.vars.SetBatch(inBatch)
}
