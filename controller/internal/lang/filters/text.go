package filters

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/internal/py/shlex"
)

func textFilters() filterTable {
	return filterTable{
		"string":     seesMarks(strict(toText)),
		"upper":      keepsMark(onPrinted(method("upper"))),
		"lower":      keepsMark(onPrinted(method("lower"))),
		"capitalize": keepsMark(onPrinted(method("capitalize"))),
		"title":      onPrinted(plain(title)),
		"trim":       keepsMark(onPrinted(trim)),
		"replace":    seesMarks(strict(replace)),
		"format":     seesMarks(strict(format)),
		"wordcount":  onPrinted(plain(wordCount)),
		"split":      onString(split),
		"join":       shallow(withInput(jinja.Iterate, join)),
		"quote":      seesMarks(strict(quote)),
	}
}

// toText leaves marked text as it is.
func toText(c *jinja.Call, in Value) (Value, error) {
	if jinja.IsMarked(in) {
		return in, c.Unpack()
	}
	text, err := jinja.Text(in)
	return text, cmp.Or(err, c.Unpack())
}

// method is a filter that is just the string method of that name.
func method(name string) func(*jinja.Call, string) (Value, error) {
	return func(c *jinja.Call, s string) (Value, error) {
		if err := c.Unpack(); err != nil {
			return nil, err
		}
		return jinja.CallMethod(c, s, name)
	}
}

// title differs from the string method: only spaces, dashes and opening brackets start a word.
func title(s string) string {
	var out strings.Builder
	for s != "" {
		_, size := utf8.DecodeRuneInString(s)
		end := strings.IndexFunc(s, func(r rune) bool { return jinja.IsSpace(r) || strings.ContainsRune("-({[<", r) })
		if end < 0 {
			end = len(s)
		}
		end = max(end, size)
		out.WriteString(jinja.Upper(s[:size]))
		out.WriteString(jinja.Lower(s[size:end]))
		s = s[end:]
	}
	return out.String()
}

func trim(c *jinja.Call, s string) (Value, error) {
	var chars Value
	if err := c.Unpack("chars?", &chars); err != nil {
		return nil, err
	}
	return jinja.CallMethod(c, s, "strip", chars)
}

func replace(c *jinja.Call, in Value) (Value, error) {
	s, err := plainText(in)
	if err != nil {
		return nil, err
	}
	var old, replacement Value
	count := -1
	if err := c.Unpack("old", &old, "new", &replacement, "count?", &count); err != nil {
		return nil, err
	}
	if c.Autoescapes() && slices.ContainsFunc([]Value{in, old, replacement}, jinja.IsMarked) {
		return jinja.CallMethod(c, value.Escape(in), "replace", value.Str(old), replacement, count)
	}
	return jinja.CallMethod(c, s, "replace", value.Str(old), value.Str(replacement), count)
}

func format(c *jinja.Call, in Value) (Value, error) {
	text, err := plainText(in)
	if !jinja.IsMarked(in) {
		in = text
	}
	switch {
	case err != nil:
		return nil, err
	case c.Kwargs.Len() == 0:
		return jinja.Mod(in, value.Tuple(c.Args))
	case len(c.Args) == 0:
		return jinja.Mod(in, c.Kwargs)
	}
	return nil, errors.New("it takes positional or keyword arguments, but not both")
}

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r) }

func wordCount(s string) int {
	return len(strings.FieldsFunc(s, func(r rune) bool { return !isWordRune(r) }))
}

func split(c *jinja.Call, s string) (Value, error) {
	var separator Value
	limit := -1
	if err := c.Unpack("sep?", &separator, "maxsplit?", &limit); err != nil {
		return nil, err
	}
	return jinja.CallMethod(c, s, "split", separator, limit)
}

func join(c *jinja.Call, items []Value) (Value, error) {
	var separator, attribute Value = "", nil
	if err := c.Unpack("d?", &separator, "attribute?", &attribute); err != nil {
		return nil, err
	}
	path := parseAttribute(c, attribute)
	if c.Autoescapes() {
		parts, err := path.ofEach(items)
		if err != nil {
			return nil, err
		}
		if jinja.IsMarked(separator) || slices.ContainsFunc(parts, jinja.IsMarked) {
			return jinja.JoinMarked(value.Escape(separator), parts)
		}
	}
	texts, err := mapItems(items, func(item Value) (string, error) { return plainText(path.of(item)) })
	if err != nil {
		return nil, err
	}
	return joined(texts, value.Str(separator))
}

var errHugeText = errors.New("the text would be longer than the limit of 128 MiB")

// joined is strings.Join, within the limit of size.
func joined(texts []string, separator string) (string, error) {
	size := 0
	for _, text := range texts {
		if size += len(text) + len(separator); size > jinja.MaxText {
			return "", errHugeText
		}
	}
	return strings.Join(texts, separator), nil
}

func quote(c *jinja.Call, in Value) (Value, error) {
	quoted := shellQuote(in)
	if !jinja.IsMarked(in) {
		return quoted, c.Unpack()
	}
	if text := value.Str(in); text != "" && quoted != text { // Python escapes the quotes that it adds.
		return value.Markup("&#39;" + strings.ReplaceAll(text, "'", string(value.Escape(`'"'"'`))) + "&#39;"), c.Unpack()
	}
	return markedIf(quoted != "''", quoted), c.Unpack()
}

func shellQuote(in Value) string {
	if in == nil {
		return "''"
	}
	return shlex.Quote(yaml.Unmarked(value.Str(value.Decoded(in))))
}
