package jinja

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"math"
	"math/big"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Format is Python's str.format.
func Format(format string, args []Value, kwargs *value.Dict) (Value, error) {
	f := formatter{args: args, kwargs: kwargs}
	text, err := f.expand(format, 0)
	if f.marked != "" && text == string(f.marked) && strings.Count(format, "{") == 1 {
		return f.marked, err // Python hands back a lone field that needs no change.
	}
	return text, err
}

type formatter struct {
	args   []Value
	kwargs *value.Dict
	next   int
	// escapes is set for a marked format.
	escapes bool
	marked  value.Markup // The last field, if it was marked.
}

func (f *formatter) expand(format string, depth int) (string, error) {
	var out strings.Builder
	for out.Len() <= MaxText {
		at := strings.IndexAny(format, "{}")
		if at < 0 {
			return out.String() + format, nil
		}
		out.WriteString(format[:at])
		if format = format[at:]; len(format) > 1 && format[1] == format[0] {
			out.WriteByte(format[0])
			format = format[2:]
			continue
		}
		open := 0
		end := strings.IndexFunc(format, func(r rune) bool {
			open += strings.Count(string(r), "{") - strings.Count(string(r), "}")
			return open <= 0
		})
		if end <= 0 || depth > 1 {
			return "", errors.New("the braces in the format don't match: write {{ or }} for a plain one")
		}
		text, err := f.field(format[1:end], depth)
		if err != nil {
			return "", err
		}
		out.WriteString(text)
		format = format[end+1:]
	}
	return "", errHugeText
}

func (f *formatter) field(field string, depth int) (string, error) {
	name, layout, _ := strings.Cut(field, ":")
	name, conversion, converts := strings.Cut(name, "!")
	v, err := f.argument(name)
	if err == nil && converts {
		v, err = convert(v, conversion)
	}
	if err == nil {
		layout, err = f.expand(layout, depth+1)
	}
	if err != nil {
		return "", err
	}
	f.marked, _ = v.(value.Markup)
	text, err := formatValue(value.Unmarked(v), layout)
	switch {
	case !f.escapes:
		return text, err
	case !IsMarked(v):
		return html.EscapeString(text), err
	case layout != "":
		return "", errors.New("a marked format can't lay out marked text")
	}
	return text, err
}

// formatValue is Python's format(v, layout).
func formatValue(v Value, layout string) (string, error) {
	if layout == "" {
		return Text(v)
	}
	if date, ok := v.(value.Date); ok {
		return Strftime(date, layout), nil
	}
	spec, err := parseFormatSpec(layout)
	if err != nil {
		return "", err
	}
	if text, ok := v.(string); ok && (spec.verb == 0 || spec.verb == 's') {
		return spec.text(text)
	}
	return spec.number(v)
}

// argument follows a field name such as 0.name[key].
func (f *formatter) argument(path string) (Value, error) {
	cut := func(text string) (name, rest string) {
		at := strings.IndexAny(text+".", ".[")
		return text[:at], text[at:]
	}
	name, path := cut(path)
	v, ok := f.kwargs.Get(name)
	if index, rest := cutNumber(name); rest == "" {
		if name == "" {
			index, f.next = f.next, f.next+1
		}
		if index >= len(f.args) {
			return nil, fmt.Errorf("the format needs more than the %d arguments given", len(f.args))
		}
		v = f.args[index]
	} else if !ok {
		return nil, fmt.Errorf("the format needs an argument named '%s'", name)
	}
	for path != "" {
		if path[0] == '.' {
			name, path = cut(path[1:])
			v = GetAttr(v, name)
			continue
		}
		name, path, _ = strings.Cut(path[1:], "]")
		if index, rest := cutNumber(name); rest == "" {
			v = GetItem(v, index)
		} else {
			v = GetItem(v, name)
		}
	}
	return v, Defined(v)
}

func convert(v Value, conversion string) (string, error) {
	text, err := Text(v)
	switch {
	case err != nil || conversion == "s":
		return text, err
	case conversion == "r":
		return value.Repr(v), nil
	case conversion != "a":
		return "", fmt.Errorf("unknown conversion '%s'", conversion)
	}
	var out strings.Builder
	for _, r := range value.Repr(v) {
		switch {
		case r <= math.MaxInt8:
			out.WriteRune(r)
		case r <= math.MaxUint8:
			fmt.Fprintf(&out, `\x%02x`, r)
		default:
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		}
	}
	return out.String(), nil
}

