package yaml

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	goyaml "go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/diag"
)

const quoteTemplateHint = `a value that starts with {{ needs quotes around all of it: "{{ name }}/rest"`

var (
	bareTemplate    = pattern(`\s*(?:-\s+)*(?:[^\s"'{][^:]*:\s+)?\{[{%].*`)
	textAfterQuotes = pattern(`\s*(?:-\s+)*(?:[^\s"'][^:]*:\s+)?(?:"[^"]*"|'[^']*')\s*[^\s:#].*`)
	colonInValue    = pattern(`\s*(?:-\s+)*[^\s"'][^:]*:\s+[^\s"'].*:(?:\s.*)?`)
	conflictMarker  = pattern(`(?:<{7}|={7}|>{7})(?:\s.*)?`)
)

// ErrSyntax says that a text is not YAML.
var ErrSyntax = errors.New("invalid YAML")

// syntaxError places the parser's complaint and adds the likely cure.
func (b *builder) syntaxError(err error) error {
	cause, ok := errors.AsType[*goyaml.LoadError](err)
	if !ok {
		return diag.Errorf(diag.Pos{File: b.path}, "%w: %w", ErrSyntax, err)
	}
	if cause.Stage == goyaml.ReaderStage {
		return placed(b.unreadable(), "%w: %s", ErrSyntax, cause.Message).
			WithHint("save the file as UTF-8, with no control characters")
	}
	mark, message := cause.Mark, cause.Message
	if cause.ContextMsg != "" {
		message += " " + cause.ContextMsg
	}
	// These are noticed only further on; the fault is where the construct began.
	if strings.Contains(message, "simple key") || strings.Contains(message, "end of stream") {
		mark = cause.ContextMark
	}
	e := placed(diag.Pos{File: b.path, Line: mark.Line, Col: mark.Column}, "%w: %s", ErrSyntax, message)
	e.Hint = hint(message, b.line(mark.Line))
	if strings.Contains(b.line(mark.Line-1), ":\u00a0") {
		e.Hint = "the line above has a no-break space (U+00A0) after its colon; replace it with a plain space"
	}
	return e
}

// unreadable finds the first character that YAML does not allow.
func (b *builder) unreadable() diag.Pos {
	pos := diag.Pos{File: b.path, Line: 1, Col: 1}
	for data := b.data; len(data) > 0; {
		r, size := utf8.DecodeRune(data)
		switch {
		case r == '\n':
			pos.Line, pos.Col = pos.Line+1, 0
		case r == utf8.RuneError && size == 1, r < ' ' && r != '\t' && r != '\r', r >= 0x7f && r < 0xa0 && r != 0x85:
			return pos
		}
		pos.Col++
		data = data[size:]
	}
	return diag.Pos{File: b.path}
}

func (b *builder) line(number int) string {
	if b.lines == nil {
		b.lines = bytes.Split(b.data, []byte("\n"))
	}
	if number < 1 || number > len(b.lines) {
		return ""
	}
	return strings.TrimSuffix(string(b.lines[number-1]), "\r")
}

// tabOnBlankLine finds a blank line that starts with a tab, outside quotes and
// brackets. Ansible rejects it, while our parser does so only if text follows.
func tabOnBlankLine(data []byte) error {
	if !bytes.Contains(data, []byte("\n\t")) {
		return nil
	}
	var probe []byte
	probed := map[int]bool{}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if line[0] == '\t' && len(bytes.TrimSpace(line)) == 0 {
			probed[number] = true
			line = []byte("\tx\n")
		}
		probe = append(probe, line...)
	}
	_, err := composeAll(probe)
	cause, ok := errors.AsType[*goyaml.LoadError](err)
	if ok && cause.Stage == goyaml.ScannerStage && probed[cause.Mark.Line] && cause.ContextMark.Line < cause.Mark.Line {
		return err // The tab is in a scalar that began above it.
	}
	return nil
}

// hint has only the library's wording to go by, since its errors have no kinds. No result depends on it.
func hint(message, line string) string {
	indentation := line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))]
	says := func(part string) bool { return strings.Contains(message, part) }
	switch {
	case conflictMarker().MatchString(line):
		return "this is the marker of a merge conflict; resolve the conflict"
	case strings.Contains(indentation, "\t"):
		return "indent with spaces: YAML allows no tabs there"
	case strings.Contains(line, "\u00a0"):
		return "this line holds a no-break space (U+00A0); replace it with a plain space"
	case says("escape"):
		return "in double quotes a backslash starts an escape; double it, or use single quotes"
	case says("end of stream"):
		return "this quote is never closed"
	case says("unknown anchor"), says("while scanning an alias"), says("cannot start any token"):
		return "a value that starts with *, @, % or ` needs quotes"
	case bareTemplate().MatchString(line):
		return quoteTemplateHint
	case textAfterQuotes().MatchString(line):
		return `a value that starts with a quote must end with it; put other quotes around all of it: '"a" in b'`
	case says("mapping values") && colonInValue().MatchString(line):
		return `a value that holds ": " needs quotes around all of it`
	case says("simple key"):
		return "write `key: value`, with a space after the colon, or indent this line if it continues the one above"
	case says("mapping values"), says("expected key"), says("expected '-'"):
		return "check the indentation: keys and items of one level must line up, and each key needs its colon"
	}
	return ""
}
