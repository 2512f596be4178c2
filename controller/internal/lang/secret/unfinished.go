package secret

import "strings"

// MaskUnfinished is Mask for text that more may follow, and so also hides a secret of which only the start is there.
func (s *Set) MaskUnfinished(text string) string {
	if s.Empty() {
		return text
	}
	cut := s.unfinishedAt(text)
	if cut == len(text) {
		return s.Mask(text)
	}
	for _, span := range s.Find(text) {
		if span.From < cut && span.To > cut {
			cut = span.From
		}
	}
	return s.Mask(text[:cut]) + Stars
}

// unfinishedAt finds the longest end of text that a secret starts with.
func (s *Set) unfinishedAt(text string) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for at := max(0, len(text)-Longest); at < len(text); at++ {
		if s.pieces.goesOn(text[at:]) {
			return at
		}
	}
	return len(text)
}

// goesOn reports whether one of the strings starts with text.
func (t *trie) goesOn(text string) bool {
	for at := &t.root; ; text = text[len(at.label):] {
		i := strings.IndexByte(at.firsts, text[0])
		if i < 0 {
			return false
		}
		at = at.children[i]
		if strings.HasPrefix(at.label, text) {
			return true
		}
		if !strings.HasPrefix(text, at.label) {
			return false
		}
	}
}
