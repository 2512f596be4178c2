package value

// Freeze marks v and all that it holds as shared, so that hosts can read it at
// once with no copy. It returns v.
func Freeze[T any](v T) T {
	switch c := any(v).(type) {
	case *Dict:
		if c != nil && !c.frozen {
			c.frozen = true
			for _, item := range c.All() {
				Freeze(item)
			}
		}
	case *List:
		if c != nil && !c.frozen {
			c.frozen = true
			Freeze(Tuple(c.Items()))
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
