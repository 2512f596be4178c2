package jinja

import (
	"errors"
	"html"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Marks says what a filter does with a value.Markup. Unless it is SeesMarks, its input is never one.
// Nor does a Strict plugin find one in its arguments, or within a list or dict.
type Marks int

const (
	// DropsMark filters give plain text.
	DropsMark Marks = iota
	// KeepsMark filters give marked text for a marked input.
	KeepsMark
	// SeesMarks filters get their input and arguments as they are.
	SeesMarks
)

// Autoescapes reports whether the call is within {% autoescape true %}.
func (c *Call) Autoescapes() bool { return c.autoescape }

// IsMarked reports whether v is a value.Markup.
func IsMarked(v Value) bool {
	_, ok := v.(value.Markup)
	return ok
}

func mark(v Value) Value { return retyped[value.Markup](v) }

// retyped converts a string, or the strings that a list or tuple has as items.
func retyped[T ~string](v Value) Value {
	if text, ok := v.(string); ok {
		return T(text)
	}
	items, ok := value.Sequence(v)
	if !ok {
		return v
	}
	marked := make([]Value, len(items))
	for i, item := range items {
		marked[i] = retyped[T](item)
	}
	return sameSequence(v, marked)
}

// markLike marks v if the value that it was made from is marked.
func markLike(source, v Value) Value {
	if IsMarked(source) {
		return mark(v)
	}
	return v
}

func sameSequence(like Value, items []Value) Value {
	if _, ok := like.(value.Tuple); ok {
		return value.Tuple(items)
	}
	return value.NewList(items...)
}

var errMarked = errors.New("the value is marked")

// unmarked puts each Markup and Bytes in v through plain. It copies only what holds one.
func (b *budget) unmarked(v Value, plain func(Value) Value) Value {
	if !b.marked {
		return v
	}
	found := b.walk(v, 0, func(part Value) error {
		dict, isDict := part.(*value.Dict)
		_, isBytes := part.(value.Bytes)
		if isBytes || IsMarked(part) || isDict && !dict.Frozen() && slices.ContainsFunc(dict.Keys(), IsMarked) {
			return errMarked
		}
		return nil
	})
	if !errors.Is(found, errMarked) {
		return v
	}
	if dict, ok := v.(*value.Dict); ok {
		copied := value.NewDict(dict.Len())
		for key, item := range dict.All() {
			copied.Set(plain(key), b.unmarked(item, plain))
		}
		return copied
	}
	items, ok := value.Sequence(v)
	if !ok {
		return plain(v)
	}
	copied := make([]Value, len(items))
	for i, item := range items {
		copied[i] = b.unmarked(item, plain)
	}
	return sameSequence(v, copied)
}

// withoutMarks gives a plugin of that tolerance the call and the input that it expects.
func (c *Call) withoutMarks(tolerance Tolerance, in Value) Value {
	b := c.Renderer.budget
	switch {
	case !b.marked || tolerance == Lenient:
		return in
	case tolerance == Shallow:
		return value.Unmarked(in)
	}
	c.Args, _ = value.Sequence(b.unmarked(value.Tuple(c.Args), value.AsString))
	if c.Kwargs != nil {
		c.Kwargs, _ = AsDict(b.unmarked(c.Kwargs, value.AsString))
	}
	return b.unmarked(in, value.Unmarked)
}

// addMarked is + where one side is marked: the other is escaped.
func (b *budget) addMarked(left, right Value) (Value, error) {
	_, leftIsText := value.Unmarked(left).(string)
	_, rightIsText := value.Unmarked(right).(string)
	if !leftIsText || !rightIsText {
		return nil, unsupported("+", left, right)
	}
	joined, err := b.join(string(value.Escape(left)), string(value.Escape(right)))
	return value.Markup(joined), err
}

// JoinMarked joins items with a marked separator, and escapes those that are not marked.
func JoinMarked(separator value.Markup, items []Value) (value.Markup, error) {
	var out strings.Builder
	for i, item := range items {
		if err := printable(item); err != nil {
			return "", err
		}
		if i > 0 {
			out.WriteString(string(separator))
		}
		out.WriteString(string(value.Escape(item)))
		if out.Len() > MaxText {
			return "", errHugeText
		}
	}
	return value.Markup(out.String()), nil
}

// StripTags removes HTML's comments and tags, and the escapes in what is left.
func StripTags(s string) string {
	s = removeBetween(removeBetween(s, "<!--", "-->"), "<", ">")
	return html.UnescapeString(strings.Join(strings.FieldsFunc(s, IsSpace), " "))
}

func removeBetween(s, opening, closing string) string {
	var out strings.Builder
	for {
		before, inside, _ := strings.Cut(s, opening)
		_, after, closed := strings.Cut(inside, closing)
		if !closed {
			return out.String() + s
		}
		out.WriteString(before)
		s = after
	}
}

// markupMethod finds a method of marked text. Most are those of a string, with a marked result.
func markupMethod(name string) stringMethod {
	switch name {
	case "unescape":
		return plain(html.UnescapeString)
	case "striptags":
		return plain(StripTags)
	case "escape":
		return func(c *Call, _ string) (Value, error) {
			var v Value
			err := c.Unpack("s", &v)
			return value.Escape(v), err
		}
	case "join":
		return func(c *Call, s string) (Value, error) {
			var items []Value
			if err := c.Unpack("iterable", &items); err != nil {
				return nil, err
			}
			return JoinMarked(value.Markup(s), items)
		}
	case "format":
		return func(c *Call, s string) (Value, error) { return formatMarked(s, c.Args, c.Kwargs) }
	case "format_map":
		return func(c *Call, s string) (Value, error) {
			var names *value.Dict
			if err := c.Unpack("mapping", &names); err != nil {
				return nil, err
			}
			return formatMarked(s, nil, names)
		}
	}
	method := stringMethods()[name]
	if method == nil || name == "encode" {
		return method
	}
	return func(c *Call, s string) (Value, error) {
		if len(c.Args) > 1 && slices.Contains([]string{"replace", "ljust", "rjust", "center"}, name) {
			c.Args[1] = value.Escape(c.Args[1])
		}
		c.withoutMarks(Strict, nil)
		result, err := method(c, s)
		return mark(result), err
	}
}

func formatMarked(format string, args []Value, kwargs *value.Dict) (Value, error) {
	text, err := (&formatter{args: args, kwargs: kwargs, escapes: true}).expand(format, 0)
	return value.Markup(text), err
}

// autoescapeStmt escapes no output, as in Ansible. It only marks what its body joins or captures.
type autoescapeStmt struct {
	on   expression
	body []statement
}

func (s *autoescapeStmt) exec(f *frame, out *output) (err error) {
	inner := f.child()
	if inner.autoescape, err = f.truth(s.on); err != nil {
		return err
	}
	_, isConstant := s.on.(*constant)
	inner.marksConcat = inner.autoescape && isConstant
	f.renderer.budget.marked = f.renderer.budget.marked || inner.autoescape
	return inner.execute(s.body, out)
}

// autoescaped marks what a macro or a block has written within {% autoescape true %}.
func autoescaped(on bool, v Value, err error) (Value, error) {
	if !on || err != nil || Defined(v) != nil {
		return v, err
	}
	text, err := Text(v)
	return value.Markup(text), err
}

// blockValue is what a `set` block gives after its filters.
type blockValue struct{ expression }

func (e blockValue) eval(f *frame) (Value, error) {
	v, err := e.expression.eval(f)
	return autoescaped(f.autoescape, v, err)
}
