package vars

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

// Play holds the variables of one play. It is safe for concurrent use.
type Play struct {
	store *Store
	play  *playbook.Play
	own   []Layer
	// static is what the play's own roles give to all its tasks, and included what the public roles that it has included do.
	static     *exported
	included   atomic.Pointer[published]
	publishing sync.Mutex
	about      *value.Dict
	allHosts   *HostList
	hosts      atomic.Pointer[value.Dict]

	files sync.Map // *Host to its varsFiles.
	tasks sync.Map // *playbook.Task to its magic variables.
	// checked holds the tasks whose variables have been looked through for reserved names.
	checked sync.Map
}

// Play starts a play's variables. prompted holds the answers to vars_prompt.
func (s *Store) Play(play *playbook.Play, prompted *value.Dict) *Play {
	p := &Play{store: s, play: play, own: []Layer{{Label: "play vars", Vars: play.Vars}, {Label: "vars_prompt", Vars: prompted}}}
	var names, dependencies []string
	var public []*playbook.Role
	for _, role := range play.StaticRoles {
		if role.Public {
			public = append(public, role)
		}
		names = append(names, role.FQCN)
		for _, dependency := range role.AllDependencies() {
			dependencies = append(dependencies, dependency.FQCN)
		}
	}
	p.static = export(public)
	p.Unpublish()
	p.about = value.Freeze(value.DictOf(
		"ansible_play_name", play.Title(),
		"ansible_play_role_names", value.ListOf(names),
		"role_names", value.ListOf(names),
		"ansible_dependent_role_names", value.ListOf(unique(dependencies)),
		"ansible_role_names", value.ListOf(unique(slices.Concat(names, dependencies))),
		"ansible_search_path", value.NewList(play.Dir),
	))
	return p
}

func unique(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Scope is the variables of a task on a host. Either may be nil: a play's
// keywords see no host. loops holds the loop variables of the includes around the task.
func (p *Play) Scope(ctx context.Context, host *Host, task *playbook.Task, loops []Layer) (*Scope, error) {
	parts := stacking{dir: p.play.Dir, play: p.own, hosts: p.hosts.Load(), magic: []*value.Dict{p.about, nil}}
	parts.publicDefaults, parts.publicVars = p.static.layers(host != nil)
	parts.included = *p.included.Load()
	if host != nil {
		if parts.listed, parts.learned = host.snapshot(p.play.Dir); parts.listed.err != nil {
			return nil, parts.listed.err
		}
	}
	if len(p.play.VarsFiles) > 0 {
		var err error
		if parts.play, err = p.withFiles(ctx, host, parts); err != nil {
			return nil, err
		}
	}
	if task != nil {
		parts.task, parts.params, parts.loops, parts.magic[1] = task.Vars, task.IncludeParams, loops, p.magicOf(task)
		if task.Role != nil {
			parts.role = task.Role.Layers()
		}
	}
	scope := p.store.own(parts)
	scope.task = task
	if host != nil && host.origin == nil {
		p.checkNames(task, scope)
	}
	return scope, nil
}

// StaticScope is the variables of a template that is rendered while a playbook loads.
func (s *Store) StaticScope(ctx context.Context, at playbook.Static) (*Scope, error) {
	play := at.Play
	if play == nil {
		play = &playbook.Play{Dir: at.Dir}
	}
	return s.Play(play, nil).Scope(ctx, nil, &playbook.Task{Vars: at.Vars, Role: at.Role, SearchPath: []string{at.Dir}}, nil)
}

func (p *Play) magicOf(task *playbook.Task) *value.Dict {
	if magic, ok := p.tasks.Load(task); ok {
		return magic.(*value.Dict)
	}
	magic := value.DictOf("ansible_search_path", value.ListOf(task.SearchPath))
	if role := task.Role; role != nil {
		var collection value.Value
		if role.Collection != "" {
			collection = role.Collection
		}
		magic.Update(value.DictOf("role_name", role.Name, "ansible_role_name", role.FQCN, "role_path", role.Path,
			"ansible_collection_name", collection, "role_uuid", role.Key))
		names, paths, child := value.NewList(), value.NewList(), role
		for _, parent := range slices.Backward(role.Parents) {
			if !slices.Contains(parent.Dependencies, child) { // Only imports and includes count.
				names.Append(parent.FQCN)
				paths.Append(parent.Path)
			}
			child = parent
		}
		if names.Len() > 0 {
			magic.Update(value.DictOf("ansible_parent_role_names", names, "ansible_parent_role_paths", paths))
		}
	}
	p.tasks.Store(task, value.Freeze(magic))
	return magic
}

// varsFiles is a host's play layers with those of vars_files, whose names may depend on what it has learned.
type varsFiles struct {
	identity *value.Dict
	learned  *learned
	layers   []Layer
}

func (p *Play) withFiles(ctx context.Context, host *Host, parts stacking) ([]Layer, error) {
	templated := slices.ContainsFunc(p.play.VarsFiles, func(s playbook.Setting) bool { return value.IsRaw(s.Value) })
	if !templated {
		host, parts.listed.identity, parts.learned = nil, nil, nil
	}
	if host != nil && host.origin != nil { // A fork reads no file that the run has not.
		if cached, ok := p.files.Load(host.origin); ok {
			return cached.(varsFiles).layers, nil
		}
	}
	if cached, ok := p.files.Load(host); ok {
		if c := cached.(varsFiles); c.identity == parts.listed.identity && c.learned == parts.learned {
			return c.layers, nil
		}
	}
	parts.play = slices.Clone(p.own)
	var renderer *jinja.Renderer
	for _, entry := range p.play.VarsFiles {
		if renderer == nil || value.IsRaw(entry.Value) { // A name may use the files before it.
			renderer = p.store.Env.Renderer(ctx, p.store.own(parts))
		}
		layer, err := p.readVarsFile(renderer, entry)
		switch {
		case jinja.IsUndefined(err) && (parts.learned == nil || !parts.learned.facts.Has(GatheredFact)):
			// The name may depend on facts that are still to be gathered.
		case err != nil:
			return nil, diag.At(entry.Pos, err)
		default:
			parts.play = append(parts.play, layer)
		}
	}
	if !templated { // Then all hosts share the copy.
		parts.play = join(parts.play)
	}
	p.files.Store(host, varsFiles{parts.listed.identity, parts.learned, parts.play})
	return parts.play, nil
}

func (p *Play) readVarsFile(r *jinja.Renderer, entry playbook.Setting) (Layer, error) {
	choices, isList := value.Sequence(entry.Value)
	if !isList {
		choices = []value.Value{entry.Value}
	}
	var missing []error
	for _, choice := range choices {
		name, err := r.Resolve(choice)
		if err != nil {
			return Layer{}, err
		}
		path, err := source.Find([]string{p.play.Dir}, "vars", value.Str(name))
		if errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, err)
			continue
		}
		if err != nil {
			return Layer{}, err
		}
		vars, err := p.store.Files.PlayVarsFile(path)
		return Layer{Label: "vars_files " + filepath.Base(path), Vars: vars}, err
	}
	return Layer{}, errors.Join(missing...)
}
