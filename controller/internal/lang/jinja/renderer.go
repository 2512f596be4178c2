package jinja

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// Renderer evaluates templates in one scope. It belongs to one goroutine. It
// remembers nothing from one call to the next, so the scope may change between them.
type Renderer struct {
	env    *Env
	scope  Scope
	budget *budget
	// resolved holds variables worked out since budget.volatile was stamp.
	resolved bindings
	stamp    int
	// stored is the expression under way whose whole result is about to be resolved and kept.
	stored expression
}

// Context is the context that stops this renderer.
func (r *Renderer) Context() context.Context { return r.budget.ctx }

// Env is the Env that made this renderer.
func (r *Renderer) Env() *Env { return r.env }

// Scope is the variables that this renderer reads, unresolved.
func (r *Renderer) Scope() Scope { return r.scope }

// For derives a renderer for another scope, under the same limits and goroutine.
func (r *Renderer) For(scope Scope) *Renderer {
	return &Renderer{env: r.env, scope: scope, budget: r.budget}
}

// With derives a renderer in which vars, which may be raw, come first.
func (r *Renderer) With(vars *value.Dict) *Renderer { return r.For(overlay{vars, r.scope}) }

// Names lists the variables.
func (r *Renderer) Names() []string { return r.scope.Names() }

// Vars is all variables as a mapping that resolves each when it is read.
func (r *Renderer) Vars() value.Mapping { return scopeMapping{r} }

// Var resolves a variable lazily: it, or what it holds, may be a *value.Undefined.
func (r *Renderer) Var(name string) (Value, bool) {
	v, _, ok := r.variable(name)
	return v, ok
}

func (r *Renderer) variable(name string) (v Value, wasRaw, ok bool) {
	if v, ok = r.scope.Var(name); !value.IsRaw(v) {
		return v, false, ok
	}
	b := r.budget
	if r.stamp != b.volatile || b.depth == 0 {
		r.resolved, r.stamp = r.resolved[:0], b.volatile
	}
	if known, ok := r.resolved.get(name); ok {
		return known, true, true
	}
	stamp := r.stamp
	if v = r.lazily(v); b.volatile == stamp && b.depth > 1 {
		r.resolved = append(r.resolved, binding{name, v})
	}
	return v, true, true
}

// Lazily resolves v in scope, leaving what containers hold until it is read. A
// failure comes back as a *value.Undefined.
func (r *Renderer) Lazily(scope Scope, v Value) Value {
	if !value.IsRaw(v) {
		return v
	}
	return r.For(scope).lazily(v)
}

func (r *Renderer) lazily(v Value) Value {
	if !value.IsRaw(v) {
		return v
	}
	var err error
	switch raw := v.(type) {
	case *value.Dict:
		return raw.Lazy(r.lazily)
	case *value.List:
		return raw.Lazy(r.lazily)
	case *value.Template:
		v, err = r.run(r.env.compiled(raw), nil)
		if r.budget.depth == 0 { // The reader is no template.
			v = r.budget.unmarked(v, value.AsString)
		}
	case value.Bindable:
		return raw.Bind(r)
	case value.Deferred:
		if err = r.NeedTurn(); err != nil {
			break
		}
		if v, err = raw.Force(); err == nil {
			return r.lazily(v)
		}
	}
	if err != nil {
		return &value.Undefined{Err: err, Broken: !IsUndefined(err)}
	}
	return v
}

// Resolve works out v to any depth. The result is plain data that is frozen or
// the caller's own. Omit is dropped from containers, and returned if it is all of v.
func (r *Renderer) Resolve(v Value) (Value, error) {
	switch v.(type) {
	case string, int, bool, nil:
		return v, nil
	}
	defer r.budget.leave()
	if err := r.budget.enter(); err != nil {
		return nil, err
	}
	return r.finish(v, 0, true)
}

// Eval evaluates a bare expression that the user wrote, and resolves the result.
func (r *Renderer) Eval(expr string, pos diag.Pos) (Value, error) {
	return r.complete(r.env.expression(expr, pos, plainExpression), nil)
}

// complete runs a program and resolves its result.
func (r *Renderer) complete(prog *program, file *FileOptions) (v Value, err error) {
	defer r.budget.leave()
	if err = r.budget.enter(); err == nil {
		v, err = r.run(prog, file)
	}
	forLookup := file != nil && r.budget.depth > 1
	if err == nil && (!forLookup || !IsMarked(v)) {
		v, err = r.finish(v, 0, true)
	}
	return v, site{prog: prog}.report(err)
}

