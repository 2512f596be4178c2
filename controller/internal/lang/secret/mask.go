package secret

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Stars stands in place of a secret.
const Stars = "********"

// Span is the bytes of a text from From up to To.
type Span struct{ From, To int }

// matches lists the longest secret at each place in text. They may overlap.
func (s *Set) matches(text string) (found []Span) {
	if s.Empty() || len(text) < shortest {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for at := range len(text) - shortest + 1 {
		if size := s.pieces.longest(text[at:]); size > 0 {
			found = append(found, Span{at, at + size})
		}
	}
	return found
}

// Within lists the secrets that text holds, each once.
func (s *Set) Within(text string) (held []string) {
	for _, span := range s.matches(text) {
		held = append(held, text[span.From:span.To])
	}
	slices.Sort(held)
	return slices.Compact(held)
}

// Find lists, in order, the parts of text to hide. Each takes in the letters and digits
// around its secret, since "la********" would tell a reader that the secret is "test".
func (s *Set) Find(text string) (spans []Span) {
	end := 0
	for _, span := range s.matches(text) {
		if span.To <= end {
			continue
		}
		for span.From > end && inWord(text, span.From) {
			span.From--
		}
		for span.To < len(text) && inWord(text, span.To) {
			span.To++
		}
		if len(spans) > 0 && span.From <= end {
			spans[len(spans)-1].To = span.To
		} else {
			spans = append(spans, span)
		}
		end = span.To
	}
	return spans
}

// inWord reports whether the place before text[at] lies between two letters or digits.
func inWord(text string, at int) bool {
	isWord := func(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|' ' && c|' ' <= 'z' }
	return isWord(text[at-1]) && isWord(text[at])
}

// Mask puts stars in place of the secrets in text.
func (s *Set) Mask(text string) string {
	spans := s.Find(text)
	if spans == nil {
		return text
	}
	var masked strings.Builder
	copied := 0
	for _, span := range spans {
		masked.WriteString(text[copied:span.From])
		masked.WriteString(Stars)
		copied = span.To
	}
	masked.WriteString(text[copied:])
	return masked.String()
}

// MaskValue masks the keys, text and numbers of plain data, without changing v.
func (s *Set) MaskValue(v value.Value) value.Value {
	if s.Empty() {
		return v
	}
	if items, ok := value.Sequence(v); ok {
		return s.maskItems(items)
	}
	if dict, ok := v.(*value.Dict); ok {
		return s.maskDict(dict)
	}
	if text, ok := textOf(v); ok {
		if masked := s.Mask(text); masked != text {
			return masked
		}
	}
	return v
}

func (s *Set) maskDict(dict *value.Dict) *value.Dict {
	masked := value.NewDict(dict.Len())
	for key, item := range dict.All() {
		key = s.MaskValue(key)
		if _, taken := masked.Lookup(key); taken {
			key = fmt.Sprintf("%s (%d)", value.Str(key), masked.Len()+1)
		}
		masked.Set(key, s.MaskValue(item))
	}
	return masked
}

// maskItems also finds a secret that is split over items, as one with spaces is in the words of a command.
func (s *Set) maskItems(items []value.Value) *value.List {
	masked := make([]value.Value, len(items))
	texts := make([]string, len(items))
	for i, item := range items {
		masked[i] = s.MaskValue(item)
		texts[i], _ = item.(string)
	}
	for _, separator := range []string{" ", ""} {
		matches := s.matches(strings.Join(texts, separator))
		if matches == nil {
			continue
		}
		starts := make([]int, len(texts)+1)
		for i, text := range texts {
			starts[i+1] = starts[i] + len(text) + len(separator)
		}
		for _, match := range matches {
			after, _ := slices.BinarySearch(starts, match.From+1)
			if match.To <= starts[after] {
				continue // It lies within one item.
			}
			for i := after - 1; starts[i] < match.To; i++ {
				if texts[i] != "" {
					masked[i] = Stars
				}
			}
		}
	}
	return value.NewList(masked...)
}

// textOf gives a scalar that could be a secret as it would be shown.
func textOf(v value.Value) (string, bool) {
	v = value.Decoded(v)
	switch v.(type) {
	case string, value.Markup, int, *big.Int, float64, value.Date, *value.Template:
		return value.Str(v), true
	}
	return "", false
}
