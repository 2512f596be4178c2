// Package value is the data model of the expression language: Python's values,
// plus the few kinds that stand for something still to be worked out.
//
// A string is always data. Only the loaders of the user's own files make a
// *Template, so nothing that a host returns can ever be evaluated.
package value

import (
	"fmt"
	"iter"
	"math/big"
	"strings"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/internal/diag"
)

// Value is one of nil, bool, int, *big.Int (only beyond int), float64, string,
// Date, *List, Tuple, *Dict, another Mapping, Omit, *Undefined, or one of the
// raw kinds that a renderer resolves: *Template, Deferred and Bindable.
// Other types take part by implementing Object.
type Value = any

// Tuple is an immutable sequence.
type Tuple []Value

// Omit removes the key or item that holds it.
type Omit struct{}

// Date is a Python date or, with HasTime, a datetime.
type Date struct {
	Time    time.Time
	HasTime bool
	HasZone bool
}

// ISO is the date as Python's isoformat gives it.
func (d Date) ISO() string { return d.Format("T") }

// Format is ISO with another separator between date and time.
func (d Date) Format(separator string) string {
	text := d.Time.Format(time.DateOnly)
	if !d.HasTime {
		return text
	}
	text += separator + d.Time.Format(time.TimeOnly)
	if d.Time.Nanosecond() >= int(time.Microsecond) {
		text += d.Time.Format(".000000")
	}
	if d.HasZone {
		text += d.Time.Format("-07:00")
	}
	return text
}

// Template is text from one of the user's files that holds Jinja.
type Template struct {
	Source string
	Pos    diag.Pos
	// Compiled is the evaluator's cache, so that a template is parsed once.
	Compiled atomic.Value
}

// Authored turns text that the user wrote into a value: a *Template if it holds
// Jinja, else the string. Never call it on anything that came from a host.
func Authored(text string, pos diag.Pos) Value {
	if HasJinja(text) {
		return &Template{Source: text, Pos: pos}
	}
	return text
}

// HasJinja reports whether text would be changed by rendering.
func HasJinja(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") ||
		strings.Contains(text, "{#") || strings.HasPrefix(text, "#jinja2:")
}

// Deferred is a value that costs something to get, such as a vaulted string.
// What Force returns may itself be raw.
type Deferred interface {
	Force() (Value, error)
}

// Bindable is a value that needs the renderer that reads it, such as hostvars.
type Bindable interface {
	Bind(r Resolver) Value
}

// Scope is a set of variables, whose values may be raw.
type Scope interface {
	Var(name string) (Value, bool)
	Names() []string
}

// Resolver is what a Bindable may ask of a renderer.
type Resolver interface {
	// Lazily resolves v in scope, leaving what containers hold until it is
	// read. A failure comes back as an *Undefined.
	Lazily(scope Scope, v Value) Value
}

// Undefined stands in for a value that could not be had. It is harmless until
// it is used, and then Err is the error.
type Undefined struct {
	Err error
	// Broken marks a failure other than a missing name, which `default` and
	// `is defined` must not hide.
	Broken bool
}

// Mapping is a read-only view of keys and values, such as a *Dict or hostvars.
type Mapping interface {
	Len() int
	Lookup(key Value) (Value, bool)
	Keys() []Value
}

// Items walks a mapping in order.
func Items(m Mapping) iter.Seq2[Value, Value] {
	if d, ok := m.(*Dict); ok {
		return d.All()
	}
	return func(yield func(Value, Value) bool) {
		for _, key := range m.Keys() {
			if v, ok := m.Lookup(key); ok && !yield(key, v) {
				return
			}
		}
	}
}

// Sequence returns the items of a list or tuple, which the caller must not change.
func Sequence(v Value) ([]Value, bool) {
	switch v := v.(type) {
	case *List:
		return v.Items(), true
	case Tuple:
		return v, true
	}
	return nil, false
}

// Object is any other value, such as a macro or a timedelta.
type Object interface {
	fmt.Stringer
	TypeName() string
}

// IsRaw reports whether v is, or holds, something that a renderer must resolve.
func IsRaw(v Value) bool {
	switch v := v.(type) {
	case string, int, bool, nil:
		return false
	case *Dict:
		return v != nil && v.raw
	case *List:
		return v != nil && v.raw
	case *Template, Deferred, Bindable:
		return true
	}
	return false
}

// Truth is Python's bool(v).
func Truth(v Value) bool {
	switch v := v.(type) {
	case nil, *Undefined:
		return false
	case bool:
		return v
	case int:
		return v != 0
	case float64:
		return v != 0
	case string:
		return v != ""
	case Markup:
		return v != ""
	case *List:
		return v.Len() > 0
	case Tuple:
		return len(v) > 0
	case Mapping:
		return v.Len() > 0
	case interface{ Truth() bool }:
		return v.Truth()
	}
	return true
}

// Boolean reads v as Ansible reads a yes-or-no keyword or parameter.
func Boolean(v Value) (result, ok bool) {
	switch v := v.(type) {
	case bool:
		return v, true
	case int:
		return v == 1, v == 0 || v == 1
	case float64:
		return v == 1, v == 0 || v == 1
	case string:
		switch strings.ToLower(strings.TrimSpace(v)) {
		case "y", "yes", "on", "1", "true", "t":
			return true, true
		case "n", "no", "off", "0", "false", "f":
			return false, true
		}
	}
	return false, false
}

// Int returns n as an int where it fits.
func Int(n *big.Int) Value {
	if n.IsInt64() {
		return int(n.Int64())
	}
	return n
}

// TypeName is the name of v's Python type.
func TypeName(v Value) string {
	switch v := v.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int, *big.Int:
		return "int"
	case float64:
		return "float"
	case string, *Template, Deferred:
		return "str"
	case *List:
		return "list"
	case Tuple:
		if v.IsGroup() {
			return "GroupTuple"
		}
		return "tuple"
	case Object:
		return v.TypeName()
	case Mapping:
		return "dict"
	case Date:
		if v.HasTime {
			return "datetime"
		}
		return "date"
	case Omit:
		return "omit"
	case *Undefined:
		return "undefined"
	}
	return fmt.Sprintf("%T", v)
}
