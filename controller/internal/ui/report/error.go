package report

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/internal/diag"
)

// excerptWidth is how much of a long source line is shown around the column.
const excerptWidth = 160

// PrintError writes err with its place, source line and hint. Joined errors are written one by one.
func PrintError(w io.Writer, err error) { printProblems(w, red, "[ERROR]: ", err) }

// PrintWarning is PrintError for what doesn't stop a command.
func PrintWarning(w io.Writer, err error) { printProblems(w, purple, "[WARNING]: ", err) }

func printProblems(w io.Writer, c color, label string, err error) {
	for _, each := range emit.Split(err) {
		printProblem(w, c, label, each)
	}
}

func printProblem(w io.Writer, c color, label string, err error) {
	prob := problem{text: err.Error()}
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		prob.pos, prob.hint, prob.source = placed.Pos, placed.Hint, emit.SourceLine(placed.Pos)
	} else if onHost, ok := errors.AsType[*remote.Error](err); ok {
		prob.hint = onHost.Hint
	}
	p := page{colored: UseColor(w)}
	p.problem(c, label, prob)
	_, _ = w.Write(p.buf)
}

// problem is an error or warning. Its text starts with its place, if it has one.
type problem struct {
	text, source, hint string
	pos                diag.Pos
}

func (p *page) problem(c color, label string, prob problem) {
	p.lines(c, label, "  | ", prob.text)
	if prob.source != "" {
		number := fmt.Sprintf("%5d", prob.pos.Line)
		before, after := excerpt(prob.source, prob.pos.Col)
		p.linef(plain, "%s | %s%s", number, before, after)
		if prob.pos.Col > 0 {
			p.span(plain, strings.Repeat(" ", len(number))+" | "+blank(Safe(before)))
			p.line(c, "^")
		}
	}
	p.hint(prob.hint)
}

func (p *page) hint(hint string) {
	if hint != "" {
		p.lines(cyan, "  hint: ", "  | ", hint)
	}
}

// excerpt splits a line at a column, and shortens both sides.
func excerpt(line string, col int) (before, after string) {
	runes := []rune(line)
	at := min(max(col-1, 0), len(runes))
	start := max(0, at-excerptWidth/2)
	end := min(len(runes), start+excerptWidth)
	before, after = string(runes[start:at]), string(runes[at:end])
	if start > 0 {
		before = "..." + before
	}
	if end < len(runes) {
		after += "..."
	}
	return before, after
}

func blank(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, text)
}
