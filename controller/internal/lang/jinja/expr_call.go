package jinja

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/drover-project/drover/controller/internal/lang/value"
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

// application is a filter or a test, and the value that it is applied to.
type application[P any] struct {
	site
	arguments
	name  string
	in    expression
	cache atomic.Pointer[found[P]]
}

// prepare finds the plugin, and evaluates its input and arguments.
func (e *application[P]) prepare(f *frame, kind Kind, among func(string) (P, bool)) (plugin P, in Value, c *Call, err error) {
	env := f.renderer.env
	if known := e.cache.Load(); known != nil && known.env == env {
		plugin = known.plugin
	} else if plugin, err = find(env, kind, among, e.name); err != nil {
		return plugin, nil, nil, e.fail(err)
	} else {
		e.cache.Store(&found[P]{env, plugin})
	}
	if in, err = e.in.eval(f); err == nil {
		c, err = e.bind(f, e.site, e.name)
	}
	return plugin, in, c, err
}

type filterExpr struct{ application[Filter] }

func (e *filterExpr) eval(f *frame) (Value, error) {
	filter, in, c, err := e.prepare(f, FilterKind, f.renderer.env.plugins.Filter)
	if err != nil {
		return nil, err
	}
	v, err := c.filter(filter, in)
	return f.own(e.claim(v)), f.blame(e.site, err, operand{e.in, in})
}

type testExpr struct{ application[Test] }

func (e *testExpr) eval(f *frame) (Value, error) {
	test, in, c, err := e.prepare(f, TestKind, f.renderer.env.plugins.Test)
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
	// onlySearched is set after `in`, where keys() need make no list.
	onlySearched bool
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
	if method, ok := callee.(*method); ok && e.onlySearched && method.name == "keys" {
		if dict, ok := method.receiver.(*value.Dict); ok {
			return keysOf{dict}, e.fail(c.Unpack())
		}
	}
	callable, ok := callee.(Callable)
	if !ok {
		err := fmt.Errorf("a value of type %s can't be called", value.TypeName(callee))
		return nil, f.blame(e.site, err, operand{e.callee, callee})
	}
	if f.mutates {
		if err := c.detachLiterals(); err != nil {
			return nil, e.fail(err)
		}
	}
	v, err := callable.Call(c)
	v, err = c.pinned(nil, v, err)
	v, err = c.outcome("", v, err)
	if method, ok := callee.(*method); ok {
		return f.part(e.site, method.receiver, v), e.fail(err)
	}
	return f.own(v), e.fail(err)
}

// detachLiterals copies the lists and dicts among the arguments that the template
// spelled out, as Ansible does: rows.append(row) keeps row as it is now.
func (c *Call) detachLiterals() (err error) {
	for i := 0; i < len(c.Args) && err == nil; i++ {
		c.Args[i], err = c.detach(c.Args[i], 0)
	}
	if err != nil {
		return err
	}
	for key, v := range c.Kwargs.All() {
		if v, err = c.detach(v, 0); err != nil {
			break
		}
		c.Kwargs.Set(key, v)
	}
	return err
}

func (c *Call) detach(v Value, depth int) (_ Value, err error) {
	if depth > maxNesting {
		return nil, errDeepValue
	}
	if list, ok := v.(*value.List); ok && list.Literal {
		items := slices.Clone(list.Items())
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = c.detach(items[i], depth+1)
		}
		return value.NewList(items...), cmp.Or(err, c.Renderer.budget.spend(4+len(items)))
	}
	if dict, ok := v.(*value.Dict); ok && dict.Literal {
		copied := value.NewDict(dict.Len())
		for key, item := range dict.All() {
			if item, err = c.detach(item, depth+1); err != nil {
				return nil, err
			}
			copied.Set(key, item)
		}
		return copied, c.Renderer.budget.spend(6 + dict.Len())
	}
	return v, nil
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
