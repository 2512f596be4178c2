package value

import (
	"iter"
	"sync"
)

// pending is the items of a List that nobody may ever read.
type pending struct {
	text  string
	count int
	items func() []Value
}

// ListLater makes a frozen List of the parts of text, which take no memory until one is read.
// It walks parts twice, and the second time on any goroutine.
func ListLater(text string, parts iter.Seq[string]) *List {
	p := &pending{text: text}
	for range parts {
		p.count++
	}
	p.items = sync.OnceValue(func() []Value {
		items := make([]Value, 0, p.count)
		for part := range parts {
			items = append(items, part)
		}
		return items
	})
	return &List{pending: p, frozen: true}
}

// IsMadeFrom reports whether ListLater made the List from that text.
func (l *List) IsMadeFrom(text string) bool {
	return l != nil && l.pending != nil && l.pending.text == text
}

// stored is the items of a List that may be frozen, as they are held.
func (l *List) stored() []Value {
	if l.pending != nil {
		return l.pending.items()
	}
	return l.items
}
