package callback

import (
	"strings"

	"github.com/google/uuid"

	"github.com/drover-project/drover/controller/internal/lang/value"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// document is the callback json: the whole run as one object, at its end.
type document struct {
	Options
	hosts map[*task]*value.Dict
}

func (d *document) result(o *outcome) {
	if o.Item != nil {
		return
	}
	values := value.DictOf("action", o.task.action)
	values.Update(o.values)
	if o.is(eventsv1.Status_STATUS_FAILED) {
		values.Set("failed", true)
	}
	if o.is(eventsv1.Status_STATUS_SKIPPED) {
		values.Set("skipped", true)
	}
	diffs := value.NewList()
	for _, diff := range o.GetDiffs() {
		diffs.Append(value.DictOf("before", string(diff.GetBefore()), "after", string(diff.GetAfter()),
			"before_header", diff.GetBeforeHeader(), "after_header", diff.GetAfterHeader(), "prepared", diff.GetPrepared()))
		values.Set("diff", diffs)
	}
	if d.hosts[o.task] == nil {
		d.hosts[o.task] = value.NewDict(0)
	}
	d.hosts[o.task].Set(o.host, values)
}

func (s span) asJSON() *value.Dict {
	const layout = "2006-01-02T15:04:05.000000Z"
	duration := value.DictOf("start", s.start.UTC().Format(layout))
	if !s.end.IsZero() {
		duration.Set("end", s.end.UTC().Format(layout))
	}
	return value.DictOf("name", s.name, "id", uuid.NewString(), "path", s.path, "duration", duration)
}

func (d *document) end(run *record) error {
	plays := value.NewList()
	for _, p := range run.plays {
		tasks := value.NewList()
		for _, t := range p.tasks {
			hosts := value.NewDict(0)
			hosts.Update(d.hosts[t])
			tasks.Append(value.DictOf("task", t.asJSON(), "hosts", hosts))
		}
		plays.Append(value.DictOf("play", p.asJSON(), "tasks", tasks))
	}
	stats := value.NewDict(0)
	for _, h := range run.ended.GetRecap() {
		stats.Set(h.GetHost(), value.DictOf(
			"ok", int(h.GetOk()), "changed", int(h.GetChanged()), "failures", int(h.GetFailed()), "unreachable", int(h.GetUnreachable()),
			"skipped", int(h.GetSkipped()), "rescued", int(h.GetRescued()), "ignored", int(h.GetIgnored()),
		))
	}
	custom := value.NewDict(0)
	global := value.NewDict(0)
	if d.Config.ShowCustomStats {
		custom.Update(parse(run.ended.GetCustomStats()))
		global.Update(custom.Dict("_run"))
		custom.Delete("_run")
	}
	indent := max(d.Config.JSONIndent, 0)
	text, err := value.JSON{SortKeys: true, ASCII: true, Pretty: indent > 0, Indent: strings.Repeat(" ", indent)}.
		Append(nil, value.DictOf("plays", plays, "stats", stats, "custom_stats", custom, "global_custom_stats", global))
	// Spelt like this, what a CI runner would obey needs no escape that JSON lacks.
	show(d.Events, eventsv1.Level_LEVEL_CALLBACK_STDOUT, strings.ReplaceAll(string(text), "##", `#\u0023`)+"\n", false)
	return err
}
