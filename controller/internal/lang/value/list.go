package value

import (
	"slices"

	"github.com/drover-project/drover/internal/diag"
)

// List is a sequence that templates can change in place. A nil *List reads as empty.
type List struct {
	items  []Value
	places []diag.Pos // Beside items; only what a loader made has them.
	room   *room
	index  *textIndex
	// pending, if set, stands for the items of a frozen List.
	pending *pending
	// kept has the plain lists and dicts that + brought in, which reading does not copy.
	kept map[Value]bool
	reader
	// shared counts the first items, whose memory another List has too.
	shared int32
	raw    bool
	frozen bool
	// Unsafe marks a List from a file that holds !unsafe text, at any depth.
	Unsafe bool
	// Pos is where the sequence starts, if it came from a file.
	Pos diag.Pos
}

// NewList makes a List that owns items.
func NewList(items ...Value) *List {
	return &List{items: items, raw: slices.ContainsFunc(items, IsRaw)}
}

// ListOf makes a List from a slice of strings or other values.
func ListOf[T any](items []T) *List {
	values := make([]Value, len(items))
	for i, item := range items {
		values[i] = item
	}
	return NewList(values...)
}

// Len is the number of items.
func (l *List) Len() int {
	if l == nil {
		return 0
	}
	if l.pending == nil {
		return len(l.items)
	}
	if l.pending.count < 0 {
		return len(l.pending.items())
	}
	return l.pending.count
}

// At returns item i.
func (l *List) At(i int) Value {
	if l.early != nil {
		if v, ok := l.earlyOn(i, l.items[i]); ok {
			return v
		}
		l.ownItems()
	}
	if l.isLazy() && l.changes(l.items[i]) {
		if i < int(l.shared) {
			l.items = slices.Clone(l.items)
			l.shared = 0
		}
		l.items[i] = l.read(l.items[i])
	}
	return l.stored()[i]
}

// Items returns the items, which the caller must not change.
func (l *List) Items() []Value {
	if l == nil {
		return nil
	}
	if l.ownItems(); l.isLazy() {
		for i := range l.items {
			l.At(i)
		}
	}
	return slices.Clip(l.stored())
}

// Append adds items at the end.
func (l *List) Append(items ...Value) {
	mustBeThawed(l.frozen)
	l.ownItems()
	l.raw = l.raw || l.resolve == nil && slices.ContainsFunc(items, IsRaw)
	l.items = append(l.items, items...)
}

// AppendAt is Append for an item that was read from a file.
func (l *List) AppendAt(item Value, pos diag.Pos) {
	l.places = append(append(l.places, make([]diag.Pos, len(l.items)-len(l.places))...), pos)
	l.Append(item)
}

// Replace makes items, which the List then owns, its whole content.
func (l *List) Replace(items []Value) {
	mustBeThawed(l.frozen)
	l.items, l.places, l.resolve, l.early, l.raw = items, nil, nil, nil, slices.ContainsFunc(items, IsRaw)
}

// Where returns the place of item i, or else the List's own.
func (l *List) Where(i int) diag.Pos {
	if i < len(l.places) && l.places[i].File != "" {
		return l.places[i]
	}
	return l.Pos
}

// Clone makes a shallow copy that may be changed.
func (l *List) Clone() *List {
	if l == nil {
		return &List{}
	}
	c := *l
	c.items, c.places = slices.Clone(l.stored()), slices.Clip(l.places)
	c.pending = nil
	for i := 0; l.early != nil && i < len(l.early.at); i++ {
		c.items[l.early.at[i]] = l.early.values[i]
	}
	c.shared = 0
	c.frozen, c.room, c.index, c.early = false, nil, nil, nil
	return &c
}

// Frozen reports whether the List is shared, and so must not change.
func (l *List) Frozen() bool { return l == nil || l.frozen }

// Remove takes out item i and returns it.
func (l *List) Remove(i int) Value {
	mustBeThawed(l.frozen)
	l.ownItems()
	item := l.At(i)
	l.places = nil
	switch {
	case i == 0:
		l.items = l.items[1:]
	case i == len(l.items)-1 && i >= int(l.shared):
		l.items = l.items[:i]
	default: // Another List may have the same memory, so nothing is moved within it.
		l.items = append(l.items[:i:i], l.items[i+1:]...)
		l.shared = 0
	}
	return item
}
