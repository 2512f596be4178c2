package value

import "html"

// Markup is text that `escape` or `safe` has marked: it is not escaped again, and escapes
// what is added to it. It lives within one rendering, whose result holds strings instead.
type Markup string

func (m Markup) String() string { return string(m) }

// TypeName makes it an Object.
func (Markup) TypeName() string { return "Markup" }

// Unmarked returns the text of a Markup, and any other value as it is.
func Unmarked(v Value) Value {
	if m, ok := v.(Markup); ok {
		return string(m)
	}
	return v
}

// Escape returns v's text escaped for HTML, unless v is marked already.
func Escape(v Value) Markup {
	if m, ok := v.(Markup); ok {
		return m
	}
	return Markup(html.EscapeString(Str(v)))
}
