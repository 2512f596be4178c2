package jinja

import (
	"fmt"
	"sync/atomic"

	"github.com/drover-project/drover/controller/internal/value"
)

// Callable is a value that a template can call.
type Callable interface {
	Call(c *Call) (Value, error)
}

type keyword struct {
	name  string
	value expression
}

type arguments struct {
	positional             []expression
	keywords               []keyword
	spread, spreadKeywords expression
}

func (a *arguments) bind(f *frame, at site, name string) (*Call, error) {
	c := &Call{Renderer: f.renderer, Name: name, site: at}
	c.Args = c.room[:0]
	for _, e := range a.positional {
		v, err := e.eval(f)
		if err != nil {
			return nil, err
		}
		c.Args = append(c.Args, v)
	}
	if a.keywords != nil || a.spreadKeywords != nil {
		c.Kwargs = value.NewDict(len(a.keywords))
	}
	for _, k := range a.keywords {
		v, err := k.value.eval(f)
		if err != nil {
			return nil, err
		}
		c.Kwargs.Set(k.name, v)
	}
	if a.spread != nil {
		items, err := f.iterate(a.spread)
		if err != nil {
			return nil, err
		}
		c.Args = append(c.Args, items...)
	}
	if a.spreadKeywords != nil {
		v, err := f.defined(a.spreadKeywords)
		if err != nil {
			return nil, err
		}
		more, ok := AsDict(v)
		if !ok {
			return nil, at.failf("what follows ** must be a dict, not %s", value.TypeName(v))
		}
		c.Kwargs.Update(more)
	}
	return c, nil
}

func (f *frame) iterate(e expression) ([]Value, error) {
	v, err := f.defined(e)
	if err != nil {
		return nil, err
	}
	items, err := Iterate(v)
	return items, f.blame(e.where(), err, operand{e, v})
}

// found remembers the plugin that a name led to in one Env.
type found[P any] struct {
	env    *Env
	plugin P
}

func findOnce[P any](cache *atomic.Pointer[found[P]], env *Env, kind Kind, in func(string) (P, bool), name string) (P, error) {
	if known := cache.Load(); known != nil && known.env == env {
		return known.plugin, nil
	}
	plugin, err := find(env, kind, in, name)
	if err == nil {
		cache.Store(&found[P]{env, plugin})
	}
	return plugin, err
}

type filterExpr struct {
	site
	arguments
	name  string
	in    expression
	cache atomic.Pointer[found[Filter]]
}

func (e *filterExpr) eval(f *frame) (Value, error) {
	env := f.renderer.env
	filter, err := findOnce(&e.cache, env, FilterKind, env.plugins.Filter, e.name)
	if err != nil {
		return nil, e.fail(err)
	}
	in, err := e.in.eval(f)
	if err != nil {
		return nil, err
	}
	c, err := e.bind(f, e.site, e.name)
	if err != nil {
		return nil, err
	}
	v, err := c.filter(filter, in)
	return f.own(e.claim(v)), f.blame(e.site, err, operand{e.in, in})
}

type testExpr struct {
	site
	arguments
	name  string
	in    expression
	cache atomic.Pointer[found[Test]]
}

func (e *testExpr) eval(f *frame) (Value, error) {
	env := f.renderer.env
	test, err := findOnce(&e.cache, env, TestKind, env.plugins.Test, e.name)
	if err != nil {
		return nil, e.fail(err)
	}
	in, err := e.in.eval(f)
	if err != nil {
		return nil, err
	}
	c, err := e.bind(f, e.site, e.name)
	if err != nil {
		return nil, err
	}
	v, err := c.test(test, in)
	return e.claim(v), f.blame(e.site, err, operand{e.in, in})
}

type callExpr struct {
	site
	callee expression
	arguments
}

func (e *callExpr) eval(f *frame) (Value, error) {
	callee, name, err := e.target(f)
	if err != nil || Defined(callee) != nil {
		return callee, err
	}
	c, err := e.bind(f, e.site, name)
	if err != nil {
		return nil, err
	}
	callable, ok := callee.(Callable)
	if !ok {
		err := fmt.Errorf("a value of type %s can't be called", value.TypeName(callee))
		return nil, f.blame(e.site, err, operand{e.callee, callee})
	}
	v, err := callable.Call(c)
	v, err = c.outcome("", v, err)
	if method, ok := callee.(*method); ok {
		return f.part(e.site, method.receiver, v), e.fail(err)
	}
	return f.own(v), e.fail(err)
}

func (e *callExpr) target(f *frame) (callee Value, name string, err error) {
	switch target := e.callee.(type) {
	case *nameExpr:
		name = target.name
	case *attrExpr:
		name = target.name
	}
	callee, err = e.callee.eval(f)
	return callee, name, err
}

// function is a built-in Callable.
type function struct {
	name      string
	call      func(c *Call) (Value, error)
	tolerance Tolerance
}

func (fn *function) String() string   { return "<function " + fn.name + ">" }
func (fn *function) TypeName() string { return "function" }

func (fn *function) Call(c *Call) (Value, error) {
	if err := c.admit(fn.tolerance, nil); err != nil {
		return nil, err
	}
	return fn.call(c)
}

// method is one of Python's methods, bound to its receiver.
type method struct {
	name     string
	receiver Value
}

func (m *method) TypeName() string { return "method" }

func (m *method) String() string {
	return fmt.Sprintf("<built-in method %s of %s object>", m.name, value.TypeName(m.receiver))
}

func (m *method) Call(c *Call) (Value, error) {
	if err := c.admit(Shallow, nil); err != nil {
		return nil, err
	}
	switch receiver := m.receiver.(type) {
	case string:
		return stringMethods()[m.name](c, receiver)
	case *value.List:
		return listMethod(m.name)(c, receiver)
	case value.Mapping:
		return dictMethod(m.name)(c, receiver)
	}
	return otherMethod(m.receiver, m.name)(c)
}

func hasMethod(receiver Value, name string) bool {
	switch receiver.(type) {
	case string:
		return stringMethods()[name] != nil
	case *value.List:
		return listMethod(name) != nil
	case value.Mapping:
		return dictMethod(name) != nil
	}
	return otherMethod(receiver, name) != nil
}

// CallMethod calls one of Python's methods, such as str.title.
func CallMethod(c *Call, receiver Value, name string, args ...Value) (Value, error) {
	if !hasMethod(receiver, name) || isMutator(name) {
		return nil, fmt.Errorf("a value of type %s has no method '%s'", value.TypeName(receiver), name)
	}
	return (&method{name, receiver}).Call(&Call{Renderer: c.Renderer, Name: name, Args: args, site: c.site})
}
