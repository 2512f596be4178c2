package jinja

import (
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// maxNotices bounds what a template that warns in a long loop leaves behind.
const maxNotices = 100

// KeepNotices has the renderer remember what its templates warn of, and forget what they have so far.
func (r *Renderer) KeepNotices() { r.budget.notices = new([]Value) }

// TakeNotices returns what has been kept since the last call: a string for each warning,
// and a dict for each deprecated value that was read.
func (r *Renderer) TakeNotices() []Value {
	if r.budget.notices == nil {
		return nil
	}
	taken := *r.budget.notices
	*r.budget.notices = nil
	return taken
}

func (r *Renderer) keep(notice Value) {
	kept := r.budget.notices
	if kept != nil && len(*kept) < maxNotices && !slices.Contains(*kept, notice) {
		*kept = append(*kept, notice)
	}
}

// noteDeprecated warns if the module or plugin that made dict has deprecated the key.
func (f *frame) noteDeprecated(at site, dict *value.Dict, key Value) {
	notice := dict.Deprecation(key)
	if notice == nil {
		return
	}
	f.renderer.keep(notice)
	if !f.renderer.env.HideDeprecations {
		f.renderer.warn(at.pos(), "deprecated: "+value.Str(notice.Value("msg")))
	}
}
