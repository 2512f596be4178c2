package pyre

import (
	"maps"
	"slices"
)

// GroupNames lists the named groups in the order of their numbers.
func (re *Regexp) GroupNames() []string {
	return slices.SortedFunc(maps.Keys(re.names), func(a, b string) int { return re.names[a] - re.names[b] })
}
