package value

import "slices"

// Freeze marks v and all that it holds as shared, so that hosts can read it at
// once with no copy. It returns v.
func Freeze[T any](v T) T {
	switch c := any(v).(type) {
	case *Dict:
		if c != nil && !c.frozen {
			c.ownEntries()
			c.frozen = true
			for _, item := range c.All() {
				Freeze(item)
			}
			c.reader = reader{}
		}
	case *List:
		if c != nil && !c.frozen {
			c.ownItems()
			c.frozen = true
			Freeze(Tuple(c.Items()))
			c.kept = nil
			if c.reader = (reader{}); len(c.items) >= worthSharing && !c.raw {
				c.index = &textIndex{}
			}
		}
	case Tuple:
		for _, item := range c {
			Freeze(item)
		}
	}
	return v
}

// mustBeThawed guards against our own mistakes: users can't reach a frozen value.
func mustBeThawed(frozen bool) {
	if frozen {
		panic("value: a frozen container was changed")
	}
}

// IsFrozen reports whether v is a frozen Dict or List.
func IsFrozen(v Value) bool {
	switch v := v.(type) {
	case *Dict:
		return v.Frozen()
	case *List:
		return v.Frozen()
	}
	return false
}

// Reaches reports whether v is, or holds, the changeable List or Dict target.
// It resolves nothing, and gives up once step returns false.
func Reaches(v, target Value, step func() bool) bool {
	if IsFrozen(v) {
		return false
	}
	reaches := func(item Value) bool { return Reaches(item, target, step) }
	switch c := v.(type) {
	case *Dict:
		c.ownEntries()
		return v == target || step() && slices.ContainsFunc(c.entries, func(e entry) bool { return reaches(e.val) })
	case *List:
		c.ownItems()
		return v == target || step() && slices.ContainsFunc(c.items, reaches)
	case Tuple:
		return step() && slices.ContainsFunc(c, reaches)
	}
	return false
}
