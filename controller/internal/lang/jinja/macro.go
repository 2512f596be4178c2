package jinja

import (
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

type parameter struct {
	name     string
	fallback expression
}

// macroExpr defines a macro, or the body of a call block.
type macroExpr struct {
	site
	name       string
	parameters []parameter
	body       []statement
	// A macro takes these special arguments only if its body names them.
	varargs, kwargs, caller bool
}

func (e *macroExpr) eval(f *frame) (Value, error) { return &macro{e, f}, nil }

func (e *macroExpr) declares(name string) bool {
	return slices.ContainsFunc(e.parameters, func(p parameter) bool { return p.name == name })
}

type macro struct {
	*macroExpr
	closure *frame
}

func (m *macro) TypeName() string { return "Macro" }
func (m *macro) String() string   { return "<Macro '" + m.name + "'>" }

func (m *macro) Attr(name string) (Value, bool) {
	names := make(value.Tuple, len(m.parameters))
	for i, p := range m.parameters {
		names[i] = p.name
	}
	return value.DictOf("name", m.name, "arguments", names,
		"catch_kwargs", m.kwargs, "catch_varargs", m.varargs, "caller", m.caller).Get(name)
}

func (m *macro) Call(c *Call) (Value, error) {
	defer c.Renderer.budget.leave()
	if err := c.Renderer.budget.enter(); err != nil {
		return nil, err
	}
	for scope := m.closure; scope != nil && scope.layout == nil; scope = scope.parent {
		if scope.ended {
			return nil, errors.New("the loop or `with` that defined this macro has ended, and its variables are gone; " +
				"define the macro outside, and pass it what it needs")
		}
	}
	f := m.closure.child()
	f.locals = make(bindings, 0, len(m.parameters)+2)
	if err := m.bindExtras(f, c); err != nil {
		return nil, err
	}
	for i, p := range m.parameters {
		v, given := c.Kwargs.Get(p.name)
		switch {
		case i < len(c.Args):
			v = c.Args[i]
		case given:
		case p.fallback != nil:
			var err error
			if v, err = p.fallback.eval(f); err != nil {
				return nil, err
			}
		default:
			v = c.Undefined("the parameter '%s' was not provided", p.name)
		}
		f.set(p.name, v)
	}
	v, err := f.capture(m.body)
	return autoescaped(c.autoescape, v, err)
}

// bindExtras binds varargs, kwargs and caller, or refuses what would go in them.
func (m *macro) bindExtras(f *frame, c *Call) error {
	taken := min(len(c.Args), len(m.parameters))
	if m.varargs {
		f.set("varargs", value.Tuple(c.Args[taken:]))
	} else if len(c.Args) > taken {
		return c.tooMany(len(c.Args) - taken)
	}
	if m.caller {
		f.set("caller", c.Undefined("no caller is defined"))
	}
	var kwargs *value.Dict
	if m.kwargs {
		kwargs = value.NewDict(0)
		f.set("kwargs", kwargs)
	}
	for key, v := range c.Kwargs.All() {
		switch name := value.Str(key); {
		case slices.ContainsFunc(m.parameters[taken:], func(p parameter) bool { return p.name == name }):
		case name == "caller" && m.caller:
			f.set(name, v)
		case m.kwargs:
			kwargs.Set(key, v)
		default:
			return fmt.Errorf("takes no keyword argument '%s'", name)
		}
	}
	return nil
}
