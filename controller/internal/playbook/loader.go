package playbook

import (
	"errors"

	"github.com/drover-project/drover/controller/internal/value"
)

// Files reads the user's files, and keeps what it has parsed.
type Files interface {
	YAML(path string) (value.Value, error)
}

// Static is where a template stands that is rendered before any host is known:
// the name of an import or a role, or a tag.
type Static struct {
	// Play gives the play's vars, its vars_files and its roles so far. It is nil for import_playbook.
	Play *Play
	Role *Role   // Or nil.
	Vars []Layer // Those of blocks, imports and includes.
	Dir  string  // playbook_dir
}

// Options is what a Loader needs.
type Options struct {
	Files Files
	// Render resolves v with the extra vars and the variables of at.
	Render func(v value.Value, at Static) (value.Value, error)
	// Warn, if set, hears of what is odd but no error.
	Warn func(pos value.Pos, message string)
}

// Loader reads playbooks and what they include. It is safe for concurrent use.
type Loader struct{ opts Options }

// NewLoader makes a Loader.
func NewLoader(opts Options) *Loader { return &Loader{opts: opts} }

type scope struct{}

type moduleDefaults struct{}

// Included is what a dynamic include adds to a play.
type Included struct {
	Path     string // The file, or the role's folder.
	Steps    []Step
	Handlers []*Task
	Role     *Role // nil for include_tasks.
}

var errNoLoader = errors.New("playbooks can't be loaded yet")

// Load reads a playbook, given by path or as namespace.collection.name. Its
// error joins every fault found, each a *value.Error.
func (l *Loader) Load(path string) (*Playbook, error) { return nil, errNoLoader }

// AdHoc makes the playbook of a single task, as the ansible command does.
func (l *Loader) AdHoc(task AdHoc) (*Playbook, error) { return nil, errNoLoader }

// AdHoc is a task given on the command line.
type AdHoc struct {
	Pattern, Module, Args string
	Dir                   string // playbook_dir
	Async, Poll           int
}

// Include loads what an include_tasks or include_role task stands for, given its
// rendered arguments. Equal calls get the same *Included, so hosts can be grouped
// by it. The caller adds the loop's variables, which rank as IncludeParams.
func (l *Loader) Include(t *Task, args *value.Dict) (*Included, error) { return nil, errNoLoader }

// Bind returns t with its Templated action replaced by the one called name.
func (l *Loader) Bind(t *Task, name string) (*Task, error) { return nil, errNoLoader }

// Preflight returns the refusals that a play is sure to meet if it has hosts.
func (l *Loader) Preflight(p *Play, selection Tags) error { return errNoLoader }

// KeyValues reads text such as `a=1 b="two words"`, as -e takes it.
func KeyValues(text string, pos value.Pos) (*value.Dict, error) { return nil, errNoLoader }

func (l *Loader) render(s Setting, _ scope, vars []Layer) (value.Value, error) {
	return l.opts.Render(s.Value, Static{Vars: vars})
}
