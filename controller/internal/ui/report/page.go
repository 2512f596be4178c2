// Package report turns a run's events into text for people, JSON Lines and JUnit XML.
package report

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/ui/terminal"
)

// color is an SGR parameter list. The values are Ansible's defaults.
type color string

const (
	plain     color = ""
	green     color = "0;32"
	yellow    color = "0;33"
	red       color = "0;31"
	brightRed color = "1;31"
	cyan      color = "0;36"
	purple    color = "1;35"
	gray      color = "1;30"
)

// UseColor says whether text for w should be coloured.
func UseColor(w io.Writer) bool {
	force, _ := strconv.ParseBool(os.Getenv("ANSIBLE_FORCE_COLOR"))
	return force || os.Getenv("NO_COLOR") == "" && terminal.IsTerminal(w)
}

// page gathers lines. All text passes through Safe on its way in.
type page struct {
	buf     []byte
	colored bool
}

// span adds text to the current line.
func (p *page) span(c color, text string) {
	if !p.colored || c == plain {
		p.buf = appendSafe(p.buf, text)
		return
	}
	p.buf = append(append(append(p.buf, "\x1b["...), c...), 'm')
	p.buf = append(appendSafe(p.buf, text), "\x1b[0m"...)
}

// line adds exactly one line, whatever text holds.
func (p *page) line(c color, text string) {
	p.span(c, text)
	p.buf = append(p.buf, '\n')
}

func (p *page) linef(c color, format string, args ...any) { p.line(c, fmt.Sprintf(format, args...)) }

// lines adds text with first before its first line and rest before each other,
// so that only the caller decides how a line starts.
func (p *page) lines(c color, first, rest, text string) {
	for line := range strings.SplitSeq(strings.TrimRight(text, "\r\n"), "\n") {
		p.line(c, first+strings.TrimSuffix(line, "\r"))
		first = rest
	}
}

// Safe makes any bytes one line of inert text: control characters and invalid
// UTF-8 are spelled out, and so is whatever a CI runner would take for a command.
func Safe(text string) string { return string(appendSafe(nil, text)) }

func appendSafe(buf []byte, text string) []byte {
	// GitHub's runner obeys "::name::" after leading space, and "##[name]" anywhere.
	if rest, ok := strings.CutPrefix(strings.TrimLeftFunc(text, unicode.IsSpace), "::"); ok {
		buf = append(appendSafe(buf, text[:len(text)-len(rest)-2]), `\x3a:`...)
		text = rest
	}
	kept := 0
	for i := 0; i < len(text); {
		b := text[i]
		if b >= ' ' && b < 0x7f && (b != '#' || !startsCommand(text[i:])) || b == '\t' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		switch {
		case size == 1:
			buf = fmt.Appendf(append(buf, text[kept:i]...), `\x%02x`, b)
			kept = i + 1
		case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control):
			buf = fmt.Appendf(append(buf, text[kept:i]...), `\u%04x`, r)
			kept = i + size
		}
		i += size
	}
	return append(buf, text[kept:]...)
}

// startsCommand knows the commands of GitHub Actions, Azure Pipelines and TeamCity.
func startsCommand(text string) bool {
	rest, ok := strings.CutPrefix(text, "##")
	return ok && (strings.HasPrefix(rest, "[") || strings.HasPrefix(rest, "vso[") || strings.HasPrefix(rest, "teamcity["))
}
