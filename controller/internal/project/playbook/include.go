package playbook

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

var (
	fileOptions = []string{"file", "apply"}
	roleOptions = []string{
		"name", "apply", "tasks_from", "vars_from", "defaults_from", "handlers_from", "allow_duplicates", "public", "rolespec_validate",
	}
)

// Included is what a dynamic include adds to a play.
type Included struct {
	// ID is to this what Task.ID is to a task.
	ID       string
	Path     string // The file, or the role's folder.
	Steps    []Step
	Handlers []*Task
	Role     *Role // nil for include_tasks.
	// Imported is the roles that import_role brings in among the steps.
	Imported []*Role
	// Lacks says that it, or something that it imports, is not there.
	Lacks bool
}

type includeKey struct {
	task *Task
	args string
}

// Include loads what an include_tasks or include_role task stands for, given its
// rendered arguments. Equal calls get the same *Included, so hosts can be grouped
// by it. The caller adds the loop's variables, which rank as IncludeParams.
// An error comes with as much as could be read.
func (l *Loader) Include(t *Task, args *value.Dict) (*Included, error) {
	key := includeKey{t, fingerprint(args)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.included[key]; known != nil {
		return known, nil
	}
	r := l.newReading()
	r.dynamic = true
	in := t.around
	in.includedBy, in.guarded = t, true
	in.vars, in.params = t.Vars, addLayer(in.params, "include vars", t.ownVars)
	if t.apply != nil {
		in = r.within(t.apply, in, "vars of apply")
	}
	args = r.includeArgs(t, args)
	included := &Included{}
	if t.Action.Is(IncludeRole) {
		if included.Role, included.Steps = r.roleByTask(t, args, in); included.Role != nil {
			included.Path = included.Role.Path
		}
	} else {
		included.Path, included.Steps = r.taskFile(t, args, in)
	}
	included.Handlers, included.Imported = r.imported, r.roles
	included.Lacks = r.lacks
	included.number(key)
	if err := r.err(); err != nil {
		return included, err
	}
	l.included[key] = included
	return included, nil
}

// structural checks a meta task or an include, and expands an import.
func (r *reading) structural(t *Task, entry *value.Dict, inside scope) Step {
	name := t.Action.Name
	switch {
	case name == importPlaybook:
		r.hintf(t.Pos, "put it beside the plays, or use import_tasks", "import_playbook can't be a task")
		return nil
	case name == Meta:
		if t.Args.Value(RawParams) == "end_role" && (t.Role == nil || t.Handler) {
			r.failf(t.Pos, "end_role works only among the tasks of a role")
		}
		return t
	case t.Handler && (name == IncludeRole || name == importRole):
		r.hintf(t.Pos, "use include_tasks with a file that includes the role", "%s can't be a handler", name)
		return nil
	}
	t.Args = value.Freeze(r.includeArgs(t, t.Args))
	if name == importTasks || name == importRole {
		return r.imports(t, entry, inside)
	}
	for f := range fieldsOf(entry) {
		isKeyword := slices.Contains(commonKeywords, f.name) || slices.Contains(taskKeywords, f.name)
		if isKeyword && !slices.Contains(includeKeywords, f.name) {
			r.invalidAttribute(diag.Errorf(f.at, "%s is not a keyword of %s", f.name, name).
				WithHint("to give it to the included tasks, put it under the argument apply, or on a block around the include"))
		}
	}
	return t
}

// includeArgs checks the arguments of an import or include, and gives its target one name.
func (r *reading) includeArgs(t *Task, given *value.Dict) *value.Dict {
	options, alias := fileOptions, RawParams
	if t.Action.Name == IncludeRole || t.Action.Name == importRole {
		options, alias = roleOptions, "role"
	}
	args := &value.Dict{Pos: cmp.Or(given.Pos, t.Pos)}
	for f := range fieldsOf(given) {
		f.at, f.Pos = cmp.Or(f.at, t.Pos), cmp.Or(f.Pos, t.Pos)
		switch {
		case f.name == alias:
			args.SetAt(options[0], f.Value, f.at, f.Pos)
		case f.name == "apply" && given == t.Args:
			t.apply = r.mapping(f)
		case strings.HasSuffix(f.name, "_from") && isCollection(f.Value):
			r.failf(f.Pos, "Expected a string for %s but got %s", f.name, describe(f.Value))
		case f.name != "apply" && slices.Contains(options, f.name):
			args.SetAt(f.name, f.Value, f.at, f.Pos)
		default:
			r.hintf(f.at, cmp.Or(diag.DidYouMean(f.name, options), "variables go under the task's vars"), "%s has no parameter %q", t.Action.Name, f.name)
		}
	}
	if !value.Truth(args.Value(options[0])) && (len(t.DynamicArgs) == 0 || given != t.Args) {
		r.failf(t.Pos, "%s needs the parameter %s", t.Action.Name, options[0])
	}
	return args
}

func (r *reading) imports(t *Task, entry *value.Dict, inside scope) Step {
	dynamic := strings.Replace(t.Action.Name, "import", "include", 1)
	if t.Loop != nil {
		r.hintf(t.Pos, "use "+dynamic, "%s can't have a loop", t.Action.Name)
	}
	if t.apply.Len() > 0 {
		r.hintf(t.apply.Pos, "an import passes its own keywords on", "Invalid options for %s: apply is only for %s", t.Action.Name, dynamic)
	}
	for _, name := range [...]string{"register", "changed_when", "failed_when", "until", "retries", "delay", "async", "poll", "listen"} {
		if entry.Has(name) {
			r.warnf(fieldOf(entry, name).at, "%s has no effect on %s", name, t.Action.Name)
		}
	}
	block := &Block{Pos: t.Pos}
	if t.Action.Name == importRole {
		_, block.Body = r.roleByTask(t, t.Args, inside)
	} else {
		_, block.Body = r.taskFile(t, t.Args, inside)
	}
	return block
}

// taskFile reads the file of import_tasks or include_tasks.
func (r *reading) taskFile(t *Task, args *value.Dict, in scope) (string, []Step) {
	file := fieldOf(args, "file")
	if !value.Truth(file.Value) {
		return "", nil
	}
	name, ok := r.staticText(file.Setting, in)
	if !ok {
		return "", nil
	}
	name = source.ExpandUser(strings.TrimSpace(name))
	var tried []string
	dynamic := t.Action.Name == IncludeTasks
	for _, dir := range taskDirs(in, dynamic) {
		path := content.Join(dir, name)
		if r.view().IsFile(path) {
			return path, r.stepsIn(frame{path: path, named: true, dynamic: dynamic}, file.Pos, in)
		}
		tried = appendNew(tried, path)
	}
	hint := cmp.Or(fileHint(content.Join(filepath.Dir(in.file.path), name)), fileHint(tried[0]), "looked for "+strings.Join(tried, ", "))
	r.lacks = true
	r.hintf(file.Pos, hint, "Could not find or access the task file %s", name) // Playbooks test for the first words.
	return "", nil
}

// taskDirs lists where a task file is looked for. In a role, Ansible tries the
// folder of the naming file first for an import, but last for an include.
func taskDirs(in scope, dynamic bool) []string {
	var beside []string
	for file := in.file; file != nil && file.named; file = file.outer {
		beside = appendNew(beside, filepath.Dir(file.path))
	}
	if in.role == nil {
		return append(beside, in.dir)
	}
	ofRole := []string{filepath.Join(in.role.Path, "tasks"), in.role.Path}
	if in.handlers {
		ofRole = slices.Insert(ofRole, 0, filepath.Join(in.role.Path, "handlers"))
	}
	ofPlay, own := []string{filepath.Join(in.dir, "tasks"), in.dir}, []string{filepath.Dir(in.file.path)}
	if dynamic || len(beside) == 0 {
		return slices.Concat(ofRole, ofPlay, beside, own)
	}
	return slices.Concat(own, ofPlay, beside, ofRole)
}

// fileHint suggests a neighbour of a file that is missing.
func fileHint(path string) string {
	entries, _ := os.ReadDir(filepath.Dir(path))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return diag.DidYouMean(filepath.Base(path), names)
}

// stepsIn reads a file that holds a list of tasks.
func (r *reading) stepsIn(file frame, pos diag.Pos, in scope) []Step {
	in, ok := r.enter(in, file, pos)
	if !ok {
		return nil
	}
	data, err := r.opts.Files.YAML(file.path)
	if err != nil {
		r.fail(diag.At(pos, err))
	}
	if !value.Truth(data) {
		return nil
	}
	return r.stepsOf(field{name: "a file of tasks", Setting: Setting{Value: data, Pos: diag.Pos{File: file.path, Line: 1}}}, in)
}

// fingerprint is equal for equal values, whatever the order of their keys.
func fingerprint(v value.Value) string {
	var parts []string
	switch v := v.(type) {
	case *value.Dict:
		for key, item := range v.All() {
			parts = append(parts, value.Repr(key)+":"+fingerprint(item))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case *value.List:
		for _, item := range v.Items() {
			parts = append(parts, fingerprint(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case value.Deferred:
		return fmt.Sprintf("\x00%p\x00", v)
	}
	return value.Repr(v)
}
