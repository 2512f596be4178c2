package pyre

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxGrowth bounds what replacing may add to a text.
const maxGrowth = 128 * mebibyte

// piece is a part of a replacement: text, and then a group unless that is -1.
type piece struct {
	text  string
	group int
}

// Sub is re.subn: it replaces the first count matches in s, or all if count is
// 0, and says how many it replaced. The replacement may hold \1, \g<name> and \n.
func (re *Regexp) Sub(replacement, s string, count int) (string, int, error) {
	pieces, err := re.parseReplacement(replacement)
	if err != nil || count < 0 {
		return s, 0, err
	}
	var b strings.Builder
	last, replaced := 0, 0
	err = re.Each(s, func(m *Match) bool {
		start, end := m.Span(0)
		if replaced == 0 {
			b.Grow(len(s) + len(replacement))
		}
		b.WriteString(s[last:start])
		m.expand(&b, pieces)
		last = end
		replaced++
		return replaced != count && b.Len()-last <= maxGrowth
	})
	if b.Len()-last > maxGrowth {
		err = fmt.Errorf("the replacements would add more than the limit of %d MiB", maxGrowth/mebibyte)
	}
	if err != nil || replaced == 0 {
		return s, 0, err
	}
	b.WriteString(s[last:])
	return b.String(), replaced, nil
}

// Expand fills a replacement from the match, as Sub does.
func (m *Match) Expand(replacement string) (string, error) {
	pieces, err := m.re.parseReplacement(replacement)
	var b strings.Builder
	m.expand(&b, pieces)
	return b.String(), err
}

func (m *Match) expand(b *strings.Builder, pieces []piece) {
	for _, p := range pieces {
		b.WriteString(p.text)
		if p.group >= 0 {
			text, _ := m.Group(p.group)
			b.WriteString(text)
		}
	}
}

func (re *Regexp) parseReplacement(replacement string) ([]piece, error) {
	var pieces []piece
	for rest := replacement; ; {
		text, escape, found := strings.Cut(rest, `\`)
		if !found {
			return append(pieces, piece{text, -1}), nil
		}
		p, size, err := re.replacementEscape(escape)
		if err == nil && p.group > re.groups {
			err = fmt.Errorf("invalid group reference %d", p.group)
		}
		if err != nil {
			return nil, fmt.Errorf("the replacement %s is not valid: %w at position %d",
				quote(replacement), err, len(replacement)-len(escape)-1)
		}
		pieces = append(pieces, piece{text + p.text, p.group})
		rest = escape[size:]
	}
}

// replacementEscape reads what follows a backslash, and returns its length too.
func (re *Regexp) replacementEscape(s string) (piece, int, error) {
	if s == "" {
		return piece{}, 0, errors.New("bad escape (end of pattern)")
	}
	c := rune(s[0])
	if control, ok := controlEscape(c); ok {
		return piece{string(control), -1}, 1, nil
	}
	switch octal := leading(s, 3, "01234567"); {
	case c == 'g':
		return re.namedReference(s)
	case c == '0' || len(octal) == 3:
		code, err := strconv.ParseUint(octal, 8, 8)
		if err != nil {
			return piece{}, 0, fmt.Errorf(`octal escape value \%s outside of range 0-0o377`, octal)
		}
		if re.flags&Bytes != 0 {
			return piece{string([]byte{byte(code)}), -1}, len(octal), nil
		}
		return piece{string(rune(code)), -1}, len(octal), nil
	case isDigit(c):
		digits := leading(s, 2, "0123456789")
		group, err := strconv.Atoi(digits)
		return piece{group: group}, len(digits), err
	case isLetter(c):
		return piece{}, 0, fmt.Errorf(`bad escape \%c`, c)
	case c == '\\':
		return piece{`\`, -1}, 1, nil
	}
	return piece{`\`, -1}, 0, nil
}

func (re *Regexp) namedReference(s string) (piece, int, error) {
	rest, opened := strings.CutPrefix(s, "g<")
	name, _, closed := strings.Cut(rest, ">")
	if !opened || !closed {
		return piece{}, 0, errors.New(`\g needs a group between < and >`)
	}
	group, ok := re.names[name]
	if !ok {
		number, err := strconv.ParseUint(name, 10, 16)
		if err != nil {
			return piece{}, 0, fmt.Errorf("unknown group name %q", name)
		}
		group = int(number)
	}
	return piece{group: group}, len("g<>") + len(name), nil
}

// leading returns the longest prefix of s, up to limit bytes, that is made of set.
func leading(s string, limit int, set string) string {
	s = s[:min(limit, len(s))]
	return s[:len(s)-len(strings.TrimLeft(s, set))]
}
