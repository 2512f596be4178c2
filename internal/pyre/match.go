package pyre

import (
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// Match is one match. Group 0 is all of it.
type Match struct {
	re    *Regexp
	text  string
	spans []int
}

// Span returns the byte offsets of a group, or -1, -1 if it took no part.
func (m *Match) Span(group int) (start, end int) { return m.spans[2*group], m.spans[2*group+1] }

// Group returns the text of a group, and whether it took part.
func (m *Match) Group(group int) (string, bool) {
	start, end := m.Span(group)
	if start < 0 {
		return "", false
	}
	return m.text[start:end], true
}

// Text returns all that matched.
func (m *Match) Text() string { return m.text[m.spans[0]:m.spans[1]] }

func (m *Match) fill(t *subject, view regexp2.MatchView) {
	m.spans = m.spans[:0]
	for group := range m.re.groups + 1 {
		if index, length, ok := view.GroupRange(group); ok {
			m.spans = append(m.spans, t.byteOffset(index), t.byteOffset(index+length))
		} else {
			m.spans = append(m.spans, -1, -1)
		}
	}
}

// Search returns the first match anywhere in s, or nil.
func (re *Regexp) Search(s string) (*Match, error) { return re.first(re.anywhere, s) }

// Match returns the match at the start of s, or nil.
func (re *Regexp) Match(s string) (*Match, error) { return re.first(re.atStart, s) }

// FullMatch returns the match that covers s, or nil.
func (re *Regexp) FullMatch(s string) (*Match, error) { return re.first(re.whole, s) }

// Contains reports whether Search would find a match, and is quicker.
func (re *Regexp) Contains(s string) (bool, error) {
	if re.flags&Bytes != 0 || !utf8.ValidString(s) {
		m, err := re.Search(s)
		return m != nil, err
	}
	program, err := re.anywhere()
	if err != nil {
		return false, err
	}
	found, err := program.MatchString(s)
	if err != nil {
		return false, re.runaway()
	}
	return found, nil
}

func (re *Regexp) first(build func() (*regexp2.Regexp, error), s string) (*Match, error) {
	program, err := build()
	if err != nil {
		return nil, err
	}
	t := newSubject(s, re.flags)
	defer t.release()
	var m *Match
	err = program.FindRunesMatches(t.runes, 0, func(view regexp2.MatchView) bool {
		m = &Match{re: re, text: s, spans: make([]int, 0, 2*re.groups+2)}
		m.fill(t, view)
		return false
	})
	if err != nil {
		return nil, re.runaway()
	}
	return m, nil
}

// Each is re.finditer: it calls yield for each match until that returns false.
// The Match is reused from call to call.
func (re *Regexp) Each(s string, yield func(*Match) bool) error {
	program, err := re.anywhere()
	if err != nil {
		return err
	}
	t := newSubject(s, re.flags)
	defer t.release()
	m := &Match{re: re, text: s}
	// Many slow matches must not add up without bound.
	deadline := time.Now().Add(TimeLimit + time.Duration(len(s))*10*time.Microsecond)
	late := false
	emit := func(view regexp2.MatchView) bool {
		m.fill(t, view)
		late = time.Until(deadline) < 0
		return !late && yield(m)
	}
	for from := 0; from >= 0; {
		start := from
		from = -1
		var retryErr error
		err = program.FindRunesMatches(t.runes, start, func(view regexp2.MatchView) bool {
			index, length, _ := view.GroupRange(0)
			if more := emit(view); !more || length > 0 {
				return more
			}
			// After an empty match the engine moves on, but Python first tries for a longer one.
			var found bool
			found, from, retryErr = re.retry(t, index, emit)
			return !found && retryErr == nil
		})
		if err != nil || retryErr != nil || late {
			return re.runaway()
		}
	}
	return nil
}

// retry emits the non-empty match at index, if any. next is where to search on, or -1.
func (re *Regexp) retry(t *subject, index int, emit func(regexp2.MatchView) bool) (found bool, next int, err error) {
	program, err := re.nonEmptyHere()
	if err != nil {
		return false, -1, err
	}
	next = -1
	err = program.FindRunesMatches(t.runes, index, func(view regexp2.MatchView) bool {
		found = true
		if _, length, _ := view.GroupRange(0); emit(view) {
			next = index + length
		}
		return false
	})
	return found, next, err
}

// FindAll is re.findall. Each row holds the groups of a match, or the whole
// match if the pattern has no group.
func (re *Regexp) FindAll(s string) ([][]string, error) {
	var rows [][]string
	err := re.Each(s, func(m *Match) bool {
		if re.groups == 0 {
			rows = append(rows, []string{m.Text()})
			return true
		}
		row := make([]string, re.groups)
		for i := range row {
			row[i], _ = m.Group(i + 1)
		}
		rows = append(rows, row)
		return true
	})
	return rows, err
}

// Split is re.split; a maxSplit of 0 sets no limit. A group that took no part gives "".
func (re *Regexp) Split(s string, maxSplit int) ([]string, error) {
	var parts []string
	last, splits := 0, 0
	err := re.Each(s, func(m *Match) bool {
		start, end := m.Span(0)
		parts = append(parts, s[last:start])
		for i := range re.groups {
			group, _ := m.Group(i + 1)
			parts = append(parts, group)
		}
		last = end
		splits++
		return splits != maxSplit
	})
	return append(parts, s[last:]), err
}
