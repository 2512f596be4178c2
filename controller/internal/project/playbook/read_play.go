package playbook

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

var promptKeywords = []string{"confirm", "default", "encrypt", "name", "private", "prompt", "salt", "salt_size", "unsafe"}

// playbook reads a file of plays. Its scope holds the when, tags and vars of the imports that led to it.
func (r *reading) playbook(path string, pos diag.Pos, in scope) []*Play {
	in.dir = filepath.Dir(path)
	in, ok := r.enter(in, frame{path: path}, pos)
	if !ok {
		return nil
	}
	data, err := r.opts.Files.YAML(path)
	if err != nil {
		r.fail(diag.At(pos, err))
		return nil
	}
	file := field{name: "a playbook", Setting: Setting{Value: data, Pos: diag.Pos{File: path, Line: 1}}}
	if !value.Truth(data) {
		r.failf(file.Pos, "the playbook has no plays")
		return nil
	}
	r.Content().AddDir(in.dir)
	var plays []*Play
	for _, item := range r.list(file) {
		entry, isMapping := item.Value.(*value.Dict)
		switch {
		case !r.spend(item.Pos):
		case !isMapping:
			r.failf(item.Pos, "a play must be a mapping, not %s", describe(item.Value))
		case slices.ContainsFunc(entry.Keys(), func(key value.Value) bool { return shortName(value.Str(key)) == importPlaybook }):
			plays = append(plays, r.importPlaybook(entry, in)...)
		default:
			plays = append(plays, r.play(entry, in))
		}
	}
	return plays
}

func (r *reading) importPlaybook(entry *value.Dict, in scope) []*Play {
	h := heir{scope: in, r: r, label: "vars of import_playbook"}
	var target field
	for f := range fieldsOf(entry) {
		switch {
		case shortName(f.name) == importPlaybook:
			target = f
		case f.name == "when" || f.name == "tags" || f.name == "vars":
			h.take(f)
		case f.name == "name":
		case slices.Contains(commonKeywords, f.name):
			r.warnf(f.at, "%s has no effect on import_playbook", f.name)
		default:
			r.unknownKeyword(f, importPlaybook, []string{"name", "tags", "vars", "when"})
		}
	}
	name, ok := r.staticText(target.Setting, h.scope)
	if !ok {
		return nil
	}
	name = strings.TrimSpace(name)
	path := content.Join(in.dir, source.ExpandUser(name))
	if !source.IsFile(path) {
		inCollection, found := r.Content().Playbook(name)
		if !found {
			r.hintf(target.Pos, cmp.Or(fileHint(path), "looked for "+path), "the playbook %s was not found", name)
			return nil
		}
		path = inCollection
	}
	return r.playbook(path, target.Pos, h.scope)
}

func (r *reading) play(entry *value.Dict, imports scope) *Play {
	p := &Play{Pos: entry.Pos, Dir: imports.dir}
	in := imports
	in.play, in.vars, in.keywords = p, nil, &Keywords{Tags: imports.keywords.Tags}
	h := r.heirOf(in, entry, "")
	if collection := r.Content().CollectionOf(in.dir); collection != "" {
		h.own().Collections = slices.Insert(h.keywords.Collections, 0, collection)
	}
	for f := range fieldsOf(entry) {
		r.playKeyword(p, &h, f)
	}
	r.checkHosts(p, entry)
	if entry.Has("user") && entry.Has("remote_user") {
		r.hintf(fieldOf(entry, "user").at, "remove user, which is the older name", "the play names its login user twice, as user and as remote_user")
	}
	for _, layer := range slices.Backward(imports.vars) {
		p.Vars = source.Combine(p.Vars, layer.Vars, false)
	}

	// The condition of an import holds for tasks and roles, but not for the play's own handlers.
	handlers := h.scope
	handlers.handlers, handlers.guarded = true, true
	conditional := *h.keywords
	conditional.When = imports.keywords.When
	in = h.scope
	in.keywords, p.Keywords = &conditional, &conditional

	r.imported = nil
	for _, item := range r.list(fieldOf(entry, "roles")) {
		if role, steps := r.roleEntry(item, in, ""); role != nil {
			p.StaticRoles, p.Roles = append(p.StaticRoles, role), append(p.Roles, steps...)
		}
	}
	r.imported = slices.AppendSeq(r.imported, Tasks(r.stepsOf(fieldOf(entry, "handlers"), handlers)))
	p.Gather = r.gatherTask(entry, in)
	p.PreTasks = append(r.playValidation(fieldOf(entry, "validate_argspec"), in), r.stepsOf(fieldOf(entry, "pre_tasks"), in)...)
	p.Tasks = r.stepsOf(fieldOf(entry, "tasks"), in)
	p.PostTasks = r.stepsOf(fieldOf(entry, "post_tasks"), in)
	p.Handlers = r.imported
	p.number()
	return p
}

