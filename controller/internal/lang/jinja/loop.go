package jinja

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// jumpStmt is `break` or `continue`. It travels to its loop as an error.
type jumpStmt string

func (s jumpStmt) Error() string              { return string(s) }
func (s jumpStmt) exec(*frame, *output) error { return s }

type forStmt struct {
	site
	target          *target
	items, test     expression
	body, otherwise []statement
	recursive       bool
	named           bool // The body mentions `loop`.
}

func (s *forStmt) exec(f *frame, out *output) error {
	v, err := f.defined(s.items)
	if err != nil {
		return err
	}
	state := &loop{stmt: s, outer: f}
	if err := state.over(v); err != nil {
		return f.blame(s.items.where(), err, operand{s.items, v})
	}
	if !s.recursive {
		return s.run(f, state, out)
	}
	var own output
	err = s.run(f, state, &own)
	if v, err = own.result(f.renderer, err); err != nil {
		return s.fail(err)
	}
	return s.fail(out.write(f.evaluation, v))
}

func (s *forStmt) run(f *frame, state *loop, out *output) error {
	inner := f.child()
	defer func() { inner.ended = true }()
	inner.locals = make(bindings, 0, 4)
	for ; state.has(state.index); state.index++ {
		if inner.locals = inner.locals[:0]; s.named {
			inner.locals = append(inner.locals, binding{"loop", state})
		}
		err := s.target.assign(inner, f.own(state.items[state.index]))
		if err == nil {
			err = inner.execute(s.body, out)
		}
		if jump, ok := errors.AsType[jumpStmt](err); ok {
			if err = f.renderer.budget.spend(1); jump == "break" {
				return nil
			}
		}
		if err != nil {
			return s.fail(err)
		}
	}
	if state.err != nil || state.index > 0 {
		return state.err
	}
	inner.locals = inner.locals[:0]
	return inner.execute(s.otherwise, out)
}

// loop is the `loop` variable. It reads and tests its source only as far ahead
// as needed, since the body may change what either sees.
type loop struct {
	stmt         *forStmt
	outer        *frame
	source       *value.List
	taken        int     // From source.
	items        []Value // Those taken that passed the test.
	index, depth int
	length       int // Of source, when first asked.
	err          error
	tester       *frame
	last         value.Tuple // What changed() saw.
}

func (l *loop) over(v Value) error {
	list, isList := v.(*value.List)
	if isList && (l.outer.mutates || l.stmt.test != nil) {
		l.source = list
		return nil
	}
	items, err := Iterate(v)
	if l.stmt.test == nil {
		l.items = items
	} else {
		l.source = value.NewList(items...)
	}
	return err
}

func (l *loop) has(index int) bool {
	for ; index >= len(l.items) && l.taken < l.source.Len() && l.err == nil; l.taken++ {
		item, passes := l.source.At(l.taken), true
		if l.stmt.test != nil {
			passes, l.err = l.passes(item)
		}
		if passes {
			l.items = append(l.items, item)
		}
	}
	return index < len(l.items) && l.err == nil
}

func (l *loop) passes(item Value) (bool, error) {
	if l.tester == nil {
		l.tester = l.outer.child()
	}
	err := l.outer.renderer.budget.spend(1)
	if err == nil {
		err = l.stmt.target.assign(l.tester, item)
	}
	if err != nil {
		return false, l.stmt.fail(err)
	}
	return l.tester.truth(l.stmt.test)
}

func (l *loop) Len() int {
	if l.source != nil && l.stmt.test == nil {
		l.length = cmp.Or(l.length, l.source.Len())
		return l.length
	}
	l.has(len(l.items) + l.source.Len())
	return len(l.items)
}

func (l *loop) TypeName() string { return "LoopContext" }

func (l *loop) String() string {
	return fmt.Sprintf("<LoopContext %d/%d>", min(l.index+1, l.Len()), l.Len())
}

func (l *loop) Attr(name string) (Value, bool) {
	switch name {
	case "index":
		return l.index + 1, true
	case "index0":
		return l.index, true
	case "revindex":
		return l.Len() - l.index, true
	case "revindex0":
		return l.Len() - l.index - 1, true
	case "first":
		return l.index == 0, true
	case "last":
		return !l.has(l.index + 1), true
	case "length":
		return l.Len(), true
	case "depth":
		return l.depth + 1, true
	case "depth0":
		return l.depth, true
	case "previtem":
		return l.neighbour(l.index-1, "there is no previous item"), true
	case "nextitem":
		return l.neighbour(l.index+1, "there is no next item"), true
	case "cycle":
		return &function{name, l.cycle, Shallow}, true
	case "changed":
		return &function{name, l.changed, Shallow}, true
	}
	return nil, false
}

func (l *loop) neighbour(index int, otherwise string) Value {
	if index < 0 || !l.has(index) {
		return (&missing{message: otherwise}).undefined()
	}
	return l.items[index]
}

func (l *loop) cycle(c *Call) (Value, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("needs items to cycle through")
	}
	return c.Args[l.index%len(c.Args)], nil
}

func (l *loop) changed(c *Call) (Value, error) {
	previous := l.last
	l.last = slices.Concat(value.Tuple{nil}, c.Args)
	same, err := Equal(previous, l.last)
	return !same, err
}

// Call runs a recursive loop's body on other items.
func (l *loop) Call(c *Call) (Value, error) {
	if !l.stmt.recursive {
		return nil, errors.New("only a loop marked `recursive` can be called")
	}
	var items Value
	if err := c.Unpack("iterable", &items); err != nil {
		return nil, err
	}
	deeper := &loop{stmt: l.stmt, outer: l.outer, depth: l.depth + 1}
	if err := deeper.over(items); err != nil {
		return nil, err
	}
	defer c.Renderer.budget.leave()
	if err := c.Renderer.budget.enter(); err != nil {
		return nil, err
	}
	var out output
	err := l.stmt.run(l.outer, deeper, &out)
	return out.result(c.Renderer, err)
}
