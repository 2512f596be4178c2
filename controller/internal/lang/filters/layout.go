package filters

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func layoutFilters() filterTable {
	return filterTable{
		"center":   keepsMark(onPrinted(center)),
		"indent":   seesMarks(strict(indent)),
		"truncate": seesMarks(strict(truncate)),
		"wordwrap": seesMarks(onString(wordwrap)),
		"comment":  onString(comment),
		"pprint":   seesMarks(strict(plain(prettyPrint))),
	}
}

func center(c *jinja.Call, s string) (Value, error) {
	width := 80
	if err := c.Unpack("width?", &width); err != nil {
		return nil, err
	}
	return jinja.CallMethod(c, s, "center", width)
}

func repeat(s string, count int) (string, error) {
	count = min(max(count, 0), maxMade+1)
	if err := withinLimit(count * len(s)); err != nil {
		return "", err
	}
	return strings.Repeat(s, count), nil
}

// margin reads an indent that is given as a number of spaces, or as the text itself.
func margin(argument string, width Value) (string, error) {
	const widest = 1000
	text, isText := width.(string)
	count, isCount := jinja.AsInt(width)
	switch {
	case !isText && !isCount:
		return "", mustBe("the argument '"+argument+"'", "an integer or a string", width)
	case max(len(text), count) > widest:
		return "", fmt.Errorf("the indent is wider than the limit of %d", widest)
	}
	return text + strings.Repeat(" ", max(count, 0)), nil
}

func indent(c *jinja.Call, in Value) (Value, error) {
	var width Value = 4
	var first, blank bool
	if err := c.Unpack("width?", &width, "first?", &first, "blank?", &blank); err != nil {
		return nil, err
	}
	if jinja.IsMarked(width) && !jinja.IsMarked(in) {
		return nil, errMarked("the indent")
	}
	s, errText := asString(in)
	prefix, err := margin("width", value.Unmarked(width))
	if err = cmp.Or(errText, err); err != nil {
		return nil, err
	}
	var out strings.Builder
	for i, line := range jinja.SplitLines(s+"\n", false) {
		if i > 0 {
			out.WriteByte('\n')
		}
		if i == 0 && first || i > 0 && (blank || line != "") {
			out.WriteString(prefix)
		}
		if out.WriteString(line); out.Len() > jinja.MaxText {
			return nil, errHugeText
		}
	}
	return markedIf(jinja.IsMarked(in), out.String()), nil
}

func truncate(c *jinja.Call, in Value) (Value, error) {
	length, killWords, leeway := 255, false, 5
	var end Value = "..."
	if err := c.Unpack("length?", &length, "killwords?", &killWords, "end?", &end, "leeway?", &leeway); err != nil {
		return nil, err
	}
	keep := max(length, -1) - utf8.RuneCountInString(value.Str(end))
	if keep < 0 || leeway < 0 {
		return nil, errors.New("the length must have room for the ending, and the leeway can't be negative")
	}
	if size, err := jinja.Len(in); err != nil || size-leeway <= length {
		return in, err
	}
	s, err := asString(in)
	if err != nil {
		return nil, err
	}
	s = string([]rune(s)[:keep])
	if space := strings.LastIndexByte(s, ' '); space >= 0 && !killWords {
		s = s[:space]
	}
	if jinja.IsMarked(in) || jinja.IsMarked(end) {
		return value.Escape(markedIf(jinja.IsMarked(in), s)) + value.Escape(end), nil
	}
	return jinja.Add(s, end)
}

// commentStyle returns what opens a comment, starts each of its lines, and closes it.
func commentStyle(style string) (beginning, decoration, end string, err error) {
	switch style {
	case "erlang":
		return "", "% ", "", nil
	case "c":
		return "", "// ", "", nil
	case "cblock":
		return "/*", " * ", " */", nil
	case "xml":
		return "<!--", " - ", "-->", nil
	}
	return "", "# ", "", oneOf("style", style, "plain", "erlang", "c", "cblock", "xml")
}

func comment(c *jinja.Call, text string) (Value, error) {
	style := "plain"
	var others *value.Dict
	if err := c.Unpack("style?", &style, "**", &others); err != nil {
		return nil, err
	}
	beginning, decoration, end, err := commentStyle(style)
	if err != nil {
		return nil, err
	}
	if given, ok := others.Value("decoration").(string); ok {
		decoration = given
	}
	bare := strings.TrimRightFunc(decoration, jinja.IsSpace)
	newline, prefix, postfix, prefixCount, postfixCount := "\n", bare, bare, 1, 1
	var unknown *value.Dict
	if err := c.Unpack("style?", &style, "decoration?", &decoration, "beginning?", &beginning, "end?", &end,
		"newline?", &newline, "prefix?", &prefix, "postfix?", &postfix,
		"prefix_count?", &prefixCount, "postfix_count?", &postfixCount, "**", &unknown); err != nil {
		return nil, err
	}
	for key := range unknown.All() {
		c.Warn("the filter 'comment' has no argument '%s', so it has no effect", key)
	}

	if beginning != "" {
		beginning += newline
	}
	if prefix != "" && prefix != newline {
		prefix += newline
	}
	if end != "" {
		end = newline + end
	}
	above, errAbove := repeat(prefix, prefixCount)
	below, errBelow := repeat(newline+postfix, postfixCount)
	body, err := joined(strings.Split(text, newline), newline+decoration)
	body = strings.ReplaceAll(decoration+body, decoration+newline, bare+newline)
	return beginning + above + body + below + end, cmp.Or(errAbove, errBelow, err)
}

// prettyPrint wraps only a long string: under Ansible, lists and dicts stay on one line.
func prettyPrint(in Value) string {
	const width = 80
	fits := func(v Value, room int) bool { return utf8.RuneCountInString(value.Repr(v)) <= room }
	text, ok := in.(string)
	if !ok || fits(text, width) {
		return value.Repr(in)
	}
	var rows []string
	lines := jinja.SplitLines(text, true)
	for i, rest := range lines {
		row := ""
		for rest != "" {
			word := strings.TrimLeftFunc(rest, func(r rune) bool { return !jinja.IsSpace(r) })
			word = rest[:len(rest)-len(strings.TrimLeftFunc(word, jinja.IsSpace))]
			rest = rest[len(word):]
			room := width - len("(")
			if rest == "" && i == len(lines)-1 {
				room -= len(")")
			}
			if row != "" && !fits(row+word, room) {
				rows, row = append(rows, value.Repr(row)), ""
			}
			row += word
		}
		rows = append(rows, value.Repr(row))
	}
	if len(rows) == 1 {
		return rows[0]
	}
	return "(" + strings.Join(rows, "\n ") + ")"
}
