package value

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"

	"github.com/drover-project/drover/internal/py/pyjson"
)

// Str is Python's str(v). A template gives its source.
func Str(v Value) string {
	switch v := v.(type) {
	case string:
		return v
	case *Template:
		return v.Source
	case Date:
		return v.Format(" ")
	case Object:
		return v.String()
	}
	return Repr(v)
}

// maxRepr stops the text of a list that holds a long string many times over.
const maxRepr = 129 << 20

// Repr is Python's repr(v).
func Repr(v Value) string { return string(appendRepr(nil, v, 0)) }

func appendRepr(dst []byte, v Value, depth int) []byte {
	if depth > pyjson.MaxDepth || len(dst) > maxRepr {
		return append(dst, "..."...)
	}
	switch v := v.(type) {
	case nil:
		return append(dst, "None"...)
	case bool:
		if v {
			return append(dst, "True"...)
		}
		return append(dst, "False"...)
	case int:
		return strconv.AppendInt(dst, int64(v), 10)
	case *big.Int:
		return v.Append(dst, 10)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return append(dst, strings.ToLower(strings.TrimPrefix(fmt.Sprint(v), "+"))...)
		}
		return pyjson.AppendFloat(dst, v)
	case string:
		return appendQuoted(dst, v)
	case Markup:
		return append(appendQuoted(append(dst, "Markup("...), string(v)), ')')
	case *Template:
		return appendQuoted(dst, v.Source)
	case Date:
		return appendDateRepr(dst, v)
	case *List:
		return append(appendReprs(append(dst, '['), v.Items(), depth), ']')
	case Tuple:
		if dst = appendReprs(append(dst, '('), v, depth); len(v) == 1 {
			dst = append(dst, ',')
		}
		return append(dst, ')')
	case Mapping:
		dst = append(dst, '{')
		separator := ""
		for key, item := range Items(v) {
			dst = appendRepr(append(dst, separator...), key, depth+1)
			dst = appendRepr(append(dst, ": "...), item, depth+1)
			separator = ", "
		}
		return append(dst, '}')
	case compoundKey:
		return append(dst, v...)
	case Object:
		return append(dst, v.String()...)
	}
	return append(dst, "<"+TypeName(v)+">"...)
}

func appendReprs(dst []byte, items []Value, depth int) []byte {
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = appendRepr(dst, item, depth+1)
	}
	return dst
}

func appendDateRepr(dst []byte, d Date) []byte {
	t := d.Time
	dst = fmt.Appendf(dst, "datetime.%s(%d, %d, %d", TypeName(d), t.Year(), t.Month(), t.Day())
	if d.HasTime {
		dst = fmt.Appendf(dst, ", %d, %d", t.Hour(), t.Minute())
		if micro := t.Nanosecond() / 1000; micro != 0 {
			dst = fmt.Appendf(dst, ", %d, %d", t.Second(), micro)
		} else if t.Second() != 0 {
			dst = fmt.Appendf(dst, ", %d", t.Second())
		}
	}
	return append(dst, ')')
}

func appendQuoted(dst []byte, s string) []byte {
	quote := quoteFor(s)
	dst = append(dst, byte(quote))
	for _, r := range s {
		dst = appendEscaped(dst, r, quote)
	}
	return append(dst, byte(quote))
}

func quoteFor(s string) rune {
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		return '"'
	}
	return '\''
}

func appendEscaped(dst []byte, r, quote rune) []byte {
	switch {
	case r == quote || r == '\\':
		return append(dst, '\\', byte(r))
	case r == '\n':
		return append(dst, `\n`...)
	case r == '\r':
		return append(dst, `\r`...)
	case r == '\t':
		return append(dst, `\t`...)
	case unicode.IsPrint(r):
		return append(dst, string(r)...)
	case r <= math.MaxUint8:
		return fmt.Appendf(dst, `\x%02x`, r)
	case r <= math.MaxUint16:
		return fmt.Appendf(dst, `\u%04x`, r)
	}
	return fmt.Appendf(dst, `\U%08x`, r)
}
