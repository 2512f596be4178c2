package task

import (
	"cmp"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
)

// resultDetail is a result as callback plugins get it, with no_log applied.
func resultDetail(r *result) []byte {
	values := forCallbacks(r.values, r.noLog)
	values.Delete("failed")
	values.Delete("skipped")
	if items, _ := value.Sequence(r.values.Value("results")); r.looped {
		results := value.NewList()
		for _, item := range items {
			each, _ := item.(*value.Dict)
			results.Append(forCallbacks(each, r.noLog))
		}
		values.Set("results", results)
	}
	detail := value.DictOf("values", values, "action", r.task.Action.Written, "resolved_action", r.task.Action.FQCN)
	if !r.noLog {
		args := parsedArgs(r.task.Action, r.args, r.values)
		detail.Set("args", args)
		if r.user != "" && !r.looped && !values.Has("invocation") {
			values.Set("invocation", value.DictOf("module_args", cmp.Or[value.Value](args, value.NewDict(0))))
		}
	}
	if r.noLog || !r.looped {
		values.Set("_ansible_no_log", r.noLog)
	}
	if r.show && !r.noLog {
		values.Set("_ansible_verbose_always", true)
	}
	if r.gathersFacts() {
		values.Set("_ansible_verbose_override", true)
	}
	encoded, err := value.ToJSON(detail)
	if err != nil {
		encoded, _ = value.ToJSON(value.DictOf("values", value.DictOf("msg", "the result can't be shown: "+err.Error())))
	}
	return encoded
}

func forCallbacks(values *value.Dict, noLog bool) *value.Dict {
	if noLog {
		return value.DictOf("censored", censored, "changed", value.Truth(values.Value("changed")))
	}
	kept := value.NewDict(values.Len())
	kept.Update(values)
	kept.Delete("diff") // The event has it, with replaced secrets hidden too.
	return kept
}

func parsedArgs(action *playbook.Action, args, result *value.Dict) value.Value {
	parsed, _ := value.FromJSON(shownArgs(action, args, result)) // It is nil where there are none.
	return parsed
}

// Detail is a task as callback plugins get it when it starts: as written, with nothing rendered.
func Detail(t *playbook.Task, noLog bool) *value.Dict {
	detail := value.DictOf("id", t.ID, "named", t.Name.IsSet(), "resolved_action", t.Action.FQCN, "no_log", noLog)
	keywords := value.DictOf("when", settings(t.When))
	for name, setting := range map[string]playbook.Setting{
		"become": t.Become, "become_user": t.BecomeUser, "connection": t.Connection, "remote_user": t.RemoteUser,
		"delegate_to": t.DelegateTo, "run_once": t.RunOnce, "ignore_errors": t.IgnoreErrors,
		"ignore_unreachable": t.IgnoreUnreachable, "diff": t.Diff, "notify": t.Notify,
	} {
		if setting.IsSet() {
			keywords.Set(name, AsWritten(setting.Value))
		}
	}
	if t.Register != "" {
		keywords.Set("register", t.Register)
	}
	if t.Loop != nil {
		keywords.Set("loop", secret.Stars)
		if !noLog {
			keywords.Set("loop", AsWritten(t.Loop.Items.Value))
		}
		if t.Loop.Lookup != "" {
			keywords.Set("loop_with", t.Loop.Lookup)
		}
	}
	detail.Set("keywords", keywords)
	if args, _ := AsWritten(t.Args).(*value.Dict); !noLog {
		detail.Set("args", parsedArgs(t.Action, args, nil))
	}
	detail.Set("role", RoleDetail(t.Role))
	return detail
}

// RoleDetail is a role as callback plugins get it, or nil for none.
func RoleDetail(role *playbook.Role) value.Value {
	if role == nil {
		return nil
	}
	return value.DictOf("name", role.Name, "collection", role.Collection, "fqcn", role.FQCN, "path", role.Path)
}

func settings(all []playbook.Setting) *value.List {
	list := value.NewList()
	for _, setting := range all {
		list.Append(AsWritten(setting.Value))
	}
	return list
}

// AsWritten turns templates back into their text, and opens no vault.
func AsWritten(v value.Value) value.Value {
	switch v := v.(type) {
	case nil, bool, int, float64, string:
		return v
	case *value.Template:
		return v.Source
	case value.Deferred:
		return secret.Stars
	case *value.Dict:
		written := value.NewDict(v.Len())
		for key, item := range v.All() {
			written.Set(value.Str(key), AsWritten(item))
		}
		return written
	}
	items, isList := value.Sequence(v)
	if !isList {
		return value.Str(v)
	}
	written := value.NewList()
	for _, item := range items {
		written.Append(AsWritten(item))
	}
	return written
}
