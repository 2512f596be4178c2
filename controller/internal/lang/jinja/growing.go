package jinja

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// longText is the length in bytes from which a string is worth remembering.
const longText = 256

// remembered is how many long strings a template may build, or index, side by side at full speed.
const remembered = 8

// recent holds a few things, the last used first.
type recent[T any] []*T

// use returns the one that matches. If none does, a zero one takes the place of the oldest.
func (r *recent[T]) use(matches func(*T) bool) (item *T, found bool) {
	at := slices.IndexFunc(*r, matches)
	if at >= 0 {
		item = (*r)[at]
		*r = slices.Insert(slices.Delete(*r, at, at+1), 0, item)
		return item, true
	}
	item = new(T)
	*r = slices.Insert((*r)[:min(len(*r), remembered-1)], 0, item)
	return item, false
}

// join returns the parts as one string. A long one that it made earlier is continued
// where it lies, so that a loop which adds to a string does not copy it on each pass.
func (b *budget) join(parts ...string) (string, error) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > MaxText {
		return "", errHugeText
	}
	added, joined := size, ""
	if start := parts[0]; len(start) < longText {
		// The copy matters: a vaulted string is known by its address, and a sum is no longer one.
		joined = write(new(strings.Builder), parts, size)
	} else {
		text, found := b.growing.use(func(made *strings.Builder) bool { return made.String() == start })
		if found {
			parts = parts[1:]
			added -= len(start)
		}
		joined = write(text, parts, added)
	}
	return joined, b.spendOnCopy(added)
}

func write(text *strings.Builder, parts []string, size int) string {
	if text.Len() == 0 {
		text.Grow(size)
	}
	for _, part := range parts {
		text.WriteString(part)
	}
	return text.String()
}

// add is Add, with the cost of what it has to copy.
func (b *budget) add(left, right Value) (Value, error) {
	if IsMarked(left) || IsMarked(right) {
		return b.addMarked(left, right)
	}
	switch x := left.(type) {
	case string:
		if y, ok := right.(string); ok {
			return b.join(x, y)
		}
	case *value.List:
		if y, ok := right.(*value.List); ok && x.Len()+y.Len() <= MaxItems {
			if sum, ok := x.Continued(y); ok {
				return sum, b.spend(1 + y.Len())
			}
		}
	}
	return addAnew(b, left, right)
}

// finishTail resolves what is added to a finished list, since only plain data can share that list's memory.
// It is for a sum that would be resolved next anyway.
func (r *Renderer) finishTail(head, tail Value) Value {
	list, _ := head.(*value.List)
	if _, isList := tail.(*value.List); !isList || !list.Extensible() {
		return tail
	}
	finished, err := r.finish(tail, 0, true)
	if err != nil {
		return tail // The sum meets the same error, and gives it a place.
	}
	return finished
}

// finishOverlay is finishTail for the dict that a plain combine lays over a finished one.
func (c *Call) finishOverlay(in Value) {
	low, _ := in.(*value.Dict)
	if len(c.Args) != 1 || c.Kwargs != nil || !low.Extensible() {
		return
	}
	high, isDict := c.Args[0].(*value.Dict)
	if !isDict {
		return
	}
	finished, _ := c.Renderer.finish(high, 0, true)
	// A key that is set to omit has been dropped, but must still take out the one below.
	if dict, _ := finished.(*value.Dict); dict != nil && dict.Len() == high.Len() {
		c.Args[0] = dict
	}
}

var addAnew = charged(Add)
