package value

import "slices"

// worthPuttingOff is how many values a lazy copy reads before it copies the rest.
const worthPuttingOff = 8

// earlyReads is what a lazy copy has read while its items are still those of the frozen original.
// A loop that reads one item of a large variable then doesn't copy the whole each time.
type earlyReads struct {
	at     []int
	values []Value
}

// earlyOn gives item i, which is raw in the original, unless it is time to copy.
func (r *reader) earlyOn(i int, raw Value) (Value, bool) {
	early := r.early
	if known := slices.Index(early.at, i); known >= 0 {
		return early.values[known], true
	}
	if len(early.at) >= worthPuttingOff {
		return nil, false
	}
	v := r.read(raw)
	early.at, early.values = append(early.at, i), append(early.values, v)
	return v, true
}

// Lazy returns a copy whose raw items go through resolve when they are first
// read. It belongs to one goroutine.
func (l *List) Lazy(resolve func(Value) Value) *List {
	if l.Len() >= worthSharing && l.frozen {
		return &List{items: l.stored(), places: slices.Clip(l.places), Pos: l.Pos, reader: reader{resolve: resolve, early: &earlyReads{}}}
	}
	c := l.Clone()
	c.resolve, c.raw = resolve, false
	return c
}

// Lazy is as for a List.
func (d *Dict) Lazy(resolve func(Value) Value) *Dict {
	if d.Len() >= worthSharing && d.frozen {
		c := *d
		c.reader = reader{resolve: resolve, early: &earlyReads{}}
		c.borrowed, c.raw, c.frozen, c.room = true, false, false, nil
		return &c
	}
	c := d.Clone()
	c.resolve, c.raw = resolve, false
	return c
}

// ownItems must come before any change to a List.
func (l *List) ownItems() {
	if l.early != nil {
		*l = *l.Clone()
	}
}

// ownEntries must come before any change to a Dict.
func (d *Dict) ownEntries() {
	if d.early != nil {
		*d = *d.Clone()
	}
}
