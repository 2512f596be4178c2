// Package textedit holds the edits that lineinfile, blockinfile, replace and ini_file make, as functions of text.
package textedit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/py/pyre"
)

// The places that insertafter and insertbefore can name instead of a pattern.
const (
	start = "BOF"
	end   = "EOF"
)

// Line is one line to have, or not to have, in a text. A nil pointer is a parameter that was not given.
type Line struct {
	Text                      *string
	Regexp, Search            *string
	InsertAfter, InsertBefore string
	Backrefs, FirstMatch      bool
}

type matcher func(line string) (bool, error)

func compile(parameter, pattern string, flags pyre.Flags) (*pyre.Regexp, error) {
	re, err := pyre.Compile(pattern, flags)
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid regular expression: %w", parameter, err)
	}
	return re, nil
}

func lines(text string) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+4), strings.Lines(text))
}

// find returns the index of the last, or first, line that matches, or -1.
func find(all []string, first bool, matches matcher) (int, error) {
	order := slices.Backward(all)
	if first {
		order = slices.All(all)
	}
	for i, line := range order {
		if found, err := matches(line); found || err != nil {
			return i, err
		}
	}
	return -1, nil
}

func ended(line string) string {
	if strings.HasSuffix(line, "\n") {
		return line
	}
	return line + "\n"
}

func (l Line) isText(line string) (bool, error) {
	return strings.TrimRight(line, "\r\n") == *l.Text, nil
}

// subject matches the lines that the edit is about.
func (l Line) subject() (matcher, *pyre.Regexp, error) {
	switch {
	case l.Regexp != nil:
		re, err := compile("regexp", *l.Regexp, 0)
		return re.Contains, re, err
	case l.Search != nil:
		return func(line string) (bool, error) { return strings.Contains(line, *l.Search), nil }, nil, nil
	}
	return l.isText, nil, nil
}

// Remove returns text without the lines that match, and their number.
func (l Line) Remove(text string) (string, int, error) {
	matches, _, err := l.subject()
	if err != nil {
		return "", 0, err
	}
	var kept strings.Builder
	kept.Grow(len(text))
	removed := 0
	for line := range strings.Lines(text) {
		found, err := matches(line)
		switch {
		case err != nil:
			return "", 0, err
		case found:
			removed++
		default:
			kept.WriteString(line)
		}
	}
	return kept.String(), removed, nil
}

// Ensure returns text with the line in it, and what that took: "line added", "line replaced" or "".
func (l Line) Ensure(text string) (edited, outcome string, err error) {
	all := lines(text)
	at, line, err := l.existing(all)
	switch {
	case err != nil:
		return "", "", err
	case at >= 0 && all[at] == line, at < 0 && l.Backrefs:
		return text, "", nil
	case at >= 0:
		all[at] = line
		return strings.Join(all, ""), "line replaced", nil
	}
	if at, err = insertionPoint(all, l.InsertAfter, l.InsertBefore, l.FirstMatch); err != nil {
		return "", "", err
	}
	if at > 0 {
		all[at-1] = ended(all[at-1])
	}
	return strings.Join(slices.Insert(all, at, *l.Text+"\n"), ""), "line added", nil
}

// existing returns the index of the line to replace, or -1, and what goes there.
func (l Line) existing(all []string) (at int, line string, err error) {
	matches, re, err := l.subject()
	if err != nil {
		return 0, "", err
	}
	if at, line = -1, *l.Text; l.Regexp != nil || l.Search != nil {
		if at, err = find(all, l.FirstMatch, matches); err != nil {
			return 0, "", err
		}
	}
	if at >= 0 && l.Backrefs && re != nil {
		match, err := re.Search(all[at])
		if err != nil {
			return 0, "", err
		}
		if line, err = match.Expand(line); err != nil {
			return 0, "", fmt.Errorf("line: %w", err)
		}
	}
	if at < 0 {
		at, err = l.verbatim(all)
	}
	return at, ended(line), err
}

// verbatim returns the index of the last line that is the text itself, or -1.
// With FirstMatch, one that comes later than the place where it would be inserted doesn't count.
func (l Line) verbatim(all []string) (int, error) {
	if l.FirstMatch && l.InsertBefore != start && l.InsertAfter != start {
		at, err := insertionPoint(all, l.InsertAfter, l.InsertBefore, true)
		if err != nil {
			return 0, err
		}
		all = all[:min(at+1, len(all))]
	}
	return find(all, false, l.isText)
}

// insertionPoint returns the index that a new line takes. Where the pattern matches nothing, that is the end.
func insertionPoint(all []string, after, before string, first bool) (int, error) {
	parameter, pattern, offset := "insertbefore", before, 0
	switch {
	case before == start || after == start:
		return 0, nil
	case after != "" && after != end:
		parameter, pattern, offset = "insertafter", after, 1
	case before == "":
		return len(all), nil
	}
	re, err := compile(parameter, pattern, 0)
	if err != nil {
		return 0, err
	}
	at, err := find(all, first, re.Contains)
	if at < 0 {
		return len(all), err
	}
	return at + offset, err
}
