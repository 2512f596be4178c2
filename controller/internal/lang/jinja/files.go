package jinja

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// FileOptions says how to render a template file.
type FileOptions struct {
	// SearchPath lists the folders in which include, import and extends look.
	// The file's own folder comes after them.
	SearchPath []string
	// Syntax is DefaultSyntax() if left zero.
	Syntax Syntax
}

// EvalFile renders a template file as the template lookup does: if it writes
// just one value, that keeps its type.
func (r *Renderer) EvalFile(path string, options FileOptions) (Value, error) {
	if options.Syntax == (Syntax{}) {
		options.Syntax = DefaultSyntax()
	}
	options.SearchPath = append(slices.Clip(options.SearchPath), filepath.Dir(path))
	prog, err := r.env.file(path, options.Syntax, fileTemplate)
	if err != nil {
		return nil, err
	}
	return r.complete(prog, &options)
}

// RenderFile renders a template file to text, as the template module does.
func (r *Renderer) RenderFile(path string, options FileOptions) (string, error) {
	v, err := r.EvalFile(path, options)
	if _, omit := v.(value.Omit); omit {
		err = diag.Errorf(startOf(path), "the whole template gave `omit`, which a file can't hold")
	}
	if err != nil || v == nil {
		return "", err
	}
	return value.Str(v), nil
}

type fileKey struct {
	path   string
	syntax Syntax
	mode   mode
}

type compiledFile struct {
	text string
	prog *program
}

// file reads a file each time, since a play may write it, and parses it only when it has changed.
func (e *Env) file(path string, syntax Syntax, mode mode) (*program, error) {
	data, err := e.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the template: %w", err)
	}
	key := fileKey{path, syntax, mode}
	cached, _ := e.files.Load(key)
	file, ok := cached.(compiledFile)
	if !ok || file.text != string(data) {
		file.text = string(data)
		file.prog = compile(file.text, startOf(path), mode, syntax, e.Extensions)
		e.files.Store(key, file)
	}
	return file.prog, e.conceal(file.prog.usable(e))
}

// fileRef is the expression that names another template, or a list of names to try.
type fileRef struct {
	site
	name expression
}

// load returns nil for an optional file that isn't there.
func (ref fileRef) load(f *frame, optional bool) (*program, error) {
	v, err := f.defined(ref.name)
	if err != nil {
		return nil, err
	}
	names, isList := value.Sequence(v)
	if !isList {
		names = []Value{v}
	}
	folders := f.searchPath()
	for _, name := range names {
		text, ok := value.Unmarked(name).(string)
		if !ok || slices.Contains(strings.Split(text, "/"), "..") {
			continue
		}
		for _, folder := range folders {
			prog, err := f.renderer.env.file(filepath.Join(folder, text), ref.prog.syntax, includedTemplate)
			if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, syscall.EISDIR) {
				f.includesVault = f.includesVault || err == nil && f.renderer.env.Secrets.HasFile(prog.pos.File)
				return prog, ref.fail(err)
			}
		}
	}
	if optional {
		return nil, nil
	}
	return nil, withHint(ref.failf("the template %s was not found", value.Repr(v)),
		"it must be below one of these, with no '..': "+strings.Join(folders, ", "))
}

func (e *evaluation) searchPath() []string {
	if e.file != nil {
		return e.file.SearchPath
	}
	dir, _ := e.renderer.Var("playbook_dir")
	if dir, ok := dir.(string); ok {
		return []string{dir}
	}
	return []string{"."}
}

// view makes the top frame for another file, which sees f's names only with context.
func (f *frame) view(withContext bool) *frame {
	inner := &frame{evaluation: f.evaluation, layout: &layout{}, isolated: f.isolated || !withContext}
	if withContext {
		inner.parent = f
	}
	return inner
}

// nested runs another file's program.
func (f *frame) nested(at site, prog *program, out *output) error {
	defer f.renderer.budget.leave()
	if err := f.renderer.budget.enter(); err != nil {
		return at.fail(err)
	}
	return f.template(prog, out)
}

type includeStmt struct {
	fileRef
	optional, withContext bool
}

func (s *includeStmt) exec(f *frame, out *output) error {
	prog, err := s.load(f, s.optional)
	if err != nil || prog == nil {
		return err
	}
	return f.view(s.withContext).nested(s.site, prog, out)
}

type importStmt struct {
	fileRef
	alias       string
	names       [][2]string // Each name and its alias, for `from`.
	withContext bool
}

func (s *importStmt) exec(f *frame, _ *output) error {
	prog, err := s.load(f, false)
	if err != nil {
		return err
	}
	imported := f.modules[prog]
	if imported == nil || s.withContext {
		var out output
		top := f.view(s.withContext)
		err := top.nested(s.site, prog, &out)
		written, err := out.result(f.renderer, err)
		if err != nil {
			return s.fail(err)
		}
		imported = &module{top.locals, written}
	}
	if !s.withContext {
		if f.modules == nil {
			f.modules = map[*program]*module{}
		}
		f.modules[prog] = imported
	}
	if s.names == nil {
		f.set(s.alias, imported)
	}
	for _, pair := range s.names {
		v, ok := imported.Attr(pair[0])
		if !ok {
			v = (&missing{site: s.site, message: fmt.Sprintf("%s does not define '%s'", prog.pos.File, pair[0])}).undefined()
		}
		f.set(pair[1], v)
	}
	return nil
}

// module is an imported template.
type module struct {
	exports bindings
	output  Value
}

func (m *module) TypeName() string { return "TemplateModule" }

func (m *module) String() string {
	if m.output == nil {
		return ""
	}
	return value.Str(m.output)
}

func (m *module) Attr(name string) (Value, bool) {
	v, ok := m.exports.get(name)
	return v, ok && !strings.HasPrefix(name, "_")
}
