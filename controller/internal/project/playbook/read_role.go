package playbook

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/internal/diag"
)

var metaKeywords = []string{"allow_duplicates", "argument_specs", "collections", "dependencies", "galaxy_info"}

// roleUse is a request for a role.
type roleUse struct {
	name         Setting
	params, vars *value.Dict
	identity     string            // What else tells this use from another.
	from         map[string]string // By folder, the file to read instead of main.
	beside       string
	dynamic      bool
	skipSpec     bool
}

// roleEntry reads an item of roles or dependencies.
func (r *reading) roleEntry(item Setting, in scope, beside string) (*Role, []Step) {
	use := roleUse{name: item, beside: beside}
	if entry, isMapping := item.Value.(*value.Dict); isMapping {
		h := r.heirOf(in, entry, "")
		use.params = &value.Dict{Pos: entry.Pos}
		for f := range fieldsOf(entry) {
			switch {
			case f.name == "vars":
				use.vars = r.variables(f)
			case slices.Contains(commonKeywords, f.name) || slices.Contains(roleKeywords, f.name):
				h.take(f)
			default:
				use.params.SetAt(f.name, f.Value, f.at, f.Pos)
			}
		}
		in, use.name = h.scope, roleName(entry)
		for _, keyword := range [...]string{"when", "tags"} {
			for _, item := range itemsOf(fieldOf(entry, keyword).Setting) {
				use.identity += keyword + fingerprint(item.Value)
			}
		}
		value.Freeze(use.params)
	}
	if !use.name.IsSet() {
		r.hintf(item.Pos, "write it as `- role: NAME`", "the role has no name")
		return nil, nil
	}
	return r.role(use, in)
}

// roleName also reads a dependency that is written as ansible-galaxy takes it.
func roleName(entry *value.Dict) Setting {
	for _, key := range [...]string{"role", "name"} {
		if f := fieldOf(entry, key); f.IsSet() {
			return f.Setting
		}
	}
	src := fieldOf(entry, "src").Setting
	if url, ok := src.Value.(string); ok {
		src.Value = content.InstalledName(url)
	}
	return src
}

// roleByTask reads the role of import_role or include_role.
func (r *reading) roleByTask(t *Task, args *value.Dict, in scope) (*Role, []Step) {
	use := roleUse{name: fieldOf(args, "name").Setting, vars: t.ownVars, dynamic: t.Action.Name == IncludeRole, from: map[string]string{}}
	if !value.Truth(use.name.Value) {
		return nil, nil
	}
	identity := value.DictOf("by task", true)
	for _, folder := range [...]string{"tasks", "handlers", "vars", "defaults"} {
		if f := fieldOf(args, folder+"_from"); value.Truth(f.Value) {
			var ok bool
			if use.from[folder], ok = r.staticText(f.Setting, in); !ok {
				return nil, nil
			}
			identity.Set(folder, use.from[folder])
		}
	}
	use.identity, use.skipSpec = fingerprint(identity), !r.flag(fieldOf(args, "rolespec_validate"), in, true)
	if !slices.Equal(in.keywords.Collections, t.Collections) {
		keywords := *in.keywords
		keywords.Collections, in.keywords = t.Collections, &keywords
	}
	role, steps := r.role(use, in)
	if role == nil {
		return nil, nil
	}
	role.AllowDuplicates = r.flag(fieldOf(args, "allow_duplicates"), in, true)
	role.Public = r.flag(fieldOf(args, "public"), in, role.Public)
	switch {
	case use.dynamic:
	case r.dynamic:
		r.roles = append(r.roles, role)
	default:
		in.play.StaticRoles = append(in.play.StaticRoles, role)
	}
	return role, steps
}

func (r *reading) flag(f field, in scope, otherwise bool) bool {
	if !f.IsSet() {
		return otherwise
	}
	var err error
	if f.Value, err = r.render(f.Setting, in, in.vars); err != nil {
		r.fail(err)
		return otherwise
	}
	result, ok := value.Boolean(f.Value)
	if !ok {
		r.wrongType(f, "true or false")
	}
	return result
}

// isPublic is the default of `public`. Only a setting that is spelled out reaches include_role.
func (r *reading) isPublic(use roleUse) bool {
	return !r.opts.Config.PrivateRoleVars && (!use.dynamic || r.opts.Config.IsSet("DEFAULT_PRIVATE_ROLE_VARS"))
}

// role expands a role to the blocks of its dependencies and its own. Its
// handlers join those that the reading has gathered.
func (r *reading) role(use roleUse, in scope) (*Role, []Step) {
	found, ok := r.findRole(use, in)
	if !ok || !r.spend(use.name.Pos) {
		return nil, nil
	}
	role := &Role{
		Pos: use.name.Pos, Name: found.Name, FQCN: found.Name, Collection: found.Collection, Path: found.Path,
		Params: use.params, EntryVars: use.vars, Static: !use.dynamic, Public: r.isPublic(use),
		Key: found.Path + fingerprint(use.params) + fingerprint(use.vars) + use.identity,
	}
	if in.role != nil {
		role.Parents = append(slices.Clip(in.role.Parents), in.role)
	}
	keywords := *in.keywords
	keywords.Collections = nil
	if role.Collection == "" {
		r.Content().AddDir(role.Path)
		if collection := r.Content().CollectionOf(in.dir); collection != "" { // That of the playbook.
			keywords.Collections = []string{collection}
		}
	} else {
		role.FQCN, keywords.Collections = role.Collection+"."+role.Name, []string{role.Collection}
	}
	role.Defaults, role.Vars = r.roleVars(role, use, "defaults"), r.roleVars(role, use, "vars")
	meta := r.roleMeta(role)
	keywords.Collections = append(keywords.Collections, r.collections(fieldOf(meta, "collections"))...)
	in.keywords, in.handlers = &keywords, false
	role.AllowDuplicates = r.flag(fieldOf(meta, "allow_duplicates"), in, false)

	steps := r.dependencies(role, meta, use, in)
	in.role = role
	if path := r.roleFile(role, use, "handlers"); path != "" {
		handlers := in
		handlers.handlers, handlers.guarded = true, true
		r.imported = slices.AppendSeq(r.imported, Tasks(r.stepsIn(frame{path: path, dynamic: true}, role.Pos, handlers)))
	}
	block := &Block{Pos: role.Pos, Role: role}
	if validation := r.roleValidation(use, meta, in); validation != nil {
		block.Body = append(block.Body, validation)
	}
	if path := r.roleFile(role, use, "tasks"); path != "" {
		block.Body = append(block.Body, r.stepsIn(frame{path: path, dynamic: use.dynamic}, role.Pos, in)...)
	}
	return role, append(steps, block)
}

