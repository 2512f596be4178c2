package pyre

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	digits      = "0123456789"
	octalDigits = "01234567"
	hexDigits   = "0123456789abcdefABCDEF"
	// notWord is all but letters, numbers and _. The engine's own \W draws the line elsewhere.
	notWord = `\p{M}\p{S}\p{Z}\p{C}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\u203F\u2040\u2054\uFE33\uFE34\uFE4D-\uFE4F\uFF3F`
)

func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

func controlEscape(letter rune) (rune, bool) {
	i := strings.IndexRune("abfnrtv", letter)
	if i < 0 {
		return 0, false
	}
	return rune("\a\b\f\n\r\t\v"[i]), true
}

func (t *translator) literal(r rune) {
	if isLetter(r) || isDigit(r) || r > 0xFFFF {
		t.out.WriteRune(r)
	} else {
		fmt.Fprintf(&t.out, `\u%04X`, r)
	}
}

// category returns the inside of a class for \d, \s, \w or an opposite; "" for other letters.
func (t *translator) category(letter rune) string {
	i := strings.IndexRune("dswDSW", letter)
	switch {
	case i < 0:
		return ""
	case t.flags&ASCII != 0:
		const last = string(unicode.MaxRune)
		return [...]string{`0-9`, `\t-\r\x20`, `0-9A-Za-z_`,
			`\x00-/:-` + last, `\x00-\x08\x0E-\x1F!-` + last, `\x00-/:-@\x5B-\x5E\x60\x7B-` + last}[i]
	}
	return [...]string{`\d`, `\s\x1C-\x1F`, `\p{L}\p{N}_`, `\D`, `\S`, notWord}[i]
}

// escape reads what follows a backslash outside a class.
func (t *translator) escape() item {
	switch r := t.peek(); r {
	case 'A':
		t.out.WriteString(`\A`)
	case 'Z':
		t.out.WriteString(`\z`)
	case 'b':
		t.out.WriteString(strings.ReplaceAll(`(?:(?<=W)(?!W)|(?<!W)(?=W))`, "W", "["+t.category('w')+"]"))
	case 'B':
		t.out.WriteString(strings.ReplaceAll(`(?:(?<=W)(?=W)|(?<!W)(?!W|\A\z))`, "W", "["+t.category('w')+"]"))
	default:
		t.escapedAtom(r)
		return atom
	}
	t.pos++
	return anchor
}

func (t *translator) escapedAtom(r rune) {
	if t.category(r) != "" {
		t.pos++
		t.out.WriteByte('[')
		if unicode.IsUpper(r) {
			t.out.WriteByte('^')
		}
		t.out.WriteString(t.category(unicode.ToLower(r)) + "]")
		return
	}
	// Three octal digits or a leading zero make a character; other digits name a group.
	start := t.pos
	octal := t.span(3, octalDigits)
	t.pos = start
	if isDigit(r) && r != '0' && len(octal) < 3 {
		t.backreference(int(t.number(t.span(2, digits), 10, 99)))
		return
	}
	t.literal(t.escapedCharacter())
}

func (t *translator) escapedCharacter() rune {
	if octal := t.span(3, octalDigits); octal != "" {
		return t.code(t.number(octal, 8, 0xFF))
	}
	r := t.next()
	if control, ok := controlEscape(r); ok {
		return control
	}
	switch i := strings.IndexRune("xuU", r); {
	case r == end:
		t.fail("bad escape (end of pattern)")
	case i >= 0:
		hex := t.span(2<<i, hexDigits)
		if len(hex) != 2<<i {
			t.fail(`incomplete escape \%c%s`, r, hex)
		}
		return t.code(t.number(hex, 16, unicode.MaxRune))
	case r == 'N':
		t.fail(`\N{name} is not supported; write the character or \uXXXX`)
	case isLetter(r) || isDigit(r):
		t.fail(`bad escape \%c`, r)
	}
	return r
}

func (t *translator) number(text string, base int, limit rune) rune {
	n, err := strconv.ParseInt(text, base, 32)
	if err != nil || rune(n) > limit {
		t.fail("the escape %s is out of range", text)
	}
	return rune(n)
}

// code returns the character that a numeric escape stands for.
func (t *translator) code(n rune) rune {
	if t.flags&Bytes != 0 && n >= utf8.RuneSelf && n <= 0xFF {
		return strayBase + n
	}
	return n
}

func (t *translator) class() {
	t.out.WriteByte('[')
	if t.accept('^') {
		t.out.WriteByte('^')
	}
	for first := true; first || !t.accept(']'); first = false {
		if t.peek() == end {
			t.fail("unterminated character set")
			return
		}
		low, single := t.classMember()
		if t.peek() != '-' || t.pos+1 >= len(t.src) || t.src[t.pos+1] == ']' {
			continue
		}
		t.pos++
		t.out.WriteByte('-')
		if high, ok := t.classMember(); !ok || !single || high < low {
			t.fail("bad character range")
		}
	}
	t.out.WriteByte(']')
}

// classMember copies one character, which it returns, or one category.
func (t *translator) classMember() (r rune, single bool) {
	if r = t.next(); r == '\\' {
		if category := t.category(t.peek()); category != "" {
			t.pos++
			t.out.WriteString(category)
			return 0, false
		}
		r = t.escapedCharacter()
	}
	t.literal(r)
	return r, true
}
