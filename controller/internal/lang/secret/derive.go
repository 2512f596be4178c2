package secret

import (
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Holds reports whether there is a secret anywhere in v.
func (s *Set) Holds(v value.Value) bool { return !s.Empty() && len(s.within(v)) > 0 }

// within counts each secret that is in v.
func (s *Set) within(v value.Value) (found map[string]int) {
	leaves(v, 0, func(text string, _ bool) {
		for _, match := range s.matches(text) {
			if found == nil {
				found = map[string]int{}
			}
			found[text[match.From:match.To]]++
		}
	})
	return found
}

// Derive makes secret what an operation has made from inputs that hold a secret.
// A result in which each of those secrets still stands whole needs nothing more,
// so one password in a rendered configuration does not hide all the rest of it.
func (s *Set) Derive(result value.Value, inputs ...value.Value) {
	if _, isBool := result.(bool); isBool || result == nil || s.Empty() {
		return
	}
	given := value.Tuple(inputs)
	lost := s.within(given)
	if len(lost) == 0 {
		return
	}
	if _, ok := Spelled(result); ok {
		defer s.Add(value.Repr(result)) // As a loop's label or a template shows the list.
	}
	whole, isText := value.Unmarked(result).(string)
	first := s.within(inputs[0])
	for kept, count := range s.within(result) {
		// Of two copies in one text, to_yaml may fold one and leave the other.
		if !isText || count >= first[kept] {
			delete(lost, kept)
		}
	}
	if len(lost) == 0 {
		return
	}
	if isText && s.inPublicPart(whole, inputs[0]) {
		return
	}
	passedOn := map[string]bool{}
	leaves(given, 0, func(text string, _ bool) { passedOn[text] = true })
	leaves(result, 0, func(text string, isKey bool) {
		if !passedOn[text] && (!isKey || isOddKey(text)) {
			s.Add(text)
		}
	})
}

// inPublicPart reports whether part was cut from the rest of a text that has a secret elsewhere.
func (s *Set) inPublicPart(part string, input value.Value) bool {
	text, isText := value.Unmarked(input).(string)
	return isText && strings.Contains(s.Mask(text), part)
}
