package strategy

import (
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/task"
)

// detail is the play as callback plugins get it, or nil if there are none.
func (p *play) detail() []byte {
	if !p.Events.WantsDetail() {
		return nil
	}
	strategy := "linear"
	if p.free {
		strategy = "free"
	}
	encoded, _ := value.ToJSON(value.DictOf( // It holds only what JSON has.
		"index", p.index, "file", p.source.Pos.File, "line", p.source.Pos.Line, "dir", p.source.Dir,
		"hosts", value.ListOf(p.patterns), "strategy", strategy, "vars", task.AsWritten(p.source.Vars),
	))
	return encoded
}

// taskDetail is the task as callback plugins get it, or nil if there are none.
func (b *batch) taskDetail(d *dispatch, hosts []*host) []byte {
	if !b.Events.WantsDetail() {
		return nil
	}
	t := d.task
	detail := task.Detail(t, t.NoLog.IsSet() && t.NoLog.Value != false || b.Config.NoLog)
	tags, _ := b.Loader.TagsOf(t) // The task was selected by them.
	detail.Set("tags", value.ListOf(tags))
	if t.Handler && t.IncludedBy == nil {
		notified := value.NewList()
		for _, h := range hosts {
			notified.Append(h.Name)
		}
		detail.Set("notified", notified)
	}
	encoded, _ := value.ToJSON(detail) // It holds only what JSON has.
	return encoded
}