// report makes err the *diag.Error that callers get. If it arose in a
// variable's own template, it also says which template needed that.
func (s site) report(err error) error {
	failure, ok := errors.AsType[*diag.Error](s.fail(err))
	if !ok {
		return err
	}
	start, last := s.pos(), site{s.prog, len(s.prog.source)}.pos()
	if at := failure.Pos; start.File != "" && (at.File != start.File || at.Line < start.Line || at.Line > last.Line) {
		return withHint(failure, fmt.Sprintf("needed by the template at %s", start))
	}
	return failure
}

// finish copies v as plain data. If the result is to be stored, it refuses
// values that only have a meaning within a template.
func (r *Renderer) finish(v Value, depth int, store bool) (Value, error) {
	switch plain := v.(type) {
	case int, bool, nil, float64:
		return v, nil
	case string:
		return v, r.budget.spend(len(plain) / bytesPerStep)
	}
	if depth > maxNesting {
		return nil, errDeepValue
	}
	if err := r.budget.spend(4); err != nil || value.IsFrozen(v) && !value.IsRaw(v) {
		return v, err
	}
	switch v := v.(type) {
	case *value.Undefined:
		return nil, v.Err
	case *value.Template:
		prog := r.env.compiled(v)
		outer := r.stored
		if store {
			r.stored = prog.only
		}
		result, err := r.run(prog, nil)
		r.stored = outer
		if err == nil {
			result, err = r.finish(result, depth+1, store)
		}
		if err != nil {
			return nil, site{prog: prog}.report(err)
		}
		return result, nil
	case value.Deferred, value.Bindable:
		return r.finish(r.lazily(v), depth+1, store)
	case value.Mapping:
		dict, _ := AsDict(v)
		if err := r.budget.spend(dict.Len()); err != nil {
			return nil, err
		}
		return dict.Mapped(func(item Value) (Value, error) { return r.finish(item, depth+1, store) })
	case *value.List:
		list, err := r.finishItems(v.Items(), depth, store)
		if err == nil {
			list.Pos = v.Pos
		}
		return list, err
	case value.Tuple:
		if v.IsGroup() && !store { // Ansible prints a group as it is, and any other tuple as a list.
			return v, printable(v)
		}
		return r.finishItems(v, depth, store)
	case value.Markup, value.Bytes:
		if store {
			return value.AsString(v), nil
		}
	case *module:
		output, err := r.finish(v.output, depth+1, false)
		return (&module{output: output}).String(), err
	case Range, Timedelta, blank, Callable, *namespace, *cycler:
		if store {
			return nil, unstorable(v)
		}
	case Iterable:
		return r.finishItems(v.Items(), depth, store)
	}
	return v, nil
}

func (r *Renderer) finishItems(items []Value, depth int, store bool) (*value.List, error) {
	if err := r.budget.spend(len(items)); err != nil {
		return nil, err
	}
	finished := make([]Value, 0, len(items))
	for _, item := range items {
		item, err := r.finish(item, depth+1, store)
		if err != nil {
			return nil, err
		}
		if _, omit := item.(value.Omit); !omit {
			finished = append(finished, item)
		}
	}
	return value.NewList(finished...), nil
}

func unstorable(v Value) error {
	err := diag.Errorf(diag.Pos{}, "a value of type %s can't be a template's result", value.TypeName(v))
	switch v.(type) {
	case Range:
		err.Hint = "add `| list`"
	case Timedelta:
		err.Hint = "add `| string`, or use .days or .total_seconds()"
	case blank:
		err.Hint = "give the inline `if` an `else`"
	case Callable:
		err.Hint = "call it with (), or, to read a key of that name, write ['name'] instead of .name"
	}
	return err
}

// overlay is a Scope with a few more variables.
type overlay struct {
	vars  *value.Dict
	under Scope
}

func (o overlay) Var(name string) (Value, bool) {
	if v, ok := o.vars.Get(name); ok {
		return v, true
	}
	return o.under.Var(name)
}

func (o overlay) Names() []string {
	names := slices.DeleteFunc(slices.Clone(o.under.Names()), o.vars.Has)
	for _, key := range o.vars.Keys() {
		names = append(names, value.Str(key))
	}
	return names
}

func (o overlay) Origin(name string) (diag.Pos, bool) {
	if origins, ok := o.under.(Origins); ok && !o.vars.Has(name) {
		return origins.Origin(name)
	}
	pos, _ := o.vars.Where(name)
	return pos, o.vars.Has(name)
}

type scopeMapping struct{ r *Renderer }

func (m scopeMapping) Len() int { return len(m.r.Names()) }

func (m scopeMapping) Keys() []Value { return value.ListOf(m.r.Names()).Items() }

func (m scopeMapping) Lookup(key Value) (Value, bool) {
	if name, ok := key.(string); ok {
		return m.r.Var(name)
	}
	return nil, false
}
