package strategy

import (
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/task"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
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
		"prompts", p.promptDetails(),
	))
	return encoded
}

// promptDetails lists what vars_prompt has asked for, under the names of the hook's parameters.
func (p *play) promptDetails() value.Value {
	asked := value.NewList()
	for _, prompt := range p.asked {
		asked.Append(value.DictOf("varname", prompt.Name, "private", prompt.Private, "prompt", prompt.Prompt,
			"encrypt", prompt.Encrypt, "confirm", prompt.Confirm, "salt_size", prompt.SaltSize, "salt", prompt.Salt,
			"default", prompt.Default))
	}
	return task.AsWritten(asked)
}

// hook tells callback plugins of a moment that has no event of its own.
func (p *play) hook(name, host string, detail *value.Dict) {
	encoded, _ := value.ToJSON(detail) // It holds only what JSON has.
	p.Events.TellListener(&eventsv1.Event{Host: host, Kind: &eventsv1.Event_Hook{Hook: &eventsv1.Hook{Name: name, Detail: encoded}}})
}

// implicitMeta tells callback plugins of a meta task that Ansible would add here, for the hosts that are still at work.
func (b *batch) implicitMeta(verb string, role *playbook.Role, hosts []*host) {
	if !b.Events.WantsDetail() {
		return
	}
	detail := value.DictOf("verb", verb, "role", task.RoleDetail(role))
	for _, h := range b.those(hosts, func(h *host) bool { return h.active() && h.lostAt == "" && !b.over }) {
		b.hook("implicit_meta", h.Name, detail)
	}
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
