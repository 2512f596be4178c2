// Package pyjson reads and writes JSON as Python does, which encoding/json
// can't: keys keep their order, 1 stays apart from 1.0, integers have any size,
// and bytes that aren't UTF-8 survive as the lone surrogates \udc80 to \udcff.
package pyjson

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxDepth is the deepest nesting that Parse accepts.
const MaxDepth = 500

const byteSurrogate = 0xdc00

// Builder makes the caller's own containers. Scalars arrive as nil, bool, int,
// *big.Int, float64 and string. The slices are only valid during the call.
type Builder interface {
	// Object gets keys and values in turn; each key is a string.
	Object(pairs []any) any
	Array(items []any) any
}

// SyntaxError says where a text stops being JSON.
type SyntaxError struct {
	Line, Col int
	Msg       string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid JSON at line %d, column %d: %s", e.Line, e.Col, e.Msg)
}

// Parse reads one JSON value, which must be all of data.
func Parse(data []byte, build Builder) (any, error) {
	p := parser{data: data, build: build}
	v, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if p.peek(); p.at < len(data) {
		return nil, p.fail("there is more text after the value")
	}
	return v, nil
}

type parser struct {
	data  []byte
	at    int
	build Builder
	stack []any
}

func (p *parser) fail(msg string) error {
	before := p.data[:min(p.at, len(p.data))]
	return &SyntaxError{
		Line: bytes.Count(before, []byte{'\n'}) + 1,
		Col:  len(before) - bytes.LastIndexByte(before, '\n'),
		Msg:  msg,
	}
}

// peek skips white space and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.data); p.at++ {
		if c := p.data[p.at]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *parser) take(word string) bool {
	if end := p.at + len(word); end <= len(p.data) && string(p.data[p.at:end]) == word {
		p.at = end
		return true
	}
	return false
}

func (p *parser) value(depth int) (any, error) {
	switch c := p.peek(); {
	case c == '"':
		return p.text()
	case c == '{':
		return p.container(depth, '}')
	case c == '[':
		return p.container(depth, ']')
	case c >= '0' && c <= '9':
		return p.number()
	case p.take("true"):
		return true, nil
	case p.take("false"):
		return false, nil
	case p.take("null"):
		return nil, nil
	case p.take("NaN"):
		return math.NaN(), nil
	case p.take("Infinity"):
		return math.Inf(1), nil
	case p.take("-Infinity"):
		return math.Inf(-1), nil
	case c == '-':
		return p.number()
	}
	return nil, p.fail("expected a value")
}

func (p *parser) container(depth int, closer byte) (any, error) {
	if depth >= MaxDepth {
		return nil, p.fail(fmt.Sprintf("nested deeper than the limit of %d levels", MaxDepth))
	}
	base := len(p.stack)
	for p.at++; p.peek() != closer; {
		if len(p.stack) > base && !p.take(",") {
			return nil, p.fail(fmt.Sprintf("expected ',' or '%c'", closer))
		}
		if closer == '}' {
			if err := p.key(); err != nil {
				return nil, err
			}
		}
		v, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		p.stack = append(p.stack, v)
	}
	p.at++
	items := p.stack[base:]
	p.stack = p.stack[:base]
	if closer == '}' {
		return p.build.Object(items), nil
	}
	return p.build.Array(items), nil
}

func (p *parser) key() error {
	if p.peek() != '"' {
		return p.fail("expected a key in double quotes")
	}
	key, err := p.text()
	if err != nil {
		return err
	}
	if p.peek(); !p.take(":") {
		return p.fail("expected ':'")
	}
	p.stack = append(p.stack, key)
	return nil
}

func (p *parser) digits() bool {
	start := p.at
	for p.at < len(p.data) && p.data[p.at] >= '0' && p.data[p.at] <= '9' {
		p.at++
	}
	return p.at > start
}

// maxDigits is Python's own limit; conversion takes quadratic time.
const maxDigits = 4300

func (p *parser) number() (any, error) {
	start := p.at
	p.take("-")
	valid, whole := p.take("0") || p.digits(), true
	if valid && p.take(".") {
		valid, whole = p.digits(), false
	}
	if valid && (p.take("e") || p.take("E")) {
		_ = p.take("+") || p.take("-")
		valid, whole = p.digits(), false
	}
	if !valid {
		return nil, p.fail("expected a digit")
	}
	text := string(p.data[start:p.at])
	if !whole {
		f, _ := strconv.ParseFloat(text, 64) // Out of range gives infinity, as in Python.
		return f, nil
	}
	if n, err := strconv.Atoi(text); err == nil {
		return n, nil
	}
	if len(text) > maxDigits {
		return nil, p.fail(fmt.Sprintf("an integer has more than the limit of %d digits", maxDigits))
	}
	n, _ := new(big.Int).SetString(text, 10)
	return n, nil
}

func (p *parser) text() (any, error) {
	var out []byte
	p.at++
	for start := p.at; p.at < len(p.data); {
		switch c := p.data[p.at]; {
		case c == '"':
			p.at++
			if out == nil {
				return string(p.data[start : p.at-1]), nil
			}
			return string(append(out, p.data[start:p.at-1]...)), nil
		case c == '\\':
			var err error
			if out, err = p.escape(append(out, p.data[start:p.at]...)); err != nil {
				return nil, err
			}
			start = p.at
		case c < ' ':
			return nil, p.fail("a string holds a control character")
		default:
			p.at++
		}
	}
	return nil, p.fail("a string has no closing quote")
}

func (p *parser) escape(out []byte) ([]byte, error) {
	if r, ok := p.unicodeEscape(); ok {
		if r >= byteSurrogate+utf8.RuneSelf && r <= byteSurrogate+math.MaxUint8 {
			return append(out, byte(r-byteSurrogate)), nil
		}
		if mark := p.at; utf16.IsSurrogate(r) {
			low, _ := p.unicodeEscape()
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				p.at = mark
			}
		}
		return utf8.AppendRune(out, r), nil
	}
	if p.at++; p.at < len(p.data) {
		if i := bytes.IndexByte([]byte(`"\/bfnrt`), p.data[p.at]); i >= 0 {
			p.at++
			return append(out, "\"\\/\b\f\n\r\t"[i]), nil
		}
	}
	return nil, p.fail("unknown escape in a string")
}

func (p *parser) unicodeEscape() (rune, bool) {
	rest := p.data[p.at:]
	if len(rest) < 6 || rest[0] != '\\' || rest[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(rest[2:6]), 16, 16)
	if err != nil {
		return 0, false
	}
	p.at += 6
	return rune(n), true
}
