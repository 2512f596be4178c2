package task

import (
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// noteDeprecations tells a registered result of the conditions that Ansible means to stop accepting.
func (e *execution) noteDeprecations(r *result) {
	braced := e.scope.TakeMetBraces() || r.bracedWhen
	if !braced || r.task.Register == "" {
		return
	}
	notice := value.DictOf("msg", "a condition is an expression already, so write it without {{ }}",
		"version", "2.23", "collection_name", "ansible.builtin")
	earlier, _ := value.Sequence(r.values.Value("deprecations"))
	r.values.Set("deprecations", value.NewList(append(slices.Clip(earlier), notice)...))
}
