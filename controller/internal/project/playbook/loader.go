package playbook

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

// Limits, far above what real playbooks bring.
const (
	maxDepth  = 500     // Files within files, by import, include or dependency.
	maxSteps  = 500_000 // Tasks, blocks, roles and plays that one playbook or include expands to.
	maxErrors = 1000
)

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
	Files *source.Loader
	// Config defaults to config.Default, and Content to a Finder of its own.
	Config  *config.Config
	Content *content.Finder
	// Render resolves v with the extra vars and the variables of at.
	Render func(v value.Value, at Static) (value.Value, error)
	// Warn, if set, hears once of each thing that is odd but no error.
	Warn func(pos diag.Pos, message string)
	// HasLookup, if set, tells the native lookups, so that an unknown with_NAME is an error.
	HasLookup func(name string) bool
}

// Loader reads playbooks and what they include. It is safe for concurrent use.
type Loader struct {
	opts      Options
	stepLimit int
	warned    sync.Map
	mu        sync.Mutex
	included  map[includeKey]*Included
	// pluginTraits holds the descriptor of each action plugin, by its path.
	pluginTraits sync.Map
	// groups holds the members of each action group, by its name.
	groups sync.Map
}

// NewLoader makes a Loader.
func NewLoader(opts Options) *Loader {
	if opts.Config == nil {
		opts.Config = config.Default()
	}
	if opts.Content == nil {
		opts.Content = content.New(opts.Config)
	}
	return &Loader{opts: opts, stepLimit: maxSteps, included: map[includeKey]*Included{}}
}

// Content is the Finder that knows the plugins of all that has been loaded.
func (l *Loader) Content() *content.Finder { return l.opts.Content }

func (l *Loader) view() source.View { return l.opts.Files.View() }

// WarnTo replaces Options.Warn. Call it before loading.
func (l *Loader) WarnTo(warn func(pos diag.Pos, message string)) { l.opts.Warn = warn }

// Load reads a playbook, given by path or as namespace.collection.name. Its
// error joins every fault found, and comes with as much as could be read.
func (l *Loader) Load(path string) (*Playbook, error) {
	if !source.IsFile(path) {
		if inCollection, found := l.Content().Playbook(path); found {
			path = inCollection
		}
	}
	file, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	r := l.newReading()
	book := &Playbook{Path: path, Dir: filepath.Dir(file)}
	book.Plays = r.playbook(file, diag.Pos{}, scope{keywords: &Keywords{}})
	return book, r.err()
}

// reading is one call on a Loader, and the faults that it has met.
type reading struct {
	*Loader
	faults []error
	seen   map[string]bool
	steps  int
	// imported gathers the handlers of imported roles.
	imported []*Task
	// dynamic is set for an include, which must leave its play unchanged.
	dynamic bool
	// lacks says that a fault is a file of tasks, or a role, that is not there.
	lacks bool
	roles []*Role // Imported during an include.
}

func (l *Loader) newReading() *reading { return &reading{Loader: l, seen: map[string]bool{}} }

func (r *reading) err() error { return errors.Join(r.faults...) }

// fail records a fault once, however often its file is imported.
func (r *reading) fail(err error) {
	if text := err.Error(); !r.seen[text] && len(r.faults) < maxErrors {
		r.seen[text] = true
		r.faults = append(r.faults, err)
	}
}

func (r *reading) failf(pos diag.Pos, format string, args ...any) {
	r.fail(diag.Errorf(pos, format, args...))
}

func (r *reading) hintf(pos diag.Pos, hint, format string, args ...any) {
	r.fail(diag.Errorf(pos, format, args...).WithHint("%s", hint))
}

// spend counts a step, and reports whether the reading may go on.
func (r *reading) spend(pos diag.Pos) bool {
	if r.steps++; r.steps == r.stepLimit+1 {
		r.hintf(pos, "look for files or roles that each import the next several times",
			"the playbook expands to more than the limit of %d tasks", r.stepLimit)
	}
	return r.steps <= r.stepLimit
}

func (l *Loader) warnf(pos diag.Pos, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if _, again := l.warned.LoadOrStore(pos.String()+message, true); !again && l.opts.Warn != nil {
		l.opts.Warn(pos, message)
	}
}

func (l *Loader) render(s Setting, in scope, vars []Layer) (value.Value, error) {
	if !value.IsRaw(s.Value) {
		return s.Value, nil
	}
	v, err := l.opts.Render(s.Value, Static{Play: in.play, Role: in.role, Vars: slices.Concat(vars, in.params), Dir: in.dir})
	return v, diag.At(s.Pos, err)
}

// staticText renders the name of something to import.
func (r *reading) staticText(s Setting, in scope) (string, bool) {
	v, err := r.render(s, in, in.vars)
	if err != nil {
		if placed, ok := errors.AsType[*diag.Error](err); ok && placed.Hint == "" {
			err = &diag.Error{Pos: placed.Pos, Err: placed.Err,
				Hint: "imports are read before any host is known, so they see no inventory variables or facts; an include does"}
		}
		r.fail(err)
		return "", false
	}
	text, ok := v.(string)
	if !ok || text == "" {
		r.failf(s.Pos, "expected a name, not %s", describe(v))
	}
	return text, text != ""
}