func (r *reading) dependencies(role *Role, meta *value.Dict, use roleUse, in scope) (steps []Step) {
	items := r.list(fieldOf(meta, "dependencies"))
	if len(items) == 0 {
		return nil
	}
	in, ok := r.enter(in, frame{path: meta.Pos.File, dynamic: use.dynamic}, role.Pos)
	if !ok {
		return nil
	}
	in.role = role
	for _, item := range items {
		if dep, blocks := r.roleEntry(item, in, filepath.Dir(role.Path)); dep != nil {
			role.Dependencies, steps = append(role.Dependencies, dep), append(steps, blocks...)
		}
	}
	return steps
}

func (r *reading) findRole(use roleUse, in scope) (content.Role, bool) {
	if in.role != nil && use.beside != "" { // The role is not whole yet, so its layers must not be worked out.
		in.vars = slices.Concat(in.role.Defaults, in.role.Vars, in.vars)
		in.role = nil
	}
	name, ok := r.staticText(use.name, in)
	if !ok {
		return content.Role{}, false
	}
	query := content.RoleQuery{Name: name, Collections: in.keywords.Collections, PlayDir: in.dir, Beside: use.beside}
	found, err := r.Content().Role(query)
	if missing, ok := errors.AsType[*content.MissingCollectionError](err); ok {
		r.hintf(use.name.Pos, r.Content().CollectionHint(missing.Collection), "the role %s was not found: %w", name, err)
	} else if err != nil {
		hint := cmp.Or(r.Content().RoleHint(name), diag.DidYouMean(name, r.Content().RoleNames(query)))
		r.hintf(use.name.Pos, cmp.Or(hint, "looked in "+strings.Join(r.Content().RoleDirs(query), ", ")), "the role %s was not found", name)
	}
	r.lacks = r.lacks || err != nil
	return found, err == nil
}

// roleFile finds the file that a role starts from in one of its folders, if any.
func (r *reading) roleFile(role *Role, use roleUse, folder string) string {
	dir, name := filepath.Join(role.Path, folder), use.from[folder]
	path := content.Join(dir, cmp.Or(name, "main"))
	if !strings.HasPrefix(path, dir+"/") {
		r.failf(role.Pos, "%s_from must name a file inside %s, and %s is not", folder, dir, name)
		return ""
	}
	endings := []string{".yml", ".yaml", ".json", ""}
	if name != "" {
		endings = []string{"", ".yml", ".yaml", ".json"}
	}
	for _, ending := range endings {
		if r.view().IsFile(path+ending) || ending == "" && (folder == "vars" || folder == "defaults") && r.view().IsDir(path) {
			return path + ending
		}
	}
	if name != "" && r.view().IsDir(dir) {
		r.hintf(role.Pos, cmp.Or(fileHint(path), fileHint(path+".yml")), "the role %s has no file %s/%s", role.FQCN, folder, name)
	} else if name != "" {
		r.warnf(role.Pos, "%s_from has no effect, since the role %s has no %s folder", folder, role.FQCN, folder)
	}
	return ""
}

func (r *reading) roleVars(role *Role, use roleUse, folder string) []Layer {
	path := r.roleFile(role, use, folder)
	if path == "" {
		return nil
	}
	vars, err := r.opts.Files.Vars(filepath.Split(path))
	if err != nil {
		r.fail(diag.At(role.Pos, err))
	}
	return slices.Clip(addLayer(nil, folder+" of role "+role.FQCN, vars))
}

func (r *reading) roleMeta(role *Role) *value.Dict {
	meta := r.mappingIn(r.roleFile(role, roleUse{}, "meta"), role.Pos)
	for f := range fieldsOf(meta) {
		switch {
		case slices.Contains(metaKeywords, f.name):
		case slices.Contains(commonKeywords, f.name) && f.name != "tags":
			r.warnf(f.at, "%s has no effect in a role's metadata", f.name)
		default:
			r.unknownKeyword(f, "a role's metadata", metaKeywords)
		}
	}
	return meta
}

// mappingIn reads a file that holds a mapping. With no path it returns nil.
func (r *reading) mappingIn(path string, pos diag.Pos) *value.Dict {
	if path == "" {
		return nil
	}
	data, err := r.opts.Files.YAML(path)
	if err != nil {
		r.fail(diag.At(pos, err))
	}
	if !value.Truth(data) {
		return nil
	}
	return r.mapping(field{name: filepath.Base(path), Setting: Setting{Value: data, Pos: diag.Pos{File: path, Line: 1}}})
}
