package filters

import (
	"cmp"
	"math/bits"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// pySet is a set that is laid out as CPython's is: an open hash
// table, read from its first slot to its last. So `[443, 80] | union([22])`
// gives the order that it has always given in the user's files.
type pySet struct {
	slots      []pySlot
	used, fill int // The slots that hold an item, and those that ever did.
}

type pySlot struct {
	item          *pyItem
	live, removed bool
}

type pyItem struct {
	keyed
	hash int
}

const pySetMinSize = 8

func emptyPySet() pySet { return pySet{slots: make([]pySlot, pySetMinSize)} }

// newPySet fails unless all members are hashable.
func newPySet(from set) (pySet, bool) {
	s := emptyPySet()
	items := make([]pyItem, len(from.members))
	for i, member := range from.members {
		if !value.Hashable(member.item) {
			return s, false
		}
		items[i].keyed = member
		items[i].hash, _ = pyHash(member.item)
		s.add(&items[i])
	}
	return s, true
}

// find returns the slot that holds n, or else the one where it would go.
func (s pySet) find(n *pyItem) *pySlot {
	const neighbours = 9
	mask := uint(len(s.slots) - 1)
	var reusable *pySlot
	for i, perturb := uint(n.hash)&mask, uint(n.hash); ; i = (i*5 + 1 + perturb) & mask {
		last := i
		if i+neighbours <= mask {
			last += neighbours
		}
		for j := i; j <= last; j++ {
			switch slot := &s.slots[j]; {
			case slot.removed:
				reusable = slot
			case !slot.live:
				return cmp.Or(reusable, slot)
			case slot.item.hash == n.hash && slot.item.key == n.key:
				return slot
			}
		}
		perturb >>= 5
	}
}

func (s pySet) crowded(extra int) bool { return (s.fill+extra)*5 >= (len(s.slots)-1)*3 }

func (s *pySet) place(n *pyItem) {
	if slot := s.find(n); !slot.live {
		if s.used++; !slot.removed {
			s.fill++
		}
		*slot = pySlot{item: n, live: true}
	}
}

func (s *pySet) add(n *pyItem) {
	if s.place(n); s.crowded(0) {
		s.tidy()
	}
}

func (s *pySet) remove(n *pyItem) bool {
	slot := s.find(n)
	found := slot.live
	if found {
		*slot = pySlot{removed: true}
		s.used--
	}
	return found
}

func (s *pySet) tidy() {
	const large = 50000
	if s.used > large {
		s.resize(2 * s.used)
	} else {
		s.resize(4 * s.used)
	}
}

func (s *pySet) resize(above int) {
	items := s.items()
	*s = pySet{slots: make([]pySlot, max(pySetMinSize, 1<<bits.Len(uint(above))))}
	for _, n := range items {
		s.place(n)
	}
}

func (s pySet) items() []*pyItem {
	items := make([]*pyItem, 0, s.used)
	for _, slot := range s.slots {
		if slot.live {
			items = append(items, slot.item)
		}
	}
	return items
}

func (s *pySet) merge(other pySet) {
	if other.used > 0 && s.crowded(other.used) {
		s.resize(2 * (s.used + other.used))
	}
	if s.fill == 0 && len(s.slots) == len(other.slots) {
		copy(s.slots, other.slots)
		s.used, s.fill = other.used, other.fill
		return
	}
	for _, n := range other.items() {
		s.place(n)
	}
}

func (s pySet) clone() pySet {
	c := emptyPySet()
	c.merge(s)
	return c
}

func (s pySet) union(other pySet) pySet {
	result := s.clone()
	result.merge(other)
	return result
}

// where returns the items that are in other, or those that are not.
func (s pySet) where(other pySet, in bool) pySet {
	result := emptyPySet()
	for _, n := range s.items() {
		if other.find(n).live == in {
			result.add(n)
		}
	}
	return result
}

func (s pySet) intersection(other pySet) pySet {
	if other.used > s.used {
		return s.where(other, true)
	}
	return other.where(s, true)
}

func (s pySet) difference(other pySet) pySet {
	if s.used/4 <= other.used {
		return s.where(other, false)
	}
	result := s.clone()
	for _, n := range other.items() {
		result.remove(n)
	}
	if result.fill-result.used > (len(result.slots)-1)/4 {
		result.tidy()
	}
	return result
}

func (s pySet) symmetricDifference(other pySet) pySet {
	result := other.clone()
	for _, n := range s.items() {
		if !result.remove(n) {
			result.add(n)
		}
	}
	return result
}
