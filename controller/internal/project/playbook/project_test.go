package playbook

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

// project is a folder of files with a Loader on it, and no ansible-core in reach.
type project struct {
	*Loader
	dir      string
	warnings []string
}

func newProject(t testing.TB, archive string) *project {
	t.Helper()
	p := &project{dir: t.TempDir()}
	t.Setenv("DROVER_ANSIBLE", filepath.Join(p.dir, "no-ansible"))
	for _, file := range txtar.Parse([]byte(archive)).Files {
		p.write(t, file.Name, file.Data)
	}
	cfg := config.Default()
	cfg.RolesPath, cfg.CollectionsPath, cfg.ModulePath, cfg.ActionPluginPath = nil, nil, nil, nil
	p.Loader = NewLoader(Options{
		Files: source.NewLoader(source.Options{Config: cfg}), Config: cfg, Render: renderName,
		HasLookup: func(name string) bool { return name == "items" },
		Warn:      func(_ diag.Pos, message string) { p.warnings = append(p.warnings, message) },
	})
	return p
}

func (p *project) write(t testing.TB, name string, data []byte) {
	t.Helper()
	path := filepath.Join(p.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
}

// renderName renders {{ NAME }} from the variables in scope.
func renderName(v value.Value, at Static) (value.Value, error) {
	name := strings.Trim(value.Str(v), "{ }")
	for _, layer := range slices.Backward(at.Vars) {
		if layer.Vars.Has(name) {
			return layer.Vars.Value(name), nil
		}
	}
	if at.Play != nil && at.Play.Vars.Has(name) {
		return at.Play.Vars.Value(name), nil
	}
	return nil, errors.New(name + " is undefined")
}

func (p *project) load() (*Playbook, error) { return p.Load(filepath.Join(p.dir, "site.yml")) }

func (p *project) play(t *testing.T) *Play {
	t.Helper()
	book, err := p.load()
	if err != nil {
		t.Fatal(err)
	}
	return book.Plays[0]
}

// explain gives each error that err joins on a line, with its hint.
func (p *project) explain(err error) string {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var lines []string
		for _, each := range joined.Unwrap() {
			lines = append(lines, p.explain(each))
		}
		return strings.Join(lines, "\n")
	}
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		return strings.ReplaceAll(err.Error()+" | "+placed.Hint, p.dir+"/", "")
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func (p *project) expectError(t *testing.T, err error, pattern string) {
	t.Helper()
	if got := p.explain(err); !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("the error is %q, want a match of %q", got, pattern)
	}
}

func named(t *testing.T, name string, lists ...[]Step) *Task {
	t.Helper()
	for task := range Tasks(lists...) {
		if task.Name.Value == name {
			return task
		}
	}
	t.Fatalf("no task is called %s", name)
	return nil
}

func show(settings []Setting) string {
	var texts []string
	for _, s := range settings {
		texts = append(texts, value.Str(s.Value))
	}
	return strings.Join(texts, " ")
}

func showLayers(layers []Layer) string {
	var texts []string
	for _, layer := range layers {
		texts = append(texts, value.Str(layer.Vars))
	}
	return strings.Join(texts, " ")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
