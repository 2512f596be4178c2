package value

import (
	"iter"
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/drover-project/drover/internal/diag"
)

// Dict is an ordered mapping. A nil *Dict reads as empty.
type Dict struct {
	entries []entry
	index   map[Value]int // Built once a scan would be slower.
	places  []place       // Beside entries; only what a loader made has them.
	gaps    []int         // The places in index whose entries were deleted, in order.
	room    *room
	// notices has what to tell a template that reads a deprecated key. Copies share it.
	notices map[Value]*Dict
	reader
	// unindexed counts the last entries, which a borrowed index lacks. It shares a word with the flags.
	unindexed int32
	raw       bool
	borrowed  bool // The index, gaps and places are still those of a frozen Dict.
	frozen    bool
	// Unsafe marks a Dict from a file that holds !unsafe text, at any depth.
	Unsafe bool
	// Pos is where the mapping starts, if it came from a file.
	Pos diag.Pos
}

type entry struct{ key, val Value }

type place struct{ key, val diag.Pos }

const scanLimit = 12

// NewDict makes an empty Dict with room for size entries.
func NewDict(size int) *Dict { return &Dict{entries: make([]entry, 0, size)} }

// DictOf makes a Dict from keys and values in turn.
func DictOf(pairs ...Value) *Dict {
	d := NewDict(len(pairs) / 2)
	for i := 0; i+1 < len(pairs); i += 2 {
		d.Set(pairs[i], pairs[i+1])
	}
	return d
}

// Hashable reports whether v may be a key.
func Hashable(v Value) bool {
	switch v := v.(type) {
	case *List, Mapping, *Undefined:
		return false
	case Tuple:
		return !slices.ContainsFunc(v, func(item Value) bool { return !Hashable(item) })
	}
	return true
}

type compoundKey string

// HashKey maps hashable values that Python holds equal, such as 1, 1.0 and
// true, to one comparable Go value.
func HashKey(key Value) Value {
	switch k := key.(type) {
	case Markup:
		return string(k)
	case bool:
		if k {
			return 1
		}
		return 0
	case float64:
		if k == math.Trunc(k) && math.Abs(k) < 1<<62 {
			return int(k)
		}
	case *big.Int, Date:
		return compoundKey(Repr(k))
	case Tuple:
		parts := make(Tuple, len(k))
		for i, item := range k {
			parts[i] = HashKey(item)
		}
		return compoundKey(Repr(parts))
	}
	return key
}

func (d *Dict) findText(key string) int {
	if d == nil {
		return -1
	}
	if d.index != nil { // Even a nil map would look at the key.
		if place := d.index[key]; place > 0 {
			return d.position(place)
		}
	}
	for i := d.indexed(); i < len(d.entries); i++ {
		switch k := d.entries[i].key.(type) {
		case string:
			if k == key {
				return i
			}
		case Markup:
			if string(k) == key {
				return i
			}
		}
	}
	return -1
}

func (d *Dict) find(key Value) int {
	if text, ok := key.(string); ok || d == nil {
		return d.findText(text)
	}
	key = HashKey(key)
	if place := d.index[key]; place > 0 {
		return d.position(place)
	}
	for i := d.indexed(); i < len(d.entries); i++ {
		if HashKey(d.entries[i].key) == key {
			return i
		}
	}
	return -1
}

// position turns a place in the index, which counts from 1 and counts gaps, into one in entries.
func (d *Dict) position(place int) int {
	before, _ := slices.BinarySearch(d.gaps, place)
	return place - 1 - before
}

// indexed is how many of the first entries the index covers.
func (d *Dict) indexed() int {
	if d.index == nil {
		return 0
	}
	return len(d.entries) - int(d.unindexed)
}

func (d *Dict) at(i int) (Value, bool) {
	if i < 0 {
		return nil, false
	}
	if d.early != nil {
		if v, ok := d.earlyOn(i, d.entries[i].val); ok {
			return v, true
		}
		d.ownEntries()
	}
	if d.isLazy() {
		d.entries[i].val = d.read(d.entries[i].val)
	}
	return d.entries[i].val, true
}

// Len is the number of entries.
func (d *Dict) Len() int {
	if d == nil {
		return 0
	}
	return len(d.entries)
}

// Get returns the value under a string key.
func (d *Dict) Get(key string) (Value, bool) { return d.at(d.findText(key)) }

// Lookup returns the value under any key.
func (d *Dict) Lookup(key Value) (Value, bool) {
	i := d.find(key)
	if i < 0 && OnMissingKey != nil {
		OnMissingKey(d, key)
	}
	return d.at(i)
}

// OnMissingKey, if set, hears of each Lookup that finds nothing. A server's job sets it before it renders anything.
var OnMissingKey func(d *Dict, key Value)

// Has reports whether a string key is there.
func (d *Dict) Has(key string) bool { return d.findText(key) >= 0 }

// Value returns the value under a string key, or nil.
func (d *Dict) Value(key string) Value {
	v, _ := d.Get(key)
	return v
}

// Dict returns the Dict under a string key, or nil.
func (d *Dict) Dict(key string) *Dict {
	inner, _ := d.Value(key).(*Dict)
	return inner
}

// Keys returns the keys in order, in a new slice.
func (d *Dict) Keys() []Value {
	keys := make([]Value, d.Len())
	for i := range keys {
		keys[i] = d.entries[i].key
	}
	return keys
}

