package value

import (
	"math/big"
	"slices"
	"sync/atomic"
)

// A loop that adds to a fact makes one version of it for each item, and its results keep them all.
// So a large frozen container that is extended shares its memory with the next version.

const (
	// worthSharing is the least length at which that beats a copy.
	worthSharing = 64
	// maxUnindexed is how many entries an extended Dict adds before it makes an index of its own.
	maxUnindexed = 64
	// maxSettledDepth leaves what is deeper, or holds itself, to the usual copy.
	maxSettledDepth = 16
)

// room says whether the capacity beyond a container's end is still free. Nil means no.
type room struct{ taken atomic.Bool }

func (r *room) take() bool { return r != nil && !r.taken.Swap(true) }

// Extensible reports whether l is large, frozen and plain data.
func (l *List) Extensible() bool { return l.Len() >= worthSharing && l.frozen && !l.raw }

// Extended returns l followed by more, frozen, in time that goes by the size of more.
// It fails unless l is Extensible and more is plain data.
func (l *List) Extended(more *List) (*List, bool) {
	if !l.Extensible() {
		return nil, false
	}
	tail, ok := settled(more, 0)
	if !ok {
		return nil, false
	}
	items := l.stored()
	if !l.room.take() {
		items = slices.Clip(items)
	}
	return &List{items: append(items, tail.(*List).Items()...), frozen: true, room: &room{}, index: &textIndex{}}, true
}

// Plus returns a new List of l followed by more. A large one has room to be Continued.
func (l *List) Plus(more *List) *List {
	sum, head, tail := emptySum(l, more)
	sum.items = slices.Concat(head, tail)
	sum.raw = slices.ContainsFunc(sum.items, IsRaw)
	if sum.Len() >= worthSharing {
		sum.room = &room{}
	}
	return sum
}

// Continued is Plus in time that goes by the size of more. It fails unless l
// is itself a large sum, which may still change and has not been added to.
func (l *List) Continued(more *List) (*List, bool) {
	if l.Frozen() || l.resolve != nil || !l.room.take() {
		return nil, false
	}
	sum, _, tail := emptySum(l, more)
	sum.items = append(l.items, tail...) //nolint:gocritic // The room beyond l is the sum's.
	sum.raw = l.raw || slices.ContainsFunc(tail, IsRaw)
	sum.room = &room{}
	l.shared = int32(len(l.items)) //nolint:gosec // No list is that long.
	sum.shared = l.shared
	l.items = slices.Clip(l.items) // What lies beyond is now the sum's.
	return sum, true
}

// Extensible is as for a List.
func (d *Dict) Extensible() bool { return d.Len() >= worthSharing && d.frozen && !d.raw }

// Extended returns d with the entries of more set, frozen. It fails as List.Extended does.
func (d *Dict) Extended(more *Dict) (*Dict, bool) {
	if !d.Extensible() {
		return nil, false
	}
	tail, ok := settled(more, 0)
	if !ok {
		return nil, false
	}
	c := &Dict{entries: d.entries, index: d.index, gaps: d.gaps, unindexed: d.unindexed, borrowed: true, frozen: true, room: &room{}}
	if !d.room.take() {
		c.entries = slices.Clip(c.entries)
	}
	shared := true
	for key, v := range tail.(*Dict).All() {
		i := d.find(key)
		if i < 0 {
			c.entries, c.unindexed = append(c.entries, entry{key, v}), c.unindexed+1
			continue
		}
		if shared {
			c.entries, shared = slices.Clone(c.entries), false
		}
		c.entries[i].val = v
	}
	if c.unindexed > maxUnindexed {
		c.stopBorrowing()
	}
	return c, true
}

// settled returns v frozen, or a frozen copy, if it holds nothing that a renderer would resolve, drop or refuse.
func settled(v Value, depth int) (_ Value, ok bool) {
	if IsFrozen(v) || depth > maxSettledDepth {
		return v, IsFrozen(v) && !IsRaw(v)
	}
	switch v := v.(type) {
	case nil, bool, int, float64, string, Date, *big.Int:
		return v, true
	case *List:
		c := v.Clone()
		ok = v.resolve == nil
		for i := 0; ok && i < len(c.items); i++ {
			c.items[i], ok = settled(c.items[i], depth+1)
		}
		c.reader, c.raw, c.frozen = reader{}, false, true
		return c, ok
	case *Dict:
		c := v.Clone()
		ok = v.resolve == nil
		for i := 0; ok && i < len(c.entries); i++ {
			c.entries[i].val, ok = settled(c.entries[i].val, depth+1)
		}
		c.reader, c.raw, c.frozen = reader{}, false, true
		return c, ok
	}
	return nil, false
}
