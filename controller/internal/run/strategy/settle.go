package strategy

import (
	"cmp"
	"context"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// settle applies a host's outcome to its variables, its state and the recap, and reports it.
func (b *batch) settle(ctx context.Context, d *dispatch, h *host, outcome *task.Outcome) {
	event := outcome.Event
	status := event.GetStatus()
	succeeded := status == eventsv1.Status_STATUS_OK || status == eventsv1.Status_STATUS_CHANGED
	takers := []*host{h}
	if d.shared {
		takers = b.those(b.hosts, func(h *host) bool { return !h.record.unreachable })
	}
	if succeeded {
		b.learn(takers, outcome.Learned)
	}
	if d.task.Register != "" {
		registered := value.DictOf(d.task.Register, outcome.Values)
		var authored []string
		if outcome.Authored {
			authored = []string{d.task.Register}
		}
		for _, taker := range takers {
			taker.Set(registered, authored...)
		}
	}
	if succeeded && outcome.Changed {
		b.notify(ctx, d.task, h, outcome.Notify)
	}
	if succeeded && len(outcome.Includes) > 0 {
		return // Each include is counted and reported once it has loaded.
	}
	outcome.Includes = nil
	b.report(d, h, outcome)
}

// report counts a result, moves a failed host on to its rescue or out, and sends the event.
func (b *batch) report(d *dispatch, h *host, outcome *task.Outcome) {
	event := outcome.Event
	event.Rescued = event.GetStatus() == eventsv1.Status_STATUS_FAILED && !event.GetIgnored() && d.at.rescuable
	if event.GetRescued() {
		h.Set(value.DictOf("ansible_failed_task", describeTask(d.task, d.title, cmp.Or(outcome.Args, d.task.Args)), "ansible_failed_result", outcome.Values))
	}
	b.count(d, h, event, outcome.Changed)
	if outcome.Replayed {
		return
	}
	b.Events.Send(&eventsv1.Event{Host: h.Name, Task: d.id, Kind: &eventsv1.Event_Result{Result: event}})
}

func (b *batch) count(d *dispatch, h *host, event *eventsv1.Result, changed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	counts := h.record.counts(h.Name)
	switch status := event.GetStatus(); {
	case status == eventsv1.Status_STATUS_CANCELLED:
		return
	case status == eventsv1.Status_STATUS_SKIPPED:
		counts.Skipped++
		return
	case event.GetFailure() == nil || event.GetIgnored():
		counts.Ok++
		if changed {
			counts.Changed++
		}
		if event.GetIgnored() {
			counts.Ignored++
		}
	case status == eventsv1.Status_STATUS_UNREACHABLE:
		counts.Unreachable++
		h.record.unreachable = true
		h.phase = ended
		h.lostAt = cmp.Or(d.at.flush, d.task.ID)
		b.noteMove(h.Name, true)
	case event.GetRescued():
		counts.Rescued++
		h.fail()
	default:
		counts.Failed++
		h.fail()
		h.failure = unrescued
		b.noteMove(h.Name, true)
	}
	if role := d.task.Role; role != nil && event.GetStatus() != eventsv1.Status_STATUS_UNREACHABLE {
		h.startRole(d.at.roleKey(role))
	}
}

// failHost fails a host for a fault that ignore_errors doesn't cover, such as a missing include.
func (b *batch) failHost(d *dispatch, h *host, err error) {
	b.failHostHiding(d, h, err, d.task.NoLog.Value == true || b.Config.NoLog)
}

func (b *batch) failHostHiding(d *dispatch, h *host, err error, noLog bool) {
	values := value.DictOf("failed", true, "changed", false, "msg", err.Error(), "reason", err.Error())
	event := &eventsv1.Result{Status: eventsv1.Status_STATUS_FAILED, Failure: b.Events.Failure(diag.At(d.task.Pos, err)), NoLog: noLog}
	if noLog {
		event.Failure = task.Censored(event.GetFailure())
	}
	b.report(d, h, &task.Outcome{Values: value.Freeze(values), Event: event, Replayed: b.Journal.Fail(b.journalKey(d, h))})
}

// describeTask is ansible_failed_task. What it holds of the playbook is text, never a template.
func describeTask(t *playbook.Task, title string, given *value.Dict) *value.Dict {
	name := ""
	if t.Name.IsSet() {
		name = strings.TrimPrefix(title, t.Label(""))
	}
	when, tags := value.NewList(), value.NewList()
	for _, condition := range t.When {
		when.Append(value.Str(condition.Value))
	}
	for _, tag := range t.Tags {
		tags.Append(value.Str(tag.Value))
	}
	args := value.NewDict(given.Len())
	for key, v := range given.All() {
		if value.IsRaw(v) {
			v = value.Str(v)
		}
		args.Set(key, v)
	}
	var register value.Value
	if t.Register != "" {
		register = t.Register
	}
	return value.Freeze(value.DictOf("name", name, "action", t.Action.Written, "_resolved_action", t.Action.FQCN,
		"args", args, "when", when, "tags", tags, "register", register))
}
