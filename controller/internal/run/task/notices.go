package task

import (
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// keepNotices starts afresh on what the task's templates warn of. Only a registered result has a use for it.
func (e *execution) keepNotices() {
	if e.Task.Register != "" {
		e.scope.TakeMetBraces()
		e.renderer.KeepNotices()
	}
}

// takeNotices returns the templates' notices, and one for conditions of the kind that Ansible means to stop accepting.
func (e *execution) takeNotices() []value.Value {
	notices := e.renderer.TakeNotices()
	if e.scope.TakeMetBraces() && e.Task.Register != "" {
		notices = append(notices, value.DictOf("msg", "a condition is an expression already, so write it without {{ }}",
			"version", "2.23", "collection_name", "ansible.builtin"))
	}
	return notices
}

// addNotices lists each notice once under the result's warnings or deprecations.
func (r *result) addNotices(notices []value.Value) {
	for _, notice := range notices {
		key := "deprecations"
		if _, isText := notice.(string); isText {
			key = "warnings"
		}
		listed, _ := value.Sequence(r.values.Value(key))
		text := value.Repr(notice)
		if !slices.ContainsFunc(listed, func(earlier value.Value) bool { return value.Repr(earlier) == text }) {
			r.values.Set(key, value.NewList(append(slices.Clip(listed), notice)...))
		}
	}
}

var noticeKeys = [...]string{"warnings", "deprecations"}

// loopNotices is the notices of a loop's items, by key. They belong to the loop's own result.
type loopNotices [len(noticeKeys)][]value.Value

// takeFrom returns an item's values without its notices.
func (n *loopNotices) takeFrom(values *value.Dict) *value.Dict {
	for i, key := range noticeKeys {
		if listed, _ := value.Sequence(values.Value(key)); len(listed) > 0 {
			n[i] = append(n[i], listed...)
			values = values.Clone()
			values.Delete(key)
		}
	}
	return values
}

func (n *loopNotices) addTo(values *value.Dict) {
	for i, key := range noticeKeys {
		if len(n[i]) > 0 {
			values.Set(key, value.NewList(n[i]...))
		}
	}
}
