package textedit

import (
	"errors"
	"fmt"

	"github.com/drover-project/drover/internal/py/pyre"
)

// Replacement replaces every match of Regexp between After and Before, where those are given.
type Replacement struct{ Regexp, With, After, Before string }

// Apply returns the edited text and a message that says what happened.
func (r Replacement) Apply(text string) (edited, message string, err error) {
	re, err := compile("regexp", r.Regexp, pyre.Multiline)
	if err != nil {
		return "", "", err
	}
	from, to := 0, len(text)
	if r.After != "" || r.Before != "" {
		section, err := compile("after or before", r.sectionPattern(), pyre.DotAll)
		if err != nil {
			return "", "", err
		}
		match, err := r.search(section, text)
		if match == nil {
			return text, "Pattern for before/after params did not match the given file: " + section.String(), err
		}
		group, _ := section.GroupIndex("subsection")
		if from, to = match.Span(group); from < 0 {
			return "", "", errors.New("after or before matched without the text between them; put alternatives in a group, as in (?:a|b)")
		}
	}
	replaced, count, err := re.Sub(r.With, text[from:to], 0)
	if err != nil || replaced == text[from:to] {
		return text, "", err
	}
	return text[:from] + replaced + text[to:], fmt.Sprintf("%d replacements made", count), nil
}

func (r Replacement) sectionPattern() string {
	if r.After != "" && r.Before != "" {
		return r.After + "(?P<subsection>.*?)" + r.Before
	}
	return r.After + "(?P<subsection>.*)" + r.Before
}

func (r Replacement) search(section *pyre.Regexp, text string) (*pyre.Match, error) {
	if r.After == "" {
		// What starts with .* matches at the start or nowhere; trying every other place would take quadratic time.
		return section.Match(text)
	}
	return section.Search(text)
}
