package jinja

import (
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

type binding struct {
	name  string
	value Value
}

type bindings []binding

func (b bindings) get(name string) (Value, bool) {
	for i := range b {
		if b[i].name == name {
			return b[i].value, true
		}
	}
	return nil, false
}

// evaluation is the state of one run of a template, with the files that it uses.
type evaluation struct {
	renderer *Renderer
	file     *FileOptions
	mutates  bool
	// includesVault is set once it has included, imported or extended an encrypted file.
	includesVault bool
	// seen holds variables that must stay the same throughout: those that were
	// raw, and this run's own copies of those that it may change.
	seen    bindings
	modules map[*program]*module
	top     frame
}

// frame is a set of local names.
type frame struct {
	*evaluation
	parent *frame
	locals bindings
	// layout is set in the top frame of a template that has blocks or extends one.
	layout *layout
	// isolated is set throughout a file that is used without context, and so sees no variables.
	isolated   bool
	autoescape bool
	// marksConcat is set where ~ heeds marks: Jinja has it so only for a constant `autoescape true`.
	marksConcat bool
	// ended is set once its loop or `with` is over. Only a macro that was defined in it can still reach it.
	ended bool
}

func (r *Renderer) start(prog *program, file *FileOptions) *evaluation {
	e := &evaluation{renderer: r, file: file, mutates: prog.mutates}
	e.top.evaluation = e
	return e
}

// run evaluates a program. Its result may be undefined, or hold lazy containers.
func (r *Renderer) run(prog *program, file *FileOptions) (v Value, err error) {
	if err := prog.usable(r.env); err != nil {
		return nil, r.env.conceal(err)
	}
	defer r.budget.leave()
	if err := r.budget.enter(); err != nil {
		return nil, site{prog: prog}.fail(err)
	}
	usesVault := r.env.Secrets.HasFile(prog.pos.File)
	if name, ok := prog.only.(*nameExpr); ok {
		v, _ = name.resolve(r)
	} else if prog.only != nil {
		v, err = prog.only.eval(&r.start(prog, file).top)
	} else {
		var out output
		e := r.start(prog, file)
		err = e.top.template(prog, &out)
		v, err = out.result(r, err)
		usesVault = usesVault || e.includesVault
	}
	if prog.newlines > 0 {
		if text, ok := value.Unmarked(v).(string); ok {
			v = markLike(v, text+strings.Repeat(prog.newline, max(0, prog.newlines-trailingNewlines(text))))
		}
	}
	if usesVault {
		return r.env.fromVault(prog, v, err)
	}
	return v, err
}

func (f *frame) child() *frame {
	return &frame{evaluation: f.evaluation, parent: f, isolated: f.isolated,
		autoescape: f.autoescape, marksConcat: f.marksConcat}
}

func (f *frame) local(name string) (Value, bool) {
	for ; f != nil; f = f.parent {
		if v, ok := f.locals.get(name); ok {
			return v, true
		}
	}
	return nil, false
}

func (f *frame) set(name string, v Value) {
	for i := range f.locals {
		if f.locals[i].name == name {
			f.locals[i].value = v
			return
		}
	}
	f.locals = append(f.locals, binding{name, v})
}

// own copies a shared value if this run may change it.
func (e *evaluation) own(v Value) Value {
	if e.mutates && value.IsFrozen(v) {
		return value.Thaw(v)
	}
	return v
}

func (f *frame) execute(body []statement, out *output) error {
	for _, s := range body {
		if err := s.exec(f, out); err != nil {
			return err
		}
	}
	return f.renderer.budget.spend(1 + len(body))
}

// capture returns what body writes.
func (f *frame) capture(body []statement) (Value, error) {
	var out output
	err := f.execute(body, &out)
	return out.result(f.renderer, err)
}

// blank is what an inline `if` with no `else` gives: nothing, without being an error.
type blank struct{}

func (blank) String() string   { return "" }
func (blank) TypeName() string { return "Undefined" }
func (blank) Truth() bool      { return false }
func (blank) Items() []Value   { return nil }
