package pyre

import (
	"cmp"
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
	var found bool
	err := re.anywhere.run(len(s), func(engine *regexp2.Regexp) (err error) {
		found, err = engine.MatchString(s)
		return err
	})
	return found, re.failure(err)
}

func (re *Regexp) first(p *program, s string) (m *Match, err error) {
	t := newSubject(s, re.flags)
	defer t.release()
	err = p.first(t, 0, func(view regexp2.MatchView) {
		m = &Match{re: re, text: s, spans: make([]int, 0, 2*re.groups+2)}
		m.fill(t, view)
	})
	return m, re.failure(err)
}

// Each is re.finditer: it calls yield for each match until that returns false.
// The Match is reused from call to call.
func (re *Regexp) Each(s string, yield func(*Match) bool) error {
	t := newSubject(s, re.flags)
	defer t.release()
	// Many slow matches must not add up without bound.
	const searchesWorth = 10
	w := walk{match: Match{re: re, text: s}, subject: t, yield: yield, deadline: time.Now().Add(searchesWorth * timeLimit(len(s)))}
	return re.failure(cmp.Or(re.anywhere.run(len(s), w.proceed), w.err, w.late))
}

// walk is a pass over all matches, which can be taken up again where it stopped.
type walk struct {
	match     Match
	subject   *subject
	yield     func(*Match) bool
	deadline  time.Time
	next      int // Where the search goes on.
	done      bool
	late, err error
}

func (w *walk) proceed(engine *regexp2.Regexp) error {
	for !w.done && w.next <= len(w.subject.runes) {
		jumped := false
		err := engine.FindRunesMatches(w.subject.runes, w.next, func(view regexp2.MatchView) bool {
			index, length, _ := view.GroupRange(0)
			if w.emit(view); length == 0 && !w.done {
				// After an empty match the engine moves on, but Python first tries for a longer one.
				w.err = w.match.re.nonEmptyHere.first(w.subject, index, func(longer regexp2.MatchView) {
					jumped = true
					w.emit(longer)
				})
				w.done = w.done || w.err != nil
			}
			return !w.done && !jumped
		})
		if err != nil || !jumped {
			return err
		}
	}
	return nil
}

func (w *walk) emit(view regexp2.MatchView) {
	index, length, _ := view.GroupRange(0)
	w.next = index + max(length, 1)
	w.match.fill(w.subject, view)
	w.done = !w.yield(&w.match)
	if time.Until(w.deadline) < 0 {
		w.done, w.late = true, ErrRunaway
	}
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
