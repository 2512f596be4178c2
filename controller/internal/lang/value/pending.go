package value

import (
	"iter"
	"sync"
)

// pending is the items of a List that nobody may ever read.
type pending struct {
	count int
	items func() []Value
}

// ListLater makes a frozen List of texts, whose items take no memory until one is read.
// It walks texts twice, and the second time on any goroutine.
func ListLater(texts iter.Seq[string]) *List {
	p := &pending{}
	for range texts {
		p.count++
	}
	p.items = sync.OnceValue(func() []Value {
		items := make([]Value, 0, p.count)
		for text := range texts {
			items = append(items, text)
		}
		return items
	})
	return &List{pending: p, frozen: true}
}

// stored is the items of a List that may be frozen, as they are held.
func (l *List) stored() []Value {
	if l.pending != nil {
		return l.pending.items()
	}
	return l.items
}
