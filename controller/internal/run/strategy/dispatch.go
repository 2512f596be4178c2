package strategy

import (
	"cmp"
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// dispatch is one task on its way to a set of hosts. The first of them decides
// the keywords that hold for all.
type dispatch struct {
	task  *playbook.Task
	at    frame
	id    uint32
	title string
	check bool
	// once runs the task for the first host alone; shared gives its results to all.
	once, shared bool
	// fatal makes one host's failure everyone's.
	fatal    bool
	throttle int
	hosts    int // How many take it.
	// stopped says that it was sent before its turn, and that a cancel has cut it short.
	stopped bool
}

func (b *batch) runTask(ctx context.Context, t *playbook.Task, at frame, hosts []*host) {
	b.dispatch(ctx, &dispatch{task: t, at: at}, hosts)
}

func (b *batch) dispatch(ctx context.Context, d *dispatch, hosts []*host) {
	t := d.task
	hosts = b.rehearsed(ctx, d, hosts)
	if len(hosts) == 0 {
		return
	}
	if err := b.plan(ctx, d, hosts[0]); err != nil {
		b.stop(err)
		return
	}
	if b.liveCount(d, hosts) == len(hosts) && !b.approved(ctx, d.title) {
		return
	}
	if t.Action.Is(playbook.Meta) {
		b.runMeta(ctx, d, hosts)
		return
	}
	if d.once {
		hosts = b.deciding(d, hosts)
	}
	d.hosts = len(hosts)
	d.check = d.check && b.allInCheckMode(ctx, d, hosts)
	b.announce(d, hosts)
	outcomes := b.fanOut(ctx, d, hosts)
	if ctx.Err() != nil {
		return
	}
	if _, err := b.Journal.Differences(); err != nil && !b.Journal.Rehearsing() {
		b.stop(err)
		return
	}
	b.conclude(d, hosts)
	b.runIncludes(ctx, d, hosts, outcomes)
}

func (b *batch) plan(ctx context.Context, d *dispatch, first *host) error {
	t := d.task
	d.title = t.Label(value.Str(t.Title()))
	scope, err := b.vars.Scope(ctx, first.Host, t, d.at.loops)
	if err != nil {
		return nil //nolint:nilerr // The task meets the same error, and fails on that host alone.
	}
	k := vars.Keywords{Renderer: b.Store.Env.Renderer(ctx, scope)}
	k.Renderer.HideWarnings(t.NoLog.IsSet() && t.NoLog.Value != false || b.Config.NoLog)
	d.title = t.Label(vars.Title(k.Renderer, t.Title()))
	d.shared, d.throttle = k.Bool(t.RunOnce, false), k.Int(t.Throttle, 0)
	d.fatal = k.Bool(t.AnyErrorsFatal, b.Config.AnyErrorsFatal)
	err = k.Err
	d.check = k.Bool(t.CheckMode, b.Check) // This may depend on a loop's item, and is only shown.
	bypasses := t.Action.Traits().OncePerBatch
	if !b.free {
		d.once = d.shared || bypasses
		d.fatal = d.fatal || d.once
		return err
	}
	if bypasses {
		return diag.Errorf(t.Pos, "%s runs once for all hosts, which the free strategy can't do", t.Action.Name).WithHint("use the linear strategy for this play")
	}
	if d.shared || d.fatal {
		b.Events.Warn(t.Pos, "run_once and any_errors_fatal have no effect under the free strategy")
	}
	d.shared, d.fatal = false, false
	return err
}

// allInCheckMode keeps a task that really changes one host from being shown as a prediction, for the sake of the first.
func (b *batch) allInCheckMode(ctx context.Context, d *dispatch, hosts []*host) bool {
	if len(hosts) < 2 || !value.IsRaw(d.task.CheckMode.Value) {
		return true
	}
	for _, h := range hosts[1:] {
		scope, err := b.vars.Scope(ctx, h.Host, d.task, d.at.loops)
		if err != nil {
			continue // The task fails there.
		}
		k := vars.Keywords{Renderer: b.Store.Env.Renderer(ctx, scope)}
		k.Renderer.HideWarnings(true) // The task renders it again.
		if !k.Bool(d.task.CheckMode, b.Check) {
			return false
		}
	}
	return true
}

// announce gives the task its id. Under the free strategy the first host to arrive does it for all.
func (b *batch) announce(d *dispatch, hosts []*host) {
	t := d.task
	if t.Action.Kind != playbook.Templated {
		b.Events.Public(t.Action.Written)
	}
	if !value.IsRaw(t.Title()) {
		b.Events.Public(d.title)
	}
	live := b.liveCount(d, hosts)
	if live == 0 {
		return
	}
	started := &eventsv1.TaskStarted{
		Name: d.title, Action: t.Action.Written, Position: emit.Position(t.Pos),
		Handler: t.Handler, Hosts: uint32(live), Check: d.check,
	}
	if b.free {
		b.mu.Lock()
		defer b.mu.Unlock()
		arrival := b.key(d, hosts[0])
		d.id = b.announced[arrival]
		if d.id != 0 {
			return
		}
		started.Hosts = 0
		defer func() { b.announced[arrival] = d.id }()
	}
	d.id = b.lastTask.Add(1)
	started.Detail = b.taskDetail(d, hosts)
	b.Events.Send(&eventsv1.Event{Task: d.id, Kind: &eventsv1.Event_TaskStarted{TaskStarted: started}})
}

func (b *batch) key(d *dispatch, h *host) task.Key {
	return task.Key{Play: b.index, Task: d.task.ID, Pass: h.passes[d.at.within]}
}

func (b *batch) job(d *dispatch, h *host) task.Job {
	limited := b.Config.Forks > 0 || d.throttle > 0 || b.serial
	return task.Job{
		Task: d.task, Key: b.key(d, h), ID: d.id, Play: b.vars, Host: h.Host, Loops: d.at.loops, Paced: !limited,
		ForAll: d.once, Outlook: b.outlookOf(d, h), Stopped: d.stopped,
	}
}

// fanOut runs the task on all hosts at once, or as many as forks and throttle allow.
func (b *batch) fanOut(ctx context.Context, d *dispatch, hosts []*host) []*task.Outcome {
	outcomes := make([]*task.Outcome, len(hosts))
	action := d.task.Action
	width := min(len(hosts), cmp.Or(max(d.throttle, 0), len(hosts)), cmp.Or(b.Config.Forks, len(hosts)))
	if action.Traits().Ordered {
		width = 1
	}
	// What the controller does by itself is over at once, so it may as well be told in order.
	inOrder := width == len(hosts) && action.Kind == playbook.Engine && !action.Traits().WaitsForHost
	if b.free {
		done, err := b.takeTurn(ctx, d)
		if err != nil {
			return outcomes
		}
		defer done()
	}
	b.Journal.Expect(min(width, b.liveCount(d, hosts)))
	b.forEachHost(ctx, len(hosts), width, func(i int) {
		outcomes[i] = b.Runner.Run(ctx, b.job(d, hosts[i]))
		if !inOrder && outcomes[i] != nil {
			b.settle(ctx, d, hosts[i], outcomes[i])
		}
	})
	for i, outcome := range outcomes {
		if inOrder && outcome != nil {
			b.settle(ctx, d, hosts[i], outcome)
		}
	}
	return outcomes
}

// takeTurn applies throttle and forks to hosts that walk by themselves.
func (b *batch) takeTurn(ctx context.Context, d *dispatch) (done func(), err error) {
	var held []*semaphore.Weighted
	done = func() {
		for _, limit := range held {
			limit.Release(1)
		}
	}
	for _, limit := range [...]*semaphore.Weighted{b.throttleOf(d), b.forks} {
		if limit == nil {
			continue
		}
		if err := limit.Acquire(ctx, 1); err != nil {
			done()
			return nil, err
		}
		held = append(held, limit)
	}
	return done, nil
}

// throttleOf is nil for a task that has no throttle.
func (b *batch) throttleOf(d *dispatch) *semaphore.Weighted {
	b.mu.Lock()
	defer b.mu.Unlock()
	if d.throttle > 0 && b.throttles[d.task.ID] == nil {
		b.throttles[d.task.ID] = semaphore.NewWeighted(int64(d.throttle))
	}
	return b.throttles[d.task.ID]
}

// conclude applies any_errors_fatal, which sends every host to the rescue, or out of the play.
func (b *batch) conclude(d *dispatch, hosts []*host) {
	stopped := func(h *host) bool { return h.isFailing() || h.phase == failed || h.record.unreachable }
	if d.fatal && len(b.those(hosts, stopped)) > 0 {
		hosts = b.hosts
		b.each(hosts, func(h *host) {
			if h.phase == running && d.shared && d.at.inRescuedBody {
				h.missesRescue = true
			}
			h.fail()
			if h.isFailing() && h.failure == noFailure && !d.at.rescuable {
				h.failure = anothers
			}
		})
		b.tooManyFailures = b.tooManyFailures || !d.at.rescuable && !d.once
	}
	b.review(d.at, hosts)
}
