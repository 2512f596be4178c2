package jinja

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// Call is one use of a filter, test, lookup, function or method.
type Call struct {
	Renderer *Renderer
	// Name is the name that the user wrote.
	Name string
	// Args are the positional arguments, without the input of a filter or test.
	Args []Value
	// Kwargs are the keyword arguments; nil, which reads as empty, if none.
	Kwargs *value.Dict

	site         site
	secret       bool
	unrepeatable bool
	autoescape   bool
	room         [2]Value // Spares most calls a second allocation.
}

// Pos is where the call is written.
func (c *Call) Pos() diag.Pos { return c.site.pos() }

// Warn gives the user a warning about this call.
func (c *Call) Warn(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	c.Renderer.keep(message)
	c.Renderer.warn(c.Pos(), message)
}

func (r *Renderer) warn(pos diag.Pos, message string) {
	if r.budget.hideWarnings {
		message = "a task with no_log gave a warning, which is hidden"
	}
	r.env.Warn(pos, message)
}

// Volatile says that the same call may give another result next time, as random
// does, so that the variable that holds it is not remembered. Lookups always are.
func (c *Call) Volatile() {
	c.Renderer.budget.volatile++
	_ = c.Renderer.NeedTurn() // An early rendering is now unsure, but may go on.
}

// Unpack binds the arguments as Python would, given names and pointers in turn:
//
//	width, first := 4, false
//	err := c.Unpack("text", &text, "width?", &width, "first?", &first)
//
// A name that ends in "?" is optional and keeps its value if left out or, unless
// the target is a *Value or *bool, given as none. "*" takes the other positional
// arguments into a *[]Value (a nil pointer allows none), and makes the names after
// it keyword-only. "**" takes the other keywords into a **value.Dict.
//
// Targets are *Value, *string, *int, *float64, *bool (by truth), *[]Value
// (anything iterable), *value.Mapping and **value.Dict.
func (c *Call) Unpack(pairs ...any) error {
	args, named := c.Args, 0
	for i := 0; i < len(pairs); i += 2 {
		name, _ := pairs[i].(string)
		switch name {
		case "*":
			if rest, ok := pairs[i+1].(*[]Value); ok && rest != nil {
				*rest, args = args, nil
			} else if len(args) > 0 {
				return c.tooMany(len(args))
			}
			continue
		case "**":
			if rest, ok := pairs[i+1].(**value.Dict); ok {
				*rest, named = c.otherKeywords(pairs), c.Kwargs.Len()
			}
			continue
		}
		name, optional := strings.CutSuffix(name, "?")
		v, given := c.Kwargs.Get(name)
		switch {
		case given && len(args) > 0:
			return fmt.Errorf("got two values for the argument '%s'", strings.Clone(name))
		case given:
			named++
		case len(args) > 0:
			v, args = args[0], args[1:]
		case optional:
			continue
		default:
			return fmt.Errorf("the argument '%s' is missing", strings.Clone(name))
		}
		if err := assign(pairs[i+1], v, optional); err != nil {
			return fmt.Errorf("the argument '%s' %w", strings.Clone(name), err)
		}
	}
	if len(args) > 0 {
		return c.tooMany(len(args))
	}
	if named < c.Kwargs.Len() {
		return c.unexpectedKeyword(pairs)
	}
	return nil
}

func (c *Call) tooMany(extra int) error {
	return fmt.Errorf("takes at most %d positional arguments, but got %d", len(c.Args)-extra, len(c.Args))
}

func parameterNames(pairs []any) (names []string) {
	for i := 0; i < len(pairs); i += 2 {
		if name, _ := pairs[i].(string); !strings.HasPrefix(name, "*") {
			names = append(names, strings.Clone(strings.TrimSuffix(name, "?")))
		}
	}
	return names
}

func (c *Call) otherKeywords(pairs []any) *value.Dict {
	others := value.NewDict(c.Kwargs.Len())
	if c.Kwargs.Len() > 0 {
		known := parameterNames(pairs)
		for key, v := range c.Kwargs.All() {
			if !slices.Contains(known, value.Str(key)) {
				others.Set(key, v)
			}
		}
	}
	return others
}

func (c *Call) unexpectedKeyword(pairs []any) error {
	name := value.Str(c.otherKeywords(pairs).Keys()[0])
	err := diag.Errorf(diag.Pos{}, "got an unexpected keyword argument '%s'", name)
	err.Hint = didYouMean(name, parameterNames(pairs))
	return err
}

