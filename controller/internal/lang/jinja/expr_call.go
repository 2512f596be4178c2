package jinja

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	c := &Call{Renderer: f.renderer, Name: name, site: at, autoescape: f.autoescape}
	c.Args = c.room[:0]
	for _, e := range a.positional {
		v, err := e.eval(f)
		if err != nil {
			return nil, err
		}
		if f.mutates && isLiteral(e) {
			value.AdoptNew(v)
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

func isLiteral(e expression) bool {
	switch e.(type) {
	case *listExpr, *dictExpr:
		return true
	}
	return false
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

// pickers are the Shallow filters that give one item at most, so that copying their whole input would change nothing.
var pickers = []string{"length", "count", "first", "last", "join", "extract"}

type filterExpr struct{ application[Filter] }

func (e *filterExpr) eval(f *frame) (Value, error) {
	filter, in, c, err := e.prepare(f, FilterKind, f.renderer.env.plugins.Filter)
	if err != nil {
		return nil, err
	}
	if f.renderer.stored == e && strings.TrimPrefix(e.name, "ansible.builtin.") == "combine" {
		c.finishOverlay(in)
	}
	picks := f.mutates && (filter.Undefined == Lenient || slices.Contains(pickers, e.name))
	if f.mutates && filter.Undefined == Shallow && !picks {
		in, err = c.adopt(in)
		if err = cmp.Or(err, c.adoptArguments()); err != nil {
			return nil, e.fail(err)
		}
	}
	v, err := c.filter(filter, in)
	if picks {
		v = value.Adopt(v) // As it would be within an adopted input.
	}
	return f.adoptResult(e.name, e.claim(v)), f.blame(e.site, err, operand{e.in, in})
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
		if err := c.adoptArguments(); err != nil {
			return nil, e.fail(err)
		}
	}
	v, err := callable.Call(c)
	v, err = c.pinned(nil, v, err)
	v, err = c.outcome("", v, err)
	if method, ok := callee.(*method); ok {
		if _, onText := method.receiver.(string); onText && f.mutates {
			value.AdoptNewResult(v)
		}
		v = f.part(e.site, method.receiver, v)
	}
	return f.adoptResult(name, v), e.fail(err)
}

// deepReaders read all that they return under Ansible, which copies each plain list and dict in it.
var deepReaders = []string{"flatten", "lookup", "query", "q"}

func (f *frame) adoptResult(name string, v Value) Value {
	if !f.mutates {
		return v
	}
	v = value.AdoptResult(v)
	if slices.Contains(deepReaders, name) {
		// A limit that this meets is met again when the value is used.
		_ = f.renderer.budget.walk(v, 0, func(Value) error { return nil })
	}
	return v
}

// adoptArguments copies the plain lists and dicts among the arguments, as Ansible
// does: rows.append(row) keeps a row that the template spelled out as it is now.
func (c *Call) adoptArguments() (err error) {
	for i, v := range c.Args {
		c.Args[i], err = c.adopt(v)
		if err != nil {
			return err
		}
	}
	for key, v := range c.Kwargs.All() {
		if v, err = c.adopt(v); err != nil {
			return err
		}
		c.Kwargs.Set(key, v)
	}
	return nil
}

func (c *Call) adopt(v Value) (Value, error) {
	adopted := value.Adopt(v)
	switch adopted.(type) {
	case *value.List, *value.Dict:
		if adopted != v {
			return adopted, c.Renderer.budget.spendOn(adopted)
		}
	}
	return adopted, nil
}

func (e *callExpr) target(f *frame) (callee Value, name string, err error) {
	switch target := e.callee.(type) {
	case *nameExpr:
		name = target.name
	case *attrExpr:
		name = target.name
		if name == "decode" {
			callee, err = target.decoder(f)
			return callee, name, err
		}
	}
	callee, err = e.callee.eval(f)
	return callee, name, err
}
