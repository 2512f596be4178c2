package inventory

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

const maxLiteralDepth = 100

var (
	integerForm   = lazyRegexp(`^(?:0[xX](?:_?[\da-fA-F])+|0[oO](?:_?[0-7])+|0[bB](?:_?[01])+|[1-9](?:_?\d)*|0(?:_?0)*)$`)
	decimalForm   = lazyRegexp(`^(?:\d(?:_?\d)*\.?(?:\d(?:_?\d)*)?|\.\d(?:_?\d)*)(?:[eE][-+]?\d+)?$`)
	imaginaryForm = lazyRegexp(`^[1-9]\d*j$`)
	numberToken   = lazyRegexp(`^(?:[eE][-+]|[\w.])+`)
)

// literalOrText reads an INI value: a Python literal if all of it is one, else text.
func literalOrText(text string, pos diag.Pos) value.Value {
	p := literalParser{rest: text, pos: pos}
	if v, ok := p.tuple("", 0); ok {
		return v
	}
	return value.Authored(text, pos)
}

type literalParser struct {
	rest string
	pos  diag.Pos
}

// take consumes a token if it is next. The empty token is the end of the text.
func (p *literalParser) take(token string) bool {
	p.rest = strings.TrimLeft(p.rest, " \t")
	if token == "" {
		return p.rest == "" || p.rest[0] == '#'
	}
	var found bool
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

// items reads up to closer, and says whether there was a comma.
func (p *literalParser) items(closer string, item func() bool) (comma, ok bool) {
	for !p.take(closer) {
		if !item() {
			return false, false
		}
		if !p.take(",") {
			return comma, p.take(closer)
		}
		comma = true
	}
	return comma, true
}

func (p *literalParser) list(closer string, depth int) (list *value.List, comma, ok bool) {
	list = value.NewList()
	comma, ok = p.items(closer, func() bool {
		item, ok := p.literal(depth + 1)
		list.Append(item)
		return ok
	})
	return list, comma, ok
}

// tuple reads one value or, with a comma, several. Ansible makes them a list.
func (p *literalParser) tuple(closer string, depth int) (value.Value, bool) {
	list, comma, ok := p.list(closer, depth)
	if ok && list.Len() == 1 && !comma {
		return list.At(0), true
	}
	return list, ok && (list.Len() > 0 || closer != "")
}

func (p *literalParser) literal(depth int) (value.Value, bool) {
	switch {
	case depth > maxLiteralDepth:
		return nil, false
	case p.take("("):
		return p.tuple(")", depth)
	case p.take("["):
		list, _, ok := p.list("]", depth)
		return list, ok
	case p.take("{"):
		return p.braces(depth)
	case p.take("..."):
		return "...", true
	case p.take("set()"):
		return value.NewList(), true
	case p.take("True"):
		return true, true
	case p.take("False"):
		return false, true
	case p.take("None"):
		return nil, true
	case p.take("-"):
		return p.number("-")
	case p.take("+"), p.rest != "" && strings.ContainsAny(p.rest[:1], "0123456789."):
		return p.number("")
	}
	return p.strings()
}

// braces reads a mapping, or a set, which becomes a list.
func (p *literalParser) braces(depth int) (value.Value, bool) {
	dict, pairs, members := value.NewDict(0), 0, 0
	_, ok := p.items("}", func() bool {
		key, ok := p.literal(depth + 1)
		if template, isTemplate := key.(*value.Template); isTemplate {
			key = template.Source
		}
		if !ok || !value.Hashable(key) {
			return false
		}
		var item value.Value
		if p.take(":") {
			item, ok = p.literal(depth + 1)
			pairs++
		} else {
			members++
		}
		dict.Set(key, item)
		return ok
	})
	if members > 0 {
		return value.NewList(dict.Keys()...), ok && pairs == 0
	}
	return dict, ok
}

func (p *literalParser) number(sign string) (value.Value, bool) {
	const maxDigits = 4300 // As in Python.
	p.take("")
	token := numberToken().FindString(p.rest)
	p.rest = p.rest[len(token):]
	digits := sign + strings.ReplaceAll(token, "_", "")
	switch {
	case len(token) > maxDigits || strings.Count(token, ".") > 1:
	case sign == "" && imaginaryForm().MatchString(token): // Ansible keeps its text.
		return token, true
	case integerForm().MatchString(token):
		if n, ok := new(big.Int).SetString(digits, 0); ok {
			return value.Int(n), true
		}
	case decimalForm().MatchString(token) && strings.ContainsAny(token, ".eE"):
		f, _ := strconv.ParseFloat(digits, 64) // Out of range is infinity, as in Python.
		return f, true
	}
	return nil, false
}

// strings reads quoted strings that stand side by side, as one.
func (p *literalParser) strings() (value.Value, bool) {
	var text []byte
	for count := 0; ; count++ {
		p.take("")
		start := strings.IndexAny(p.rest[:min(3, len(p.rest))], `"'`)
		prefix := strings.ToLower(p.rest[:max(0, start)])
		if start < 0 || strings.Trim(prefix, "rbu") != "" {
			return value.Authored(string(text), p.pos), count > 0
		}
		quote := p.rest[start : start+1]
		if triple := strings.Repeat(quote, 3); strings.HasPrefix(p.rest[start:], triple) {
			quote = triple
		}
		p.rest = p.rest[start+len(quote):]
		for !strings.HasPrefix(p.rest, quote) {
			var ok bool
			if text, ok = p.character(text, strings.Contains(prefix, "r")); !ok {
				return nil, false
			}
		}
		p.rest = p.rest[len(quote):]
	}
}

func (p *literalParser) character(text []byte, raw bool) ([]byte, bool) {
	rest := p.rest
	switch {
	case len(rest) < 2: // No room for the closing quote.
		return nil, false
	case rest[0] != '\\':
		text, rest = append(text, rest[0]), rest[1:]
	case raw || !strings.ContainsAny(rest[1:2], `abfnrtvxuU01234567\'"`):
		text, rest = append(text, rest[:2]...), rest[2:]
	case rest[1] >= '0' && rest[1] <= '7':
		end := min(4, len(rest)-len(strings.TrimLeft(rest[1:], "01234567")))
		code, _ := strconv.ParseInt(rest[1:end], 8, 32)
		text, rest = append(text, string(rune(code))...), rest[end:]
	default:
		r, _, tail, err := strconv.UnquoteChar(rest, rest[1])
		if err != nil {
			return nil, false
		}
		text, rest = append(text, string(r)...), tail
	}
	p.rest = rest
	return text, true
}
