package value

import (
	"iter"
	"sync"
)

// pending is the items of a List that nobody may ever read.
type pending struct {
	text     string
	fromText bool
	count    int // Negative if only the items can tell.
	items    func() []Value
}

// ListLater makes a frozen List of the parts of text, which take no memory until one is read.
// It walks parts twice, and the second time on any goroutine.
func ListLater(text string, parts iter.Seq[string]) *List {
	p := &pending{text: text, fromText: true}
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

// ListOnDemand makes a frozen List of names, which is called at the first read, on any goroutine.
// count is how many it will give, or negative if that is not known.
func ListOnDemand(count int, names func() []string) *List {
	items := sync.OnceValue(func() []Value { return ListOf(names()).items })
	return &List{pending: &pending{count: count, items: items}, index: &textIndex{}, frozen: true}
}

// IsMadeFrom reports whether ListLater made the List from that text.
func (l *List) IsMadeFrom(text string) bool {
	return l != nil && l.pending != nil && l.pending.fromText && l.pending.text == text
}

// stored is the items of a List that may be frozen, as they are held.
func (l *List) stored() []Value {
	if l.pending != nil {
		return l.pending.items()
	}
	return l.items
}
