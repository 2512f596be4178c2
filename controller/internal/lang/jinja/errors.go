package jinja

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// ErrUndefined marks the use of an undefined value. Wrap it to report one.
var ErrUndefined = errors.New("undefined")

// IsUndefined reports whether err came from using an undefined value.
func IsUndefined(err error) bool { return errors.Is(err, ErrUndefined) }

// Defined returns v's error if it is undefined. It does not look inside v.
func Defined(v Value) error {
	if u, ok := v.(*value.Undefined); ok {
		return u.Err
	}
	return nil
}

// missing is the error behind an undefined value. Most are dropped by `default`
// or `is defined`, so the message and hint are made only on demand.
type missing struct {
	marker value.Undefined
	site
	name    Value
	owner   Value // What lacks name, unless scope is set.
	scope   Scope
	message string // Replaces the usual one.
}

func (m *missing) undefined() *value.Undefined {
	m.marker.Err = m
	return &m.marker
}

func (m *missing) Is(target error) bool { return target == ErrUndefined }

// As makes the error pass for a *diag.Error.
func (m *missing) As(target any) bool {
	p, ok := target.(**diag.Error)
	if ok {
		*p = m.explained()
	}
	return ok
}

func (m *missing) Error() string { return (&diag.Error{Pos: m.pos(), Err: m.cause()}).Error() }

type undefinedText string

func (u undefinedText) Error() string        { return string(u) }
func (u undefinedText) Is(target error) bool { return target == ErrUndefined }

func (m *missing) cause() error {
	text := m.message
	switch {
	case text != "":
	case m.scope != nil:
		text = fmt.Sprintf("'%s' is undefined", m.name)
	case value.TypeName(m.name) == "int" && value.TypeName(m.owner) != "dict":
		text = fmt.Sprintf("%s object has no element %v", value.TypeName(m.owner), m.name)
	default:
		text = fmt.Sprintf("object of type '%s' has no attribute %s", value.TypeName(m.owner), value.Repr(m.name))
	}
	return placed{undefinedText(text + m.quote())}
}

func (m *missing) explained() *diag.Error {
	var names []string
	if m.scope != nil {
		names = m.scope.Names()
	} else if owner, ok := m.owner.(value.Mapping); ok {
		for _, key := range owner.Keys() {
			names = append(names, value.Str(key))
		}
	}
	name, _ := m.name.(string)
	return &diag.Error{Pos: m.pos(), Err: m.cause(), Hint: didYouMean(name, names)}
}

func didYouMean(name string, candidates []string) string {
	if closest := diag.Closest(name, candidates); closest != "" && closest != name {
		return fmt.Sprintf("did you mean '%s'?", closest)
	}
	return ""
}

// placed marks a cause that has been given its place in a template.
type placed struct{ error }

func (p placed) Unwrap() error { return p.error }

func isPlaced(err error) bool {
	if m, ok := errors.AsType[*missing](err); ok {
		return m.prog != nil
	}
	_, ok := errors.AsType[placed](err)
	return ok
}

// fail places err at the site, unless it is nil or comes from a deeper one.
func (s site) fail(err error) error {
	if err == nil || isPlaced(err) {
		return err
	}
	failure := &diag.Error{Pos: s.pos(), Err: placed{fmt.Errorf("%w%s", err, s.quote())}}
	if inner, ok := errors.AsType[*diag.Error](err); ok {
		failure.Hint = inner.Hint
	}
	return failure
}

func (s site) failf(format string, args ...any) error { return s.fail(fmt.Errorf(format, args...)) }

// claim gives the site to an undefined value that a shared operation made.
func (s site) claim(v Value) Value {
	if u, ok := v.(*value.Undefined); ok {
		if m, ok := errors.AsType[*missing](u.Err); ok && m.prog == nil {
			m.site = s
		}
	}
	return v
}

// withHint returns err with one more thing to say.
func withHint(err error, hint string) error {
	known, ok := errors.AsType[*diag.Error](err)
	if !ok || hint == "" {
		return err
	}
	hints := slices.DeleteFunc([]string{known.Hint, hint}, func(h string) bool { return h == "" })
	return &diag.Error{Pos: known.Pos, Err: known.Err, Hint: strings.Join(hints, "\n")}
}

// operand is an expression with the value that it gave.
type operand struct {
	expression
	value Value
}

// blame is fail, adding the type and origin of each operand that is a variable.
func (f *frame) blame(at site, err error, operands ...operand) error {
	if err == nil || isPlaced(err) {
		return err
	}
	err = at.fail(err)
	for _, o := range operands {
		path, root := pathOf(o.expression)
		if path == "" {
			continue
		}
		hint := fmt.Sprintf("%s has the type %s", path, value.TypeName(o.value))
		if _, local := f.local(root); !local {
			if origins, ok := f.renderer.scope.(Origins); ok {
				if pos, ok := origins.Origin(root); ok && pos.File != "" {
					hint += fmt.Sprintf("; %s was set at %s", root, pos)
				}
			}
		}
		err = withHint(err, hint)
	}
	return err
}

// pathOf spells e if it is a variable or a part of one, and names that variable.
func pathOf(e expression) (path, root string) {
	switch e := e.(type) {
	case *nameExpr:
		return e.name, e.name
	case *attrExpr:
		if path, root = pathOf(e.owner); path != "" {
			return path + "." + e.name, root
		}
	case *itemExpr:
		key, _ := pathOf(e.key)
		if c, ok := e.key.(*constant); ok {
			key = value.Repr(c.value)
		}
		if path, root = pathOf(e.owner); path != "" && key != "" {
			return path + "[" + key + "]", root
		}
	}
	return "", ""
}
