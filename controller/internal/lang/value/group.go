package value

// groupMark lies just past the end of a Tuple that Group made, where no reader of tuples sees it.
type groupMark struct{}

// Group makes what groupby yields: a pair whose items also have the names grouper and list.
func Group(grouper, list Value) Tuple { return Tuple{grouper, list, groupMark{}}[:2] }

// IsGroup reports whether Group made t.
func (t Tuple) IsGroup() bool { return len(t) == 2 && cap(t) == 3 && t[:3][2] == groupMark{} }