func assign(target any, v Value, optional bool) (err error) {
	if p, ok := target.(*Value); ok {
		*p = v
		return nil
	}
	if err := Defined(v); err != nil {
		return err
	}
	v = value.Unmarked(v)
	if p, ok := target.(*bool); ok {
		*p = value.Truth(v)
		return nil
	}
	if v == nil && optional {
		return nil
	}
	ok, want := false, ""
	switch p := target.(type) {
	case *string:
		*p, ok = v.(string)
		want = "a string"
	case *int:
		*p, ok = AsInt(v)
		want = "an integer"
	case *float64:
		*p, ok = AsFloat(v)
		want = "a number"
	case *[]Value:
		*p, err = Iterate(v)
		ok, want = err == nil, "a list"
	case *value.Mapping:
		*p, ok = v.(value.Mapping)
		want = "a dict"
	case **value.Dict:
		*p, ok = AsDict(v)
		want = "a dict"
	default:
		return errors.New("has a type that Unpack does not know")
	}
	if !ok {
		return fmt.Errorf("must be %s, not %s", want, value.TypeName(v))
	}
	return nil
}

// Filter finds another filter and binds its arguments, for use on many inputs.
// The result may be an undefined value.
func (c *Call) Filter(name string, args []Value, kwargs *value.Dict) (func(in Value) (Value, error), error) {
	env := c.Renderer.env
	filter, err := find(env, FilterKind, env.plugins.Filter, name)
	inner := &Call{Renderer: c.Renderer, Name: name, Args: args, Kwargs: kwargs, site: c.site, autoescape: c.autoescape}
	return func(in Value) (Value, error) { return inner.filter(filter, in) }, err
}

// Test finds a test and binds its arguments, for use on many inputs.
func (c *Call) Test(name string, args []Value, kwargs *value.Dict) (func(in Value) (bool, error), error) {
	env := c.Renderer.env
	test, err := find(env, TestKind, env.plugins.Test, name)
	inner := &Call{Renderer: c.Renderer, Name: name, Args: args, Kwargs: kwargs, site: c.site}
	return func(in Value) (bool, error) {
		result, err := inner.test(test, in)
		if err != nil {
			return false, err
		}
		return Truth(result)
	}, err
}

func (c *Call) filter(f Filter, in Value) (Value, error) {
	if err := c.admit(f.Undefined, in); err != nil {
		return c.outcome(FilterKind, nil, err)
	}
	given := in
	if c.Renderer.budget.marked && f.Marks != SeesMarks {
		in = c.withoutMarks(f.Undefined, in)
	}
	result, err := f.Func(c, in)
	result, err = c.pinned(in, result, err)
	err = c.follow(f.Undefined, in, result, err)
	switch f.Marks {
	case KeepsMark:
		result = markLike(given, result)
	case SeesMarks:
		c.Renderer.budget.marked = c.Renderer.budget.marked || IsMarked(result)
	case DropsMark:
	}
	if err == nil && f.Undefined == Lenient { // These only choose among their arguments, which are paid for.
		return result, nil
	}
	return c.outcome(FilterKind, result, err)
}

func (c *Call) test(t Test, in Value) (Value, error) {
	if _, isBlank := in.(blank); isBlank && t.Undefined == Lenient {
		in = c.Undefined("the inline if has no else")
	}
	if err := c.admit(t.Undefined, in); err != nil {
		return c.outcome(TestKind, nil, err)
	}
	if c.Renderer.budget.marked && !t.SeesMarks {
		in = c.withoutMarks(t.Undefined, in)
	}
	holds, err := t.Func(c, in)
	result, err := c.pinned(in, holds, err)
	if err != nil {
		err = c.follow(t.Undefined, in, nil, err)
	}
	return c.outcome(TestKind, result, err)
}

// outcome turns a plugin's trip over an undefined value into an undefined
// result, which a later `default` can still replace.
func (c *Call) outcome(kind Kind, result Value, err error) (Value, error) {
	switch {
	case err == nil:
		return result, c.Renderer.budget.spendOn(result)
	case IsUndefined(err):
		return &value.Undefined{Err: err}, nil
	case isPlaced(err):
		return nil, err
	case kind == "":
		return nil, fmt.Errorf("%s(): %w", c.Name, err)
	}
	return nil, fmt.Errorf("the %s '%s' failed: %w", kind, c.Name, err)
}

// admit returns the error of the first undefined argument that is not tolerated.
func (c *Call) admit(tolerance Tolerance, in Value) error {
	err := c.admitOne(tolerance, in)
	for i := 0; err == nil && i < len(c.Args); i++ {
		err = c.admitOne(tolerance, c.Args[i])
	}
	if err != nil || c.Kwargs == nil {
		return err
	}
	for _, v := range c.Kwargs.All() {
		if err := c.admitOne(tolerance, v); err != nil {
			return err
		}
	}
	return nil
}

func (c *Call) admitOne(tolerance Tolerance, v Value) error {
	if u, ok := v.(*value.Undefined); ok && (tolerance < Lenient || tolerance == Lenient && u.Broken) {
		return u.Err
	}
	if _, isText := v.(string); tolerance == Strict && !isText {
		return c.Renderer.budget.definedThroughout(v, 0)
	}
	return nil
}

// Undefined makes an undefined value, whose use fails with message.
func (c *Call) Undefined(format string, args ...any) *value.Undefined {
	return (&missing{site: c.site, message: fmt.Sprintf(format, args...)}).undefined()
}
