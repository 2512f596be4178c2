package pyre

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dlclark/regexp2/v2"
)

const maxNesting = 200

// translator rewrites a Python pattern in regexp2's syntax. It writes every
// literal in a form that can mean nothing else, so that syntax which only
// regexp2 knows is never reached.
type translator struct {
	src    []rune
	pos    int
	flags  Flags
	out    strings.Builder
	groups int
	names  map[string]int
	open   []int // The groups that enclose pos.
	depth  int
	err    error
}

// end is what peek and next give past the pattern.
const end = -1

func (t *translator) translate() (string, error) {
	t.alternatives()
	if t.peek() == ')' {
		t.fail("unbalanced parenthesis")
	}
	return t.out.String(), t.err
}

func (t *translator) options() regexp2.RegexOptions {
	if t.flags&IgnoreCase != 0 {
		return regexp2.IgnoreCase
	}
	return regexp2.None
}

// fail keeps the first error and skips the rest of the pattern.
func (t *translator) fail(format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf("%s at position %d", fmt.Sprintf(format, args...), t.pos)
	}
	t.pos = len(t.src)
}

func (t *translator) peek() rune {
	if t.pos < len(t.src) {
		return t.src[t.pos]
	}
	return end
}

func (t *translator) next() rune {
	r := t.peek()
	if r != end {
		t.pos++
	}
	return r
}

func (t *translator) accept(r rune) bool {
	found := t.peek() == r
	if found {
		t.pos++
	}
	return found
}

// span takes up to limit characters that are in set.
func (t *translator) span(limit int, set string) string {
	start := t.pos
	for t.pos-start < limit && strings.ContainsRune(set, t.peek()) {
		t.pos++
	}
	return string(t.src[start:t.pos])
}

// until takes the text before stop, and stop too.
func (t *translator) until(stop rune, what string) string {
	n := slices.Index(t.src[t.pos:], stop)
	if n < 0 {
		t.fail("missing %c, unterminated %s", stop, what)
		return ""
	}
	t.pos += n + 1
	return string(t.src[t.pos-n-1 : t.pos-1])
}

// item is the kind of thing that was last read, which decides whether a repeat may follow.
type item int

const (
	anchor item = iota
	atom
	repeated
	nothing // A comment or flags: what came before it still counts.
)

func (t *translator) alternatives() {
	last := anchor
	for r := t.peek(); r != end && r != ')'; r = t.peek() {
		if repeat := t.repeat(); repeat != "" {
			switch last {
			case anchor:
				t.fail("nothing to repeat")
			case repeated:
				t.fail("multiple repeat")
			default:
				t.out.WriteString(repeat)
			}
			last = repeated
		} else if read := t.item(); read != nothing {
			last = read
		}
	}
}

// repeat takes a quantifier, if one is next.
func (t *translator) repeat() string {
	start := t.pos
	text := t.span(1, "*+?")
	if text == "" && t.accept('{') {
		text = t.bounds()
	}
	if text == "" {
		if t.err == nil {
			t.pos = start
		}
		return ""
	}
	return text + t.span(1, "?+")
}

func (t *translator) bounds() string {
	const maxDigits = 20
	low := t.span(maxDigits, digits)
	high := low
	comma := t.accept(',')
	if comma {
		high = t.span(maxDigits, digits)
	}
	if !t.accept('}') || low == "" && !comma {
		return ""
	}
	least, errLow := strconv.ParseInt("0"+low, 10, 32)
	most, errHigh := strconv.ParseInt("0"+high, 10, 32)
	switch {
	case errLow != nil || errHigh != nil:
		t.fail("the repetition number is too large")
	case high != "" && most < least:
		t.fail("min repeat greater than max repeat")
	}
	return fmt.Sprintf("{%d,%s}", least, high)
}

func (t *translator) item() item {
	r := t.next()
	if t.flags&Verbose != 0 && t.skipLayout(r) {
		return nothing
	}
	switch r {
	case '|':
		t.out.WriteByte('|')
		return anchor
	case '^':
		t.writeEither(Multiline, `(?m:^)`, `\A`)
		return anchor
	case '$':
		t.writeEither(Multiline, `(?m:$)`, `$`)
		return anchor
	case '.':
		t.writeEither(DotAll, `(?s:.)`, `.`)
	case '[':
		t.class()
	case '(':
		return t.group()
	case '\\':
		return t.escape()
	default:
		t.literal(r)
	}
	return atom
}

