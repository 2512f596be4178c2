package strategy

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// runMeta steers the play. Meta tasks don't count in the recap.
func (b *batch) runMeta(ctx context.Context, d *dispatch, hosts []*host) {
	verb := value.Str(d.task.Args.Value(playbook.RawParams))
	if isForAll(d.task) {
		d.once = true
		hosts = b.deciding(d, hosts)
	}
	b.announce(d, hosts)
	var chosen []*host
	for _, h := range hosts {
		if chosenVerb, ok := b.metaFor(ctx, d, h); ok {
			verb, chosen = chosenVerb, append(chosen, h)
		}
	}
	if len(chosen) > 0 {
		b.traceMeta(verb, chosen)
		if err := b.carryOut(ctx, d, verb, chosen); err != nil {
			b.stop(diag.At(d.task.Pos, err))
		}
	}
	b.review(d.at, hosts)
}

// isForAll reports whether the task is a meta that acts on all hosts. The first decides.
func isForAll(t *playbook.Task) bool {
	verbs := []string{"clear_facts", "clear_host_errors", "end_batch", "end_play", "refresh_inventory"}
	return t.Action.Is(playbook.Meta) && slices.Contains(verbs, value.Str(t.Args.Value(playbook.RawParams)))
}

// metaFor says what the task asks of a host, if its condition holds there.
func (b *batch) metaFor(ctx context.Context, d *dispatch, h *host) (verb string, holds bool) {
	step := b.OpenStep(b.job(d, h), "")
	ctx = step.Bind(ctx)
	scope, err := b.vars.Scope(ctx, h.Host, d.task, d.at.loops)
	if err == nil {
		ctx, undecided := b.OverseeMeta(ctx, b.job(d, h), scope)
		k := vars.Keywords{Renderer: b.Store.Env.Renderer(scope.Bind(ctx), scope)}
		if _, holds, err = scope.All(k.Renderer, d.task.When); holds {
			verb, err = k.Text(playbook.Setting{Value: d.task.Args.Value(playbook.RawParams), Pos: d.task.Pos}, ""), k.Err
		}
		if undecided() {
			return "", false
		}
	}
	if step != nil && ctx.Err() == nil {
		step.Request = journal.Digest(verb, holds)
		step.End(err != nil)
	}
	if err != nil {
		b.failHost(d, h, err)
		return "", false
	}
	if !holds && !step.Replayed() {
		skipped := &eventsv1.Result{Status: eventsv1.Status_STATUS_SKIPPED}
		if b.Config.Verbosity >= 2 {
			reason := value.Str(d.task.Args.Value(playbook.RawParams)) + " conditional evaluated to False, continuing execution for " + h.Name
			skipped.Values, _ = value.ToJSON(value.DictOf("skip_reason", reason)) // Text always has a JSON form.
			b.Events.Notify(eventsv1.Level_LEVEL_INFO, "", "META: "+reason)
		}
		b.Events.Send(&eventsv1.Event{Host: h.Name, Task: d.id, Kind: &eventsv1.Event_Result{Result: skipped}})
	}
	return verb, holds
}

// traceMeta says at -vv what a meta task does, since it has no result that would show it.
func (b *batch) traceMeta(verb string, hosts []*host) {
	if b.Config.Verbosity < 2 {
		return
	}
	say := func(text string) { b.Events.Notify(eventsv1.Level_LEVEL_INFO, "", "META: "+text) }
	switch verb {
	case "end_host":
		for _, h := range hosts {
			say("ending play for " + h.Name)
		}
	case "end_play", "end_batch", "end_role":
		say("ending " + strings.TrimPrefix(verb, "end_"))
	default:
		say(verb)
	}
}

func (b *batch) carryOut(ctx context.Context, d *dispatch, verb string, hosts []*host) (err error) {
	switch verb {
	case "noop":
	case "flush_handlers":
		if d.task.Handler {
			return diag.Errorf(d.task.Pos, "flush_handlers can't be used in a handler")
		}
		b.flushHandlers(ctx, d.task.ID, d.at, hosts)
	case "end_host":
		b.each(hosts, func(h *host) {
			h.phase = ended
			b.noteMove(h.Name, true)
		})
	case "end_role":
		if d.task.Role == nil || d.task.Handler {
			return diag.Errorf(d.task.Pos, "end_role can only be used among the tasks of a role")
		}
		b.each(hosts, func(h *host) { h.leaving = d.at.roleKey(d.task.Role) })
	case "end_batch", "end_play":
		b.endBatch(verb == "end_play")
	case "clear_host_errors":
		b.clearErrors()
	case "clear_facts":
		for _, h := range b.hosts {
			err = errors.Join(err, h.ClearFacts())
		}
	case "reset_connection":
		for _, h := range hosts {
			if b.replays(d, h) {
				continue
			}
			if problem := b.ResetConnection(ctx, b.job(d, h)); problem != nil {
				b.failHost(d, h, problem)
			}
		}
	case "refresh_inventory":
		return b.Store.Inventory.Refresh(ctx)
	default:
		return diag.Errorf(d.task.Pos, "'%s' is not something that meta can do", verb).WithHint("use one of clear_facts, " +
			"clear_host_errors, end_batch, end_host, end_play, end_role, flush_handlers, noop, refresh_inventory, reset_connection")
	}
	return err
}

func (b *batch) endBatch(andPlay bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.over = true
	b.ended = b.ended || andPlay
}

// clearErrors gives all the play's hosts back to later plays, and lets those that are in an always section go on.
func (b *batch) clearErrors() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tooManyFailures = b.overPercentage // What any_errors_fatal began is lifted with the failures.
	// A host that is out has moved since errors were last cleared, or max_fail_percentage has failed its batch.
	names := slices.Clone(b.names)
	for _, move := range b.moves[b.clearedMoves:] {
		names = append(names, move.host)
	}
	b.clearedMoves = len(b.moves)
	for _, name := range names {
		record := b.record(name)
		if record.out() {
			b.noteMove(name, false)
		}
		record.failed = false
		record.unreachable = false
	}
	for _, h := range b.hosts {
		wasGone := h.gone()
		h.clearFailure()
		if wasGone {
			b.noteMove(h.Name, h.gone())
		}
	}
}
