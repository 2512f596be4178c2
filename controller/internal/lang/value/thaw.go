package value

import "slices"

// A template changes thawed lists and dicts as Ansible changes its lazy ones. A thawed container is
// passed around as itself. A plain one is copied, one level deep, whenever it enters or leaves a
// call, and when it is first read from a thawed one. That also keeps frozen values from changing.

// origin says how a container was thawed. What it holds is thawed in the same way.
type origin uint8

const (
	notThawed origin = iota
	given            // As a variable or an argument.
	returned         // As the result of a call.
)

// Adopt returns v if it is thawed, or else a thawed copy of its top level, which belongs to one goroutine.
func Adopt(v Value) Value { return given.adopt(v) }

// AdoptResult is Adopt for what a call gave.
func AdoptResult(v Value) Value { return returned.adopt(v) }

// AdoptNew is Adopt for a value that nothing else holds, and so needs no copy.
func AdoptNew(v Value) { given.claim(v) }

// AdoptNewResult is AdoptResult for such a value.
func AdoptNewResult(v Value) { returned.claim(v) }

func (o origin) claim(v Value) {
	if !isChangeable(v) {
		return
	}
	switch v := v.(type) {
	case *Dict:
		v.thaw = o
	case *List:
		v.thaw = o
	}
}

// Thaw returns a copy of v that may be changed at any depth, even if v holds what another template has thawed.
func Thaw(v Value) Value { return Adopt(plainCopy(v)) }

func (o origin) adopt(v Value) Value {
	if !isPlain(v) {
		return v
	}
	switch v := v.(type) {
	case *Dict:
		c := v.Clone()
		c.thaw = o
		return c
	case *List:
		c := v.Clone()
		c.thaw = o
		return c
	case Tuple:
		if v.IsGroup() {
			return Group(o.adopt(v[0]), o.adopt(v[1]))
		}
		c := make(Tuple, len(v))
		for i, item := range v {
			c[i] = o.adopt(item)
		}
		return c
	}
	return v
}

// isPlain reports whether Adopt would copy v.
func isPlain(v Value) bool {
	switch v := v.(type) {
	case *Dict:
		return v == nil || v.thaw == notThawed
	case *List:
		return v == nil || v.thaw == notThawed
	case Tuple:
		return slices.ContainsFunc(v, isPlain)
	}
	return false
}

// plainCopy copies all of v that is not frozen.
func plainCopy(v Value) Value {
	if IsFrozen(v) {
		return v
	}
	switch v := v.(type) {
	case *Dict:
		c := v.Clone()
		c.thaw = notThawed
		for i := range c.entries {
			c.entries[i].val = plainCopy(c.entries[i].val)
		}
		return c
	case *List:
		c := v.Clone()
		c.thaw = notThawed
		c.kept = nil
		for i := range c.items {
			c.items[i] = plainCopy(c.items[i])
		}
		return c
	}
	return v
}

// reader is the work that a container has put off until an item is read.
type reader struct {
	resolve func(Value) Value
	thaw    origin
	early   *earlyReads // Set while the items are another's.
}

// changes reports whether reading v gives another value, which the List then holds.
func (l *List) changes(v Value) bool {
	return l.resolve != nil && IsRaw(v) || l.thaw != notThawed && isPlain(v) && !l.keeps(v)
}

func (l *List) keeps(v Value) bool { return l.kept != nil && isChangeable(v) && l.kept[v] }

func isChangeable(v Value) bool {
	switch v.(type) {
	case *List, *Dict:
		return !IsFrozen(v)
	}
	return false
}

func (l *List) keep(items []Value) {
	for _, item := range items {
		if !isChangeable(item) || !isPlain(item) {
			continue
		}
		if l.kept == nil {
			l.kept = map[Value]bool{}
		}
		l.kept[item] = true
	}
}

func (r *reader) isLazy() bool { return r.resolve != nil || r.thaw != notThawed }

func (r *reader) read(v Value) Value {
	resolved := r.resolve != nil && IsRaw(v)
	if resolved {
		v = r.resolve(v)
	}
	switch {
	case r.thaw == notThawed:
		return v
	case resolved:
		return Thaw(v)
	}
	return r.thaw.adopt(v)
}

// Unread is Items for a List that will be Like this one. Each of the two makes
// its own copy of what a thawed List has not read yet.
func (l *List) Unread() []Value {
	if l == nil || l.thaw == notThawed {
		return l.Items()
	}
	if l.resolve == nil {
		return slices.Clip(l.items)
	}
	items := l.Clone().items
	for i, item := range items {
		if IsRaw(item) {
			items[i] = plainCopy(l.resolve(item))
		}
	}
	return items
}

// Like makes a List that owns items, and is thawed if l is.
func (l *List) Like(items []Value) *List {
	c := NewList(items...)
	if l != nil {
		c.thaw = l.thaw
		c.kept = l.kept
	}
	return c
}

// emptySum makes the List for l + more, and gives the two parts that go in it.
// Lists of two origins are read now, and give a plain one.
func emptySum(l, more *List) (sum *List, head, tail []Value) {
	switch {
	case isPlain(l) && isPlain(more), !isPlain(l) && !isPlain(more) && l.thaw != more.thaw:
		return NewList(), l.Items(), more.Items()
	case isPlain(l):
		sum = more.Like(nil)
		sum.keep(l.Items())
	case isPlain(more):
		sum = l.Like(nil)
		sum.keep(more.Items())
	default:
		sum = l.Like(nil)
		sum.keep(slices.DeleteFunc(slices.Clone(more.items), func(v Value) bool { return !more.keeps(v) }))
	}
	return sum, l.Unread(), more.Unread()
}