func (r *reading) playKeyword(p *Play, h *heir, f field) {
	switch f.name {
	case "name":
		p.Name = r.scalar(f)
	case "hosts":
		p.Hosts = f.Setting
	case "user":
		f.name = "remote_user"
		h.take(f)
	case "vars":
		p.Vars = r.variables(f)
	case "vars_files":
		p.VarsFiles = itemsOf(f.Setting)
	case "vars_prompt":
		for _, item := range itemsOf(f.Setting) {
			p.VarsPrompt = append(p.VarsPrompt, r.prompt(field{"an item of vars_prompt", f.at, item}))
		}
	case "serial":
		p.Serial = f.Setting
	case "strategy":
		p.Strategy = r.scalar(f)
	case "order":
		p.Order = r.scalar(f)
	case "max_fail_percentage":
		p.MaxFailPercentage = r.scalar(f)
	case "force_handlers":
		p.ForceHandlers = r.scalar(f)
	case "gather_facts":
		p.GatherFacts = r.scalar(f)
	case "include":
		r.hintf(f.at, "use import_playbook", "include was removed from Ansible")
	default:
		if slices.Contains(commonKeywords, f.name) {
			h.take(f)
		} else if !slices.Contains(playKeywords, f.name) {
			err := unknownKeyword(f, "a play", slices.Concat(commonKeywords, playKeywords, []string{importPlaybook}))
			if _, notModule := r.resolve(f.name, f.at, nil); notModule == nil || f.name == "block" {
				err.Hint = "this looks like a task, which belongs under a play's tasks"
			}
			r.fail(err)
		}
	}
}

func (r *reading) checkHosts(p *Play, entry *value.Dict) {
	if !entry.Has("hosts") && len(r.faults) > 0 && r.failedOn(entry) {
		return
	}
	if !value.Truth(p.Hosts.Value) {
		r.hintf(p.Pos, "add a pattern, such as `hosts: all`", "the play names no hosts")
	}
	for _, item := range itemsOf(p.Hosts) {
		if !isText(item.Value) {
			r.failf(item.Pos, "a pattern of hosts must be text, not %s", describe(item.Value))
		}
	}
}

// failedOn reports whether the last fault is about a key of entry, which may be
// a misspelt hosts or show that the entry is no play at all.
func (r *reading) failedOn(entry *value.Dict) bool {
	last, placed := errors.AsType[*diag.Error](r.faults[len(r.faults)-1])
	for f := range fieldsOf(entry) {
		if placed && last.Pos == f.at {
			return true
		}
	}
	return false
}

func (r *reading) prompt(item field) Prompt {
	d := r.mapping(item)
	for f := range fieldsOf(d) {
		if !slices.Contains(promptKeywords, f.name) {
			r.unknownKeyword(f, "vars_prompt", promptKeywords)
		}
	}
	if !d.Has("name") && (d != nil || !item.IsSet()) {
		r.failf(item.Pos, "an item of vars_prompt needs the name of its variable")
	}
	return Prompt{
		Pos: item.Pos, Name: d.Value("name"), Prompt: d.Value("prompt"), Default: d.Value("default"), Private: d.Value("private"),
		Confirm: d.Value("confirm"), Unsafe: d.Value("unsafe"), Encrypt: d.Value("encrypt"), Salt: d.Value("salt"), SaltSize: d.Value("salt_size"),
	}
}
