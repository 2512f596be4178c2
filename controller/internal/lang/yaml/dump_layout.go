package yaml

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// emitter lays out a tree of dumpNodes.
type emitter struct {
	*DumpOptions
	out       strings.Builder
	column    int
	margin    int // The indent of the node being written; -1 at the root.
	flowDepth int
	// spaced says that the next token needs no space before it.
	spaced bool
	// inIndent says that the line so far holds only indentation and block marks such as "- ".
	inIndent bool
	// openEnded says that the last block scalar kept its trailing blank lines, so the document needs an end mark.
	openEnded bool
}

// emitterPlace is where a node stands in its parent.
type emitterPlace int

const (
	dumpAsItem emitterPlace = iota
	dumpInMap
	dumpAsShortKey
)

// dumpMaxKey is the longest key that is written without a "?".
const dumpMaxKey = 128

func newEmitter(options *DumpOptions) *emitter {
	if options.Indent < 2 || options.Indent > 9 {
		options.Indent = 2
	}
	if options.Width < 0 {
		options.Width = math.MaxInt
	} else if options.Width <= 2*options.Indent {
		options.Width = 80
	}
	if options.LineBreak != "\r" && options.LineBreak != "\r\n" {
		options.LineBreak = "\n"
	}
	return &emitter{DumpOptions: options, margin: -1, spaced: true, inIndent: true}
}

func (e *emitter) document(root *dumpNode) string {
	if e.Version != "" {
		e.word("%YAML " + e.Version)
		e.freshLine()
	}
	if e.ExplicitStart || e.Canonical || e.Version != "" {
		e.word("---")
	}
	if e.Canonical {
		e.freshLine()
	}
	e.node(root, dumpAsItem)
	e.freshLine()
	if e.ExplicitEnd || e.openEnded {
		e.word("...")
		e.freshLine()
	}
	return e.out.String()
}

// write adds text to the line, with no space before it.
func (e *emitter) write(text string) {
	e.out.WriteString(text)
	e.column += utf8.RuneCountInString(text)
	e.spaced, e.inIndent = false, false
}

// word adds text to the line, apart from what came before.
func (e *emitter) word(text string) {
	if !e.spaced {
		e.write(" ")
	}
	e.write(text)
}

// blockMark writes "-", "?" or ":", after which a block may start on the same line.
func (e *emitter) blockMark(mark string) {
	e.freshLine()
	e.word(mark)
	e.inIndent = true
}

func (e *emitter) lineBreak(text string) {
	e.out.WriteString(text)
	e.column, e.spaced, e.inIndent = 0, true, true
}

// freshLine moves to the margin, on a new line unless this one is still blank up to there.
func (e *emitter) freshLine() {
	margin := max(e.margin, 0)
	if !e.inIndent || e.column > margin || e.column == margin && !e.spaced {
		e.lineBreak(e.LineBreak)
	}
	for ; e.column < margin; e.column++ {
		e.out.WriteByte(' ')
	}
	e.spaced = true
}

func (e *emitter) node(n *dumpNode, place emitterPlace) {
	if n.written {
		e.word("*" + n.anchor)
		return
	}
	n.written = true
	if n.anchor != "" {
		e.word("&" + n.anchor)
	}
	switch {
	case n.kind == dumpVault:
		e.word("!vault")
	case n.unsafe && place != dumpAsShortKey:
		e.word("!unsafe")
	case e.Canonical:
		e.word("!!" + string(n.kind))
	}
	outer := e.margin
	switch {
	case !n.isCollection():
		e.margin = max(outer, 0) + e.Indent
		e.scalar(n, place == dumpAsShortKey)
	case e.isFlow(n):
		e.flow(n)
	case outer < 0:
		e.margin = 0
		e.block(n)
	case n.kind == dumpSeq && place == dumpInMap && !e.inIndent:
		e.block(n) // A list under a key is not indented.
	default:
		e.margin += e.Indent
		e.block(n)
	}
	e.margin = outer
}

func (e *emitter) isFlow(n *dumpNode) bool {
	needsLines := func(child *dumpNode) bool { return child.isCollection() || child.kind == dumpVault }
	return e.flowDepth > 0 || e.Canonical || e.Layout == DumpFlow || len(n.children) == 0 ||
		e.Layout == DumpFlowLeaves && e.Style == 0 && !slices.ContainsFunc(n.children, needsLines)
}

func (e *emitter) isShortKey(n *dumpNode) bool {
	return !e.Canonical && len(n.children) == 0 && len(n.text) <= dumpMaxKey && !strings.ContainsFunc(n.text, dumpIsBreak)
}

func (e *emitter) block(n *dumpNode) {
	for i, child := range n.children {
		switch {
		case n.kind == dumpSeq:
			e.blockMark("-")
			e.node(child, dumpAsItem)
		case i%2 == 1:
			e.node(child, dumpInMap)
		case e.isShortKey(child):
			e.freshLine()
			e.node(child, dumpAsShortKey)
			e.write(":")
		default:
			e.blockMark("?")
			e.node(child, dumpInMap)
			e.blockMark(":")
		}
	}
}

func (e *emitter) flow(n *dumpNode) {
	opening, closing, step := "[", "]", 1
	if n.kind == dumpMap {
		opening, closing, step = "{", "}", 2
	}
	e.word(opening)
	e.spaced = true
	outer := e.margin
	e.margin = max(outer, 0) + e.Indent
	e.flowDepth++
	for i := 0; i < len(n.children); i += step {
		if i > 0 {
			e.write(",")
		}
		e.wrapFlow()
		if n.kind == dumpMap {
			e.flowKey(n.children[i])
		}
		e.node(n.children[i+step-1], dumpAsItem)
	}
	e.flowDepth--
	e.margin = outer
	if e.Canonical && len(n.children) > 0 {
		e.write(",")
		e.freshLine()
	}
	e.write(closing)
}

func (e *emitter) flowKey(key *dumpNode) {
	if e.isShortKey(key) {
		e.node(key, dumpAsShortKey)
		e.write(":")
		return
	}
	e.word("?")
	e.node(key, dumpInMap)
	e.wrapFlow()
	e.word(":")
}

func (e *emitter) wrapFlow() {
	if e.Canonical || e.column > e.Width {
		e.freshLine()
	}
}
