package playbook

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/internal/diag"
)

// implicitTask makes a task that Ansible adds by itself.
func (r *reading) implicitTask(name, module string, args *value.Dict, pos diag.Pos, in scope) *Task {
	args.Pos = pos
	t := &Task{
		Pos: pos, Name: Setting{Value: name, Pos: pos}, Keywords: in.keywords, Args: args, Vars: in.vars, IncludeParams: in.params,
		Role: in.role, IncludedBy: in.includedBy, SearchPath: in.searchPath, around: in, implicit: true,
		Action: r.mustResolve(module, pos, nil),
	}
	r.settle(t)
	return t
}

func taggedAlways(in scope, pos diag.Pos) scope {
	keywords := *in.keywords
	keywords.Tags = append(slices.Clip(keywords.Tags), Setting{Value: "always", Pos: pos})
	in.keywords = &keywords
	return in
}

// preamble is the scope of the tasks that start a play. They run under any tags unless the play has its own.
func preamble(in scope, pos diag.Pos) scope {
	if len(in.keywords.Tags) == 0 {
		in = taggedAlways(in, pos)
	}
	keywords := *in.keywords
	keywords.RunOnce, in.keywords = Setting{}, &keywords
	return in
}

func (r *reading) gatherTask(entry *value.Dict, in scope) *Task {
	args := value.NewDict(0)
	for _, name := range [...]string{"gather_subset", "gather_timeout", "fact_path"} {
		if f := fieldOf(entry, name); f.IsSet() {
			args.SetAt(name, f.Value, f.at, f.Pos)
		}
	}
	return r.implicitTask("Gathering Facts", "gather_facts", args, entry.Pos, preamble(in, entry.Pos))
}

func (r *reading) validationTask(name string, spec, provided, context *value.Dict, in scope) *Task {
	args := value.DictOf(
		"argument_spec", cmp.Or(spec.Dict("options"), value.NewDict(0)),
		"provided_arguments", cmp.Or(provided, value.NewDict(0)),
		"validate_args_context", context,
	)
	return r.implicitTask(name, content.Builtin+"."+ValidateArgumentSpec, args, spec.Pos, in)
}

// yamlFile returns the file that stem names with an extension of YAML's, if any.
func (l *Loader) yamlFile(stem string) string {
	for _, extension := range l.opts.Config.YAMLExtensions {
		if l.view().IsFile(stem + extension) {
			return stem + extension
		}
	}
	return ""
}

// roleValidation checks the arguments of the role in scope, if it has a specification for its entry point.
func (r *reading) roleValidation(use roleUse, meta *value.Dict, in scope) *Task {
	if use.skipSpec {
		return nil
	}
	role, entryPoint := in.role, cmp.Or(use.from["tasks"], "main")
	if path := r.yamlFile(filepath.Join(role.Path, "meta", "argument_specs")); path != "" {
		meta = r.mappingIn(path, role.Pos)
	}
	spec := meta.Dict("argument_specs").Dict(entryPoint)
	if spec.Len() == 0 {
		return nil
	}
	name := "Validating arguments against arg spec '" + entryPoint + "'"
	if spec.Has("short_description") {
		name += " - " + value.Str(spec.Value("short_description"))
	}
	context := value.DictOf("type", "role", "name", role.Name, "argument_spec_name", entryPoint, "path", role.Path)
	in.searchPath = searchPathOf(in)
	return r.validationTask(name, spec, role.Params, context, taggedAlways(in, spec.Pos))
}

// playValidation reads validate_argspec, which names a specification in PLAYBOOK.meta.yml.
func (r *reading) playValidation(f field, in scope) []Step {
	rendered, err := r.render(f.Setting, in, in.vars)
	if err != nil {
		r.fail(err)
		return nil
	}
	f.Value = rendered
	wanted, isFlag := value.Boolean(f.Value)
	if !f.IsSet() || f.Value == (value.Omit{}) || isFlag && !wanted {
		return nil
	}
	if isFlag {
		f.Setting = Setting{Value: in.play.Name.Value, Pos: f.Pos}
	}
	name, ok := r.staticText(f.Setting, in)
	if !ok {
		return nil
	}
	stem := strings.TrimSuffix(in.file.path, filepath.Ext(in.file.path)) + ".meta"
	path := r.yamlFile(stem)
	spec := r.mappingIn(path, f.Pos).Dict("argument_specs").Dict(name)
	if spec == nil {
		r.failf(f.Pos, "%s has no entry %q under argument_specs", cmp.Or(path, stem+".yml"), name)
		return nil
	}
	context := value.DictOf("type", "play", "name", name, "argument_spec_name", name, "path", in.file.path)
	return []Step{r.validationTask("Validating arguments against arg spec "+name, spec, nil, context, preamble(in, f.Pos))}
}