func (t *translator) skipLayout(r rune) bool {
	if r != '#' {
		return strings.ContainsRune(" \t\n\r\v\f", r)
	}
	for r != '\n' && r != end {
		r = t.next()
	}
	return true
}

func (t *translator) writeEither(flag Flags, with, without string) {
	if t.flags&flag != 0 {
		t.out.WriteString(with)
	} else {
		t.out.WriteString(without)
	}
}

func (t *translator) group() item {
	if !t.accept('?') {
		t.capture()
		return atom
	}
	switch r := t.next(); r {
	case ':', '=', '!', '>':
		t.body("(?" + string(r))
	case '<':
		kind := t.span(1, "=!")
		if kind == "" {
			t.fail("unknown extension ?<; a named group is written (?P<name>...)")
		}
		t.body("(?<" + kind)
	case '#':
		t.until(')', "comment")
		return nothing
	case 'P':
		t.namedGroup()
	case '(':
		t.body(fmt.Sprintf("(?(%d)", t.groupNumber(t.until(')', "name"))))
	case end:
		t.fail("unexpected end of pattern")
	default:
		t.pos--
		return t.flagGroup()
	}
	return atom
}

func (t *translator) body(opening string) {
	if t.depth++; t.depth > maxNesting {
		t.fail("groups are nested more than %d deep", maxNesting)
	}
	t.out.WriteString(opening)
	t.alternatives()
	if !t.accept(')') {
		t.fail("missing ), unterminated subpattern")
	}
	t.out.WriteByte(')')
	t.depth--
}

func (t *translator) capture() {
	t.groups++
	t.open = append(t.open, t.groups)
	t.body("(")
	t.open = t.open[:len(t.open)-1]
}

func (t *translator) namedGroup() {
	if t.accept('=') {
		t.backreference(t.groupNumber(t.until(')', "name")))
		return
	}
	if !t.accept('<') {
		t.fail("unknown extension ?P")
	}
	name := t.until('>', "name")
	if !isIdentifier(name) {
		t.fail("bad character in group name %q", name)
	}
	if _, taken := t.names[name]; taken {
		t.fail("redefinition of group name %q", name)
	}
	if t.names == nil {
		t.names = map[string]int{}
	}
	t.names[name] = t.groups + 1
	t.capture()
}

func isIdentifier(name string) bool {
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return false
		}
	}
	return name != ""
}

func (t *translator) groupNumber(name string) int {
	if group, ok := t.names[name]; ok {
		return group
	}
	group, err := strconv.Atoi(name)
	if err != nil || group < 1 || group > t.groups {
		t.fail("unknown group %q", name)
	}
	return group
}

func (t *translator) backreference(group int) {
	if group > t.groups {
		t.fail("invalid group reference %d", group)
	}
	if slices.Contains(t.open, group) {
		t.fail("cannot refer to an open group")
	}
	fmt.Fprintf(&t.out, `\k<%d>`, group)
}

// flagGroup reads (?i) or (?i-s:...), from the first letter on.
func (t *translator) flagGroup() item {
	on, off := t.flagLetters("aimsxu"), Flags(0)
	if t.accept(')') {
		if t.out.Len() > 0 {
			t.fail("global flags not at the start of the expression")
		}
		t.flags |= on
		return nothing
	}
	if t.accept('-') {
		off = t.flagLetters("imsx")
	}
	if !t.accept(':') {
		t.fail("unknown extension or flag")
	}
	outer := t.flags
	t.flags = (outer | on) &^ off
	if t.flags&IgnoreCase != 0 {
		t.body("(?i:")
	} else {
		t.body("(?-i:")
	}
	t.flags = outer
	return atom
}

func (t *translator) flagLetters(allowed string) Flags {
	var flags Flags
	for _, letter := range t.span(len(t.src), allowed) {
		// The letters are in the order of the flags; u is the default.
		if i := strings.IndexRune("imsxa", letter); i >= 0 {
			flags |= 1 << i
		}
	}
	return flags
}
