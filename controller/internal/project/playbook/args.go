package playbook

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// takesCommand reports whether a module's text is a command line, in which name=value is no argument.
func takesCommand(name string) bool {
	switch strings.TrimPrefix(shortName(name), "ansible.windows.") {
	case "command", "shell", "raw", "script", "win_command", "win_shell":
		return true
	}
	return false
}

func (a *Action) takesText() bool {
	return takesCommand(a.Written) || a.Traits().FreeForm || a.Kind == Templated || a.Kind == AgentPlugin ||
		a.Kind == Engine && slices.Contains([]string{Meta, IncludeTasks, importTasks, importPlaybook}, a.Name)
}

func authoredOf(s Setting) (authored, error) {
	v := s.Value
	if locked, ok := v.(value.Deferred); ok {
		var err error
		if v, err = locked.Force(); err != nil {
			return authored{}, diag.At(s.Pos, err)
		}
	}
	_, isTemplate := v.(*value.Template)
	return authored{value.Str(v), s.Pos, isTemplate}, nil
}

// arguments reads what follows a module's name.
func (r *reading) arguments(module string, s Setting) *value.Dict {
	if d, isDict := s.Value.(*value.Dict); isDict {
		return d
	}
	if isText(s.Value) {
		source, err := authoredOf(s)
		if err == nil {
			return r.pairs(module, source)
		}
		r.fail(err)
	} else if s.IsSet() {
		r.hintf(s.Pos, "write them as `name: value` lines, or put the text in quotes",
			"the arguments of %s must be a mapping or text, not %s", module, describe(s.Value))
	}
	return &value.Dict{Pos: s.Pos}
}

func (r *reading) pairs(module string, source authored) *value.Dict {
	args, err := parsePairs(source, takesCommand(module))
	if err != nil {
		r.fail(err)
		return &value.Dict{Pos: source.pos}
	}
	return args
}

// actionKeyword reads action or local_action, which hold a module's name and its arguments.
func (r *reading) actionKeyword(f field) (name value.Value, args *value.Dict) {
	line := f
	mapping, isMapping := f.Value.(*value.Dict)
	if isMapping {
		line = fieldOf(mapping, "module")
	}
	if !isText(line.Value) {
		r.wrongType(f, "a module's name and its arguments")
		return nil, nil
	}
	source, err := authoredOf(line.Setting)
	var words []string
	if err == nil {
		words, err = splitWords(strings.TrimSpace(source.text), source.pos)
	}
	if err != nil {
		r.fail(err)
		return nil, nil
	}
	module := strings.TrimSpace(strings.Join(words[:min(1, len(words))], ""))
	source.text = strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(source.text, " \t\n"), module), " \t\n")
	args = r.pairs(module, source)
	if isMapping {
		written := mapping.Clone()
		written.Delete("module")
		written.Delete("args")
		args = overlay(overlay(written, args), r.arguments(module, fieldOf(mapping, "args").Setting))
	}
	return source.part(module), args
}

func overlay(low, high *value.Dict) *value.Dict {
	if low.Len() == 0 {
		return high
	}
	both := low.Clone()
	for f := range fieldsOf(high) {
		both.SetAt(f.name, f.Value, f.at, f.Pos)
	}
	return both
}

// mergeArgs puts the args keyword under a task's arguments.
func (r *reading) mergeArgs(t *Task, f field) {
	switch v := f.Value.(type) {
	case nil:
	case *value.Dict:
		t.Args = overlay(v, t.Args)
	case *value.Template:
		t.DynamicArgs = append(t.DynamicArgs, f.Setting)
	default:
		r.wrongType(f, "a mapping, or a template that gives one")
	}
}

// settle finishes a task whose action is known.
func (r *reading) settle(t *Task) {
	t.Refusal = t.Action.refusal
	if raw := fieldOf(t.Args, RawParams); raw.IsSet() && !t.Action.takesText() {
		t.Args = t.Args.Clone()
		t.Args.Delete(RawParams)
		if _, isTemplate := raw.Value.(*value.Template); isTemplate {
			t.DynamicArgs = append(slices.Clip(t.DynamicArgs), raw.Setting)
		} else if t.Refusal == nil && strings.TrimSpace(value.Str(raw.Value)) != "" {
			t.Refusal = diag.Errorf(raw.Pos, "%s does not support raw params: it takes only name=value, and some of this text is not that", t.Action.Written).
				WithHint("put quotes around a value that has spaces, or write the arguments as a mapping")
		}
	}
	for key := range t.Args.All() {
		if name, _ := key.(string); strings.HasPrefix(name, "_ansible_") {
			r.failf(fieldOf(t.Args, name).at, "the argument %s is not allowed, since the prefix _ansible_ is reserved for internal use only.", name)
		}
	}
	r.dropUnread(t)
	value.Freeze(t.Args)
	t.Defaults = t.DefaultsOf(t.Action)
	t.Action = r.For(t.Action, certainArgs(t.Args))
	if t.Refusal == nil {
		t.Refusal = refusalOf(t)
	}
}

// dropUnread warns of the unknown parameters of the actions that Ansible lets have any.
func (r *reading) dropUnread(t *Task) {
	module := t.Action.Spec
	if module == nil || module.Name != "raw" && module.Name != "fetch" {
		return
	}
	for f := range fieldsOf(t.Args) {
		if _, known := module.Param(f.name); !known && f.name != RawParams {
			r.warnf(f.at, "%s has no parameter %q, so it has no effect", t.Action.Written, f.name)
			t.Args = t.Args.Clone()
			t.Args.Delete(f.name)
		}
	}
}

// Bind returns t with its Templated action replaced by the one called name.
func (l *Loader) Bind(t *Task, name string) (*Task, error) {
	action, err := l.resolve(name, t.Action.Template.Pos, t.Collections)
	if err != nil {
		return nil, err
	}
	if action.Kind == Engine && slices.Contains(structuralActions, action.Name) {
		return nil, diag.Errorf(t.Action.Template.Pos, "%s can't be chosen by a template", name).WithHint("write it as a task of its own, with a when")
	}
	bound, r := *t, l.newReading()
	bound.Action = action
	r.settle(&bound)
	return &bound, r.err()
}
