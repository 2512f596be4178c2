package filters

import (
	"errors"
	"strings"
	"unicode"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/internal/py/shlex"
)

func textFilters() filterTable {
	return filterTable{
		"string":     strict(withInput(jinja.Text, plain(unchanged))),
		"upper":      onText(method("upper")),
		"lower":      onText(method("lower")),
		"capitalize": onText(method("capitalize")),
		"title":      onText(plain(title)),
		"trim":       onText(trim),
		"replace":    onText(replace),
		"format":     onText(format),
		"wordcount":  onText(plain(wordCount)),
		"split":      onString(split),
		"join":       shallow(withInput(jinja.Iterate, join)),
		"quote":      strict(plain(shellQuote)),
	}
}

func unchanged(s string) string { return s }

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
	atStart := true
	return strings.Map(func(r rune) rune {
		first := atStart
		atStart = jinja.IsSpace(r) || strings.ContainsRune("-({[<", r)
		if first {
			return unicode.ToUpper(r)
		}
		return unicode.ToLower(r)
	}, s)
}

func trim(c *jinja.Call, s string) (Value, error) {
	var chars Value
	if err := c.Unpack("chars?", &chars); err != nil {
		return nil, err
	}
	return jinja.CallMethod(c, s, "strip", chars)
}

func replace(c *jinja.Call, s string) (Value, error) {
	var old, replacement Value
	count := -1
	if err := c.Unpack("old", &old, "new", &replacement, "count?", &count); err != nil {
		return nil, err
	}
	return jinja.CallMethod(c, s, "replace", value.Str(old), value.Str(replacement), count)
}

func format(c *jinja.Call, s string) (Value, error) {
	switch {
	case c.Kwargs.Len() == 0:
		return jinja.Percent(s, value.Tuple(c.Args))
	case len(c.Args) == 0:
		return jinja.Percent(s, c.Kwargs)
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
	path := parseAttribute(attribute)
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

func shellQuote(in Value) string {
	if in == nil {
		return "''"
	}
	return shlex.Quote(yaml.Unmarked(value.Str(in)))
}