// LastKey is that of the last entry, which must exist.
func (d *Dict) LastKey() Value { return d.entries[len(d.entries)-1].key }

// All walks the entries in order.
func (d *Dict) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for i := range d.Len() {
			if i >= d.Len() { // The caller has deleted entries.
				return
			}
			if v, _ := d.at(i); !yield(d.entries[i].key, v) {
				return
			}
		}
	}
}

// Set adds or replaces an entry. The key must be Hashable.
func (d *Dict) Set(key, v Value) { d.set(key, v) }

func (d *Dict) set(key, v Value) int {
	mustBeThawed(d.frozen)
	d.ownEntries()
	d.raw = d.raw || d.resolve == nil && IsRaw(v)
	if i := d.find(key); i >= 0 {
		d.entries[i].val = v
		return i
	}
	d.stopBorrowing()
	d.entries = append(d.entries, entry{key, v})
	if d.index != nil {
		d.reindex(len(d.entries) - 1)
	} else if len(d.entries) > scanLimit {
		d.index = make(map[Value]int, cap(d.entries))
		d.reindex(0)
	}
	return len(d.entries) - 1
}

// reindex adds the last entries, which must come after every gap.
func (d *Dict) reindex(from int) {
	for i := from; i < len(d.entries); i++ {
		d.index[HashKey(d.entries[i].key)] = i + 1 + len(d.gaps)
	}
}

// SetAt is Set for an entry that was read from a file.
func (d *Dict) SetAt(key, v Value, keyPos, valuePos diag.Pos) {
	i := d.set(key, v)
	d.stopBorrowing()
	if missing := i + 1 - len(d.places); missing > 0 {
		d.places = append(d.places, make([]place, missing)...)
	}
	d.places[i] = place{keyPos, valuePos}
}

// Where returns the places of a key and of its value, or else the Dict's own.
func (d *Dict) Where(key Value) (keyPos, valuePos diag.Pos) {
	if d == nil {
		return diag.Pos{}, diag.Pos{}
	}
	if i := d.find(key); i >= 0 && i < len(d.places) && d.places[i].key.File != "" {
		return d.places[i].key, d.places[i].val
	}
	return d.Pos, d.Pos
}

// Update sets each entry of other, with its place.
func (d *Dict) Update(other *Dict) {
	i := 0
	for key, v := range other.All() {
		if i < len(other.places) {
			d.SetAt(key, v, other.places[i].key, other.places[i].val)
		} else {
			d.Set(key, v)
		}
		i++
	}
}

// Delete removes an entry and returns its value.
func (d *Dict) Delete(key Value) (Value, bool) {
	i := d.find(key)
	v, ok := d.at(i)
	if !ok {
		return nil, false
	}
	mustBeThawed(d.frozen)
	d.ownEntries()
	d.stopBorrowing()
	if i == 0 {
		d.entries = d.entries[1:]
	} else {
		d.entries = slices.Delete(d.entries, i, i+1)
	}
	if i < len(d.places) {
		d.places = slices.Delete(d.places, i, i+1)
	}
	if d.index != nil {
		d.leaveGap(HashKey(key))
	}
	return v, true
}

// leaveGap takes a key out of the index, and renumbers the rest only once gaps outnumber them.
func (d *Dict) leaveGap(key Value) {
	at, _ := slices.BinarySearch(d.gaps, d.index[key])
	d.gaps = slices.Insert(d.gaps, at, d.index[key])
	if delete(d.index, key); len(d.gaps) > len(d.entries) {
		d.gaps = nil
		d.reindex(0)
	}
}

// Clone makes a shallow copy that may be changed.
func (d *Dict) Clone() *Dict {
	if d == nil {
		return &Dict{}
	}
	c := *d
	c.entries, c.borrowed = slices.Clone(d.entries), true
	if !d.frozen && !d.borrowed {
		c.stopBorrowing()
	}
	for i := 0; d.early != nil && i < len(d.early.at); i++ {
		c.entries[d.early.at[i]].val = d.early.values[i]
	}
	c.frozen, c.room, c.early = false, nil, nil
	return &c
}

// ReadAll reads every value of a thawed Dict, so that a copy will share them.
func (d *Dict) ReadAll() {
	for i := 0; i < d.Len() && d.thaw != notThawed; i++ {
		d.at(i)
	}
}

func (d *Dict) stopBorrowing() {
	if d.borrowed {
		d.places, d.index, d.gaps, d.borrowed = slices.Clone(d.places), maps.Clone(d.index), slices.Clone(d.gaps), false
		d.reindex(len(d.entries) - int(d.unindexed))
		d.unindexed = 0
	}
}

// Mapped returns a plain copy, places included, with each value put through f.
// An entry that becomes Omit is left out.
func (d *Dict) Mapped(f func(Value) (Value, error)) (*Dict, error) {
	c := d.Clone()
	c.reader, c.raw = reader{}, false
	var omitted []Value
	for i := range c.entries {
		c.entries[i].key = Unmarked(c.entries[i].key)
		v, _ := d.at(i)
		v, err := f(v)
		if err != nil {
			return nil, err
		}
		if _, omit := v.(Omit); omit {
			omitted = append(omitted, c.entries[i].key)
		}
		c.entries[i].val, c.raw = v, c.raw || IsRaw(v)
	}
	for _, key := range omitted {
		c.Delete(key)
	}
	return c, nil
}

// Frozen reports whether the Dict is shared, and so must not change.
func (d *Dict) Frozen() bool { return d == nil || d.frozen }
