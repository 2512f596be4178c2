package vars

import (
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
)

// reservedNames is what Ansible asks users not to call a variable: the templates' functions, and the keywords.
var reservedNames = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for name := range strings.FieldsSeq(`
		cycler dict joiner lipsum lookup namespace now omit q query range undef
		action always any_errors_fatal args async async_val become become_exe become_flags become_method become_user
		block changed_when check_mode collections connection debugger delay delegate_facts delegate_to diff environment
		fact_path failed_when force_handlers gather_facts gather_timeout handlers hosts ignore_errors ignore_unreachable
		local_action loop loop_control loop_with max_fail_percentage module_defaults name no_log notify order poll port
		post_tasks pre_tasks register remote_user rescue retries roles run_once serial strategy tags tasks throttle
		timeout until validate_argspec vars_files vars_prompt when with_`) {
		names[name] = true
	}
	return names
})

// warnOfReserved names each of vars that has a reserved name. Its cost does not grow with vars.
func (s *Store) warnOfReserved(vars *value.Dict) {
	reserved := reservedNames()
	warn := func(name string) {
		pos, _ := vars.Where(name)
		s.Warn(pos, "the variable name '"+name+"' is reserved for a keyword or a function; choose another")
	}
	switch {
	case s.Warn == nil:
	case vars.Len() < len(reserved):
		for key := range vars.All() {
			if name, _ := key.(string); reserved[name] {
				warn(name)
			}
		}
	default:
		for name := range reserved {
			if vars.Has(name) {
				warn(name)
			}
		}
	}
}

// checkNames looks at the variables of a task when the first host comes to it.
// Those that differ from host to host are checked as they are listed or set.
func (p *Play) checkNames(task *playbook.Task, scope *Scope) {
	if _, done := p.checked.Load(task); done {
		return
	}
	p.checked.Store(task, true)
	for _, layer := range scope.layers {
		if layer.Label != magicLabel && !layer.Data {
			p.store.warnOfReserved(layer.Vars)
		}
	}
}

// checkNames says nothing for a fork, whose tasks may never run.
func (h *Host) checkNames(vars *value.Dict) {
	if h.origin == nil {
		h.store.warnOfReserved(vars)
	}
}
