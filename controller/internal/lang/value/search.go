package value

import "sync/atomic"

// textIndex is the strings of a frozen List, which many hosts may search at once.
type textIndex struct {
	searches atomic.Int32
	texts    atomic.Pointer[map[string]bool]
}

// searchesPerIndex is about how many scans cost as much as making the index.
const searchesPerIndex = 16

// HasText answers `text in l` from an index, once a large frozen List has been
// searched often, as a group is by each of its hosts. If not known, scan the List.
func (l *List) HasText(text string) (has, known bool) {
	if l == nil || l.index == nil {
		return false, false
	}
	if texts := l.index.texts.Load(); texts != nil {
		return (*texts)[text], true
	}
	if l.index.searches.Add(1) == searchesPerIndex {
		texts := make(map[string]bool, l.Len())
		for _, item := range l.stored() {
			if text, ok := item.(string); ok {
				texts[text] = true
			}
		}
		l.index.texts.Store(&texts)
	}
	return false, false
}
