package yaml

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

func dumpIsBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == 0x85 || r == 0x2028 || r == 0x2029
}

func dumpIsPrintable(r rune) bool {
	return r == '\n' || ' ' <= r && r <= '~' || 0xA0 <= r && r <= 0xD7FF || 0xE000 <= r && r <= 0xFFFD && r != 0xFEFF
}

// dumpText is what decides the styles in which a text can be written.
type dumpText struct {
	multiline bool
	// needsEscapes is set by control characters, and by a space at the end of a line.
	needsEscapes bool
	// indentedLine is set by a space at the start of any line but the first.
	indentedLine bool
}

func dumpInspect(text string) dumpText {
	found := dumpText{needsEscapes: !utf8.ValidString(text)}
	var previous rune
	for _, r := range text {
		isBreak := dumpIsBreak(r)
		found.multiline = found.multiline || isBreak
		found.needsEscapes = found.needsEscapes || !dumpIsPrintable(r) || isBreak && previous == ' '
		found.indentedLine = found.indentedLine || r == ' ' && dumpIsBreak(previous)
		previous = r
	}
	return found
}

// dumpHasSyntax reports whether a line of printable text would be misread without quotes.
func dumpHasSyntax(text string, inFlow bool) bool {
	if text == "" || inFlow && strings.ContainsAny(text, ",?[]{}:") {
		return true
	}
	first, last := text[0], text[len(text)-1]
	return strings.IndexByte(" #,[]{}&*!|>'\"%@`", first) >= 0 || last == ' ' || last == ':' ||
		(first == '-' || first == '?') && (len(text) == 1 || text[1] == ' ') ||
		strings.HasPrefix(text, "---") || strings.HasPrefix(text, "...") ||
		strings.Contains(text, ": ") || strings.Contains(text, " #")
}

// style returns the mark that opens the scalar, or zero for none.
func (e *emitter) style(n *dumpNode, isKey bool) byte {
	found, wanted := dumpInspect(n.text), e.Style
	if n.kind == dumpVault || e.Blocks && found.multiline {
		wanted = '|'
	}
	switch {
	case e.Canonical || wanted == '"' || found.needsEscapes:
		return '"'
	case wanted == '|' || wanted == '>':
		if e.flowDepth > 0 || isKey || n.text == "" || strings.HasSuffix(n.text, " ") {
			return '"'
		}
		return wanted
	case found.indentedLine:
		return '"'
	case wanted == '\'' || found.multiline || dumpHasSyntax(n.text, e.flowDepth > 0),
		n.kind == dumpString && ImplicitTag(n.text) != "!!str":
		return '\''
	}
	return 0
}

func (e *emitter) scalar(n *dumpNode, isKey bool) {
	style := e.style(n, isKey)
	if style != 0 && n.kind != dumpString && n.kind != dumpVault && !e.Canonical {
		e.word("!")
	}
	switch style {
	case 0:
		e.word("")
		e.folded(n.text, !isKey, false)
	case '\'':
		e.singleQuoted(n.text, !isKey)
	case '"':
		e.doubleQuoted(n.text, !isKey)
	default:
		e.blockScalar(n.text, style)
	}
}

// folded writes one line of text, and breaks it at a space once it is past the width.
// Between quotes or in plain text that is a lone space; in a block, the last of a run will do.
func (e *emitter) folded(line string, mayBreak, inBlock bool) {
	if !mayBreak || len(line) <= e.Width-e.column {
		e.write(line)
		return
	}
	start := 0
	for i := 1; i < len(line)-1; i++ {
		if line[i] != ' ' || line[i-1] == ' ' && !inBlock || line[i+1] == ' ' {
			continue
		}
		e.write(line[start:i])
		if start = i; e.column > e.Width {
			e.freshLine()
			start++
		}
	}
	e.write(line[start:])
}

// dumpCutLine splits text into its first line, the run of line breaks after that, and the rest.
func dumpCutLine(text string) (line, breaks, rest string) {
	end := strings.IndexFunc(text, dumpIsBreak)
	if end < 0 {
		return text, "", ""
	}
	rest = strings.TrimLeftFunc(text[end:], dumpIsBreak)
	return text[:end], text[end : len(text)-len(rest)], rest
}

// lineBreaks writes a run of breaks. Where a reader folds one away, it needs one more.
func (e *emitter) lineBreaks(breaks string, readerFolds bool) {
	if readerFolds && strings.HasPrefix(breaks, "\n") {
		e.lineBreak(e.LineBreak)
	}
	if breaks != "" {
		e.lineBreak(strings.ReplaceAll(breaks, "\n", e.LineBreak))
	}
}

func (e *emitter) singleQuoted(text string, mayBreak bool) {
	e.word("'")
	for rest := strings.ReplaceAll(text, "'", "''"); rest != ""; {
		var line, breaks string
		line, breaks, rest = dumpCutLine(rest)
		e.folded(line, mayBreak, false)
		if breaks != "" {
			e.lineBreaks(breaks, true)
			e.freshLine()
		}
	}
	e.write("'")
}

func (e *emitter) doubleQuoted(text string, mayBreak bool) {
	e.word(`"`)
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		switch {
		case r == utf8.RuneError && size == 1:
			e.write(fmt.Sprintf(`\uDC%02X`, text[i]))
		case !dumpIsPrintable(r) || dumpIsBreak(r) || r == '"' || r == '\\':
			e.write(dumpEscape(r))
		case r == ' ' && mayBreak && e.column > e.Width && i > 0 && i < len(text)-1 && text[i-1] != ' ':
			e.freshLine()
			if text[i+1] == ' ' {
				e.write(`\`)
			}
		default:
			e.write(text[i : i+size])
		}
		i += size
	}
	e.write(`"`)
}

func dumpEscape(r rune) string {
	const named, names = "\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u2028\u2029", `0abtnvfre"\NLP`
	switch i := strings.IndexRune(named, r); {
	case i >= 0:
		return `\` + string(names[utf8.RuneCountInString(named[:i])])
	case r <= 0xFF:
		return fmt.Sprintf(`\x%02X`, r)
	case r <= 0xFFFF:
		return fmt.Sprintf(`\u%04X`, r)
	}
	return fmt.Sprintf(`\U%08X`, r)
}

func (e *emitter) blockScalar(text string, style byte) {
	e.word(string(style))
	e.openEnded = false
	if first, _ := utf8.DecodeRuneInString(text); first == ' ' || dumpIsBreak(first) {
		e.write(strconv.Itoa(e.Indent))
	}
	body := strings.TrimRightFunc(text, dumpIsBreak)
	if trailing := utf8.RuneCountInString(text[len(body):]); trailing == 0 {
		e.write("-")
	} else if trailing > 1 || body == "" {
		e.write("+")
		e.openEnded = true
	}
	e.lineBreak(e.LineBreak)
	for rest := text; rest != ""; {
		var line, breaks string
		if line, breaks, rest = dumpCutLine(rest); line != "" {
			e.freshLine()
			e.folded(line, style == '>', true)
		}
		e.lineBreaks(breaks, style == '>' && line != "" && line[0] != ' ' && rest != "" && rest[0] != ' ')
	}
}
