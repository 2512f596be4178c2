package jinja

import (
	"fmt"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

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
		if !strings.HasPrefix(m.name, "format") { // Those tell marked text and bytes from a string.
			c.withoutMarks(Strict, nil)
		}
		result, err := stringMethods()[m.name](c, receiver)
		return result, c.follow(Strict, receiver, result, err)
	case value.Markup:
		result, err := markupMethod(m.name)(c, string(receiver))
		return result, c.follow(Strict, receiver, result, err)
	case value.Bytes:
		result, err := bytesMethod(m.name)(c, string(receiver))
		return result, c.follow(Strict, receiver, result, err)
	case *value.List:
		return listMethod(m.name)(c, receiver)
	case value.Mapping:
		return dictMethod(m.name)(c, receiver)
	}
	return otherMethod(m.receiver, m.name)(c)
}

func hasMethod(receiver Value, name string) bool {
	switch receiver.(type) {
	case value.Bytes:
		return bytesMethod(name) != nil
	case string:
		return stringMethods()[name] != nil
	case value.Markup:
		return markupMethod(name) != nil
	case *value.List:
		return listMethod(name) != nil
	case value.Mapping:
		return dictMethod(name) != nil && (!isView(receiver) || !isMutator(name))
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

// Attr gives dict.fromkeys.
func (fn *function) Attr(name string) (Value, bool) {
	return &method{name, value.NewDict(0)}, fn.name == "dict" && name == "fromkeys"
}
