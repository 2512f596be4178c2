package report

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Unified writes a change as a unified diff, followed by any text that its module prepared.
func Unified(d *eventsv1.Diff, context int) string {
	label := func(side, header string) string {
		if header == "" {
			return side
		}
		return side + ": " + Safe(header)
	}
	before := string(d.GetBefore())
	unified, _ := udiff.ToUnified(label("before", d.GetBeforeHeader()), label("after", d.GetAfterHeader()),
		before, udiff.Lines(before, string(d.GetAfter())), context) // It fails only on edits that overlap.
	return unified + d.GetPrepared()
}

func (p *page) diff(unified string) {
	for line := range strings.Lines(unified) {
		line = strings.TrimSuffix(line, "\n")
		switch line[:min(1, len(line))] {
		case "-":
			p.line(red, line)
		case "+":
			p.line(green, line)
		case "@":
			p.line(cyan, line)
		case " ", `\`, "":
			p.line(plain, line)
		default: // Prepared text, which must not pass for a status line.
			p.line(plain, " "+line)
		}
	}
	p.line(plain, "")
}
