package playbook

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// The keywords of each kind of entry.
var (
	commonKeywords = []string{
		"any_errors_fatal", "become", "become_exe", "become_flags", "become_method", "become_user", "check_mode",
		"collections", "connection", "debugger", "diff", "environment", "ignore_errors", "ignore_unreachable",
		"module_defaults", "name", "no_log", "port", "remote_user", "run_once", "tags", "throttle", "timeout", "vars",
	}
	playKeywords = []string{
		"fact_path", "force_handlers", "gather_facts", "gather_subset", "gather_timeout", "handlers", "hosts",
		"max_fail_percentage", "order", "post_tasks", "pre_tasks", "roles", "serial", "strategy", "tasks", "user",
		"validate_argspec", "vars_files", "vars_prompt",
	}
	roleKeywords  = []string{"delegate_facts", "delegate_to", "role", "when"}
	blockKeywords = []string{"always", "block", "delegate_facts", "delegate_to", "notify", "rescue", "when"}
	taskKeywords  = []string{
		"action", "args", "async", "changed_when", "delay", "delegate_facts", "delegate_to", "failed_when",
		"local_action", "loop", "loop_control", "notify", "poll", "register", "retries", "until", "when",
	}
	// A dynamic include takes only these, and passes only its vars on.
	includeKeywords = []string{
		"action", "args", "collections", "debugger", "ignore_errors", "listen", "loop", "loop_control", "name",
		"no_log", "register", "run_once", "tags", "timeout", "vars", "when",
	}
)

// single returns the place of a keyword of which the innermost counts, or nil.
func (k *Keywords) single(name string) *Setting {
	switch name {
	case "any_errors_fatal":
		return &k.AnyErrorsFatal
	case "become":
		return &k.Become
	case "become_exe":
		return &k.BecomeExe
	case "become_flags":
		return &k.BecomeFlags
	case "become_method":
		return &k.BecomeMethod
	case "become_user":
		return &k.BecomeUser
	case "check_mode":
		return &k.CheckMode
	case "connection":
		return &k.Connection
	case "debugger":
		return &k.debugger
	case "delegate_facts":
		return &k.DelegateFacts
	case "delegate_to":
		return &k.DelegateTo
	case "diff":
		return &k.Diff
	case "ignore_errors":
		return &k.IgnoreErrors
	case "ignore_unreachable":
		return &k.IgnoreUnreachable
	case "no_log":
		return &k.NoLog
	case "notify":
		return &k.Notify
	case "port":
		return &k.Port
	case "remote_user":
		return &k.RemoteUser
	case "run_once":
		return &k.RunOnce
	case "throttle":
		return &k.Throttle
	case "timeout":
		return &k.Timeout
	}
	return nil
}

// heir works out the scope inside an entry from the entry's keywords.
type heir struct {
	scope
	r       *reading
	copied  bool
	label   string // Of the entry's vars.
	ownVars *value.Dict
}

// heirOf starts on an entry. It reads collections first, since other keywords hold names.
func (r *reading) heirOf(in scope, entry *value.Dict, label string) heir {
	h := heir{scope: in, r: r, label: label}
	if f := fieldOf(entry, "collections"); f.IsSet() {
		h.own().Collections = r.collections(f)
	}
	return h
}

func (h *heir) own() *Keywords {
	if !h.copied {
		k := *h.keywords
		h.keywords, h.copied = &k, true
	}
	return h.keywords
}

// take applies a keyword that passes down, and ignores any other.
func (h *heir) take(f field) {
	switch f.name {
	case "vars":
		h.ownVars = h.r.variables(f)
		h.vars = addLayer(h.vars, h.label, h.ownVars)
	case "when":
		h.own().When = slices.Concat(h.keywords.When, itemsOf(f.Setting))
	case "environment":
		h.own().Environment = slices.Concat(h.keywords.Environment, itemsOf(f.Setting))
	case "tags":
		h.own().Tags = slices.Concat(h.keywords.Tags, h.r.tags(f))
	case "module_defaults":
		h.own().defaults = slices.Concat(h.keywords.defaults, h.r.moduleDefaults(f))
	default:
		if outer := h.keywords.single(f.name); outer != nil {
			if outer.IsSet() && value.IsRaw(f.Value) {
				inherited := *outer
				f.Outer = &inherited
			}
			*h.own().single(f.name) = f.Setting
		}
	}
}

func (r *reading) tags(f field) []Setting {
	switch v := f.Value.(type) {
	case string:
		var tags []Setting
		for tag := range strings.SplitSeq(v, ",") {
			tags = append(tags, Setting{Value: strings.TrimSpace(tag), Pos: f.Pos})
		}
		return tags
	case *value.Template, *value.List:
		if tags := itemsOf(f.Setting); !slices.ContainsFunc(tags, func(tag Setting) bool { return isCollection(tag.Value) }) {
			return tags
		}
	}
	r.wrongType(f, "a name or a list of names")
	return nil
}

func (r *reading) collections(f field) []string {
	var names []string
	for _, item := range itemsOf(f.Setting) {
		name, ok := item.Value.(string)
		if !ok {
			r.failf(item.Pos, "a collection must be named by plain text, not %s", describe(item.Value))
			continue
		}
		names = append(names, name)
	}
	return names
}
