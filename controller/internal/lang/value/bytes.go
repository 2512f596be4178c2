package value

import "fmt"

// Bytes is what str.encode gives. Like Markup, it lives within one rendering, whose result holds a string instead.
type Bytes string

// TypeName makes it an Object.
func (Bytes) TypeName() string { return "bytes" }

// Len is the number of bytes.
func (b Bytes) Len() int { return len(b) }

// Truth reports whether there are any.
func (b Bytes) Truth() bool { return b != "" }

// Items is the bytes as integers.
func (b Bytes) Items() []Value {
	items := make([]Value, len(b))
	for i := range len(b) {
		items[i] = int(b[i])
	}
	return items
}

// String is Python's b'...'.
func (b Bytes) String() string {
	quote := quoteFor(string(b))
	text := []byte{'b', byte(quote)}
	for i := range len(b) {
		if c := b[i]; c > '~' {
			text = fmt.Appendf(text, `\x%02x`, c)
		} else {
			text = appendEscaped(text, rune(c), quote)
		}
	}
	return string(append(text, byte(quote)))
}

// Decoded returns Bytes as a string, and any other value as it is.
func Decoded(v Value) Value {
	if b, ok := v.(Bytes); ok {
		return string(b)
	}
	return v
}

// AsString returns Markup or Bytes as a string, and any other value as it is.
func AsString(v Value) Value { return Decoded(Unmarked(v)) }