// percentFormat is Python's format % args, where args is a tuple, a mapping or one value.
func percentFormat(format string, args Value, escapes bool) (string, error) {
	p := percent{rest: format, escapes: escapes}
	p.names, _ = args.(value.Mapping)
	var isTuple bool
	if p.args, isTuple = args.(value.Tuple); !isTuple {
		p.args = value.Tuple{args}
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(p.rest, "%")
		if out.WriteString(before); !found {
			break
		}
		p.rest = rest
		text, err := p.conversion()
		if err != nil {
			return "", err
		}
		if out.WriteString(text); out.Len() > MaxText {
			return "", errHugeText
		}
	}
	if _, isList := args.(*value.List); len(p.args) > 0 && p.names == nil && !isList {
		return "", errors.New("not all arguments converted during string formatting")
	}
	return out.String(), nil
}

type percent struct {
	rest  string
	args  value.Tuple
	names value.Mapping
	// escapes is set for a marked format.
	escapes bool
}

func (p *percent) take(set string) (found byte) {
	if p.rest != "" && strings.IndexByte(set, p.rest[0]) >= 0 {
		found, p.rest = p.rest[0], p.rest[1:]
	}
	return found
}

func (p *percent) next() (v Value, err error) {
	if len(p.args) == 0 {
		return nil, errors.New("not enough arguments for format string")
	}
	v, p.args = p.args[0], p.args[1:]
	return v, nil
}

// size reads a width or precision, which * takes from the arguments.
func (p *percent) size() (n int, err error) {
	if p.take("*") == 0 {
		n, p.rest = cutNumber(p.rest)
		return n, nil
	}
	v, err := p.next()
	n, ok := AsInt(v)
	if !ok {
		return 0, cmp.Or(err, errors.New("* in a format needs an integer"))
	}
	return n, nil
}

func (p *percent) conversion() (string, error) {
	if p.take("%") != 0 {
		return "%", nil
	}
	if p.take("(") != 0 {
		if p.names == nil {
			return "", errors.New("format requires a mapping")
		}
		var name string
		name, p.rest, _ = strings.Cut(p.rest, ")")
		v, ok := p.names.Lookup(name)
		if !ok {
			return "", fmt.Errorf("the format needs a key '%s'", name)
		}
		p.args = value.Tuple{v}
	}
	spec, err := p.spec()
	if err != nil {
		return "", err
	}
	v, err := p.next()
	if err != nil {
		return "", err
	}
	if p.escapes && strings.IndexByte("sra", spec.verb) >= 0 && (spec.verb != 's' || !IsMarked(v)) {
		text, err := convert(v, string(spec.verb))
		if err != nil {
			return "", err
		}
		return spec.text(html.EscapeString(text))
	}
	return spec.percent(v)
}

func (p *percent) spec() (spec formatSpec, err error) {
	rest := strings.TrimLeft(p.rest, "-+ #0")
	flags := p.rest[:len(p.rest)-len(rest)]
	has := func(flag string) bool { return strings.Contains(flags, flag) }
	spec, p.rest = formatSpec{align: '>', precision: -1, alternate: has("#")}, rest
	if spec.width, err = p.size(); err == nil && p.take(".") != 0 {
		spec.precision, err = p.size()
	}
	p.take("hlL")
	if spec.verb = p.take("sracdiuoxXeEfFgG"); spec.verb == 0 {
		return spec, cmp.Or(err, errors.New("the format has an incomplete or unknown % conversion: write %% for a plain one"))
	}
	if has("-") || spec.width < 0 {
		spec.align, spec.width = '<', max(spec.width, -spec.width)
	} else if has("0") && strings.IndexByte("srac", spec.verb) < 0 {
		spec.align, spec.fill = '=', "0"
	}
	if has("+") {
		spec.sign = '+'
	} else if has(" ") {
		spec.sign = ' '
	}
	return spec, err
}

func (s formatSpec) percent(v Value) (string, error) {
	switch s.verb {
	case 's', 'r', 'a':
		text, err := convert(v, string(s.verb))
		if err != nil {
			return "", err
		}
		return s.text(text)
	case 'c':
		if text, ok := v.(string); ok && len(characters(text)) == 1 {
			return s.text(text)
		}
	case 'd', 'i', 'u':
		if f, ok := v.(float64); ok && !math.IsInf(f, 0) && !math.IsNaN(f) {
			v, _ = big.NewFloat(f).Int(nil)
		}
	}
	s.digits = s.precision
	return s.number(v)
}
