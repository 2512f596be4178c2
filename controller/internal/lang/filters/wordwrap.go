package filters

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
)

// wrapper breaks a line as Python's textwrap does.
type wrapper struct {
	width                        int
	breakLongWords, breakHyphens bool
}

func wordwrap(c *jinja.Call, s string) (Value, error) {
	w, separator := wrapper{79, true, true}, "\n"
	if err := c.Unpack("width?", &w.width, "break_long_words?", &w.breakLongWords,
		"wrapstring?", &separator, "break_on_hyphens?", &w.breakHyphens); err != nil {
		return nil, err
	}
	if w.width < 1 {
		return nil, errors.New("the width must be at least 1")
	}
	if jinja.IsMarked(c.Kwargs.Value("wrapstring")) || slices.ContainsFunc(c.Args, jinja.IsMarked) {
		return nil, errMarked("the wrapstring")
	}
	var rows []string
	for _, line := range jinja.SplitLines(s, false) {
		wrapped := w.wrap(w.chunks([]rune(line)))
		if rows = append(rows, wrapped...); len(wrapped) == 0 {
			rows = append(rows, "")
		}
	}
	return joined(rows, separator)
}

// chunks splits a line into runs of spaces and the pieces of words that must stay whole.
func (w wrapper) chunks(line []rune) (chunks [][]rune) {
	isSpace := func(r rune) bool { return r == ' ' || r == '\t' }
	start := 0
	for i := 1; i <= len(line); i++ {
		if i == len(line) || isSpace(line[i]) != isSpace(line[i-1]) || w.breakHyphens && breaksAtHyphen(line, i) {
			chunks, start = append(chunks, line[start:i]), i
		}
	}
	return chunks
}

// breaksAtHyphen reports whether i follows the hyphen of a compound word, or is at either end of a long dash.
func breaksAtHyphen(line []rune, i int) bool {
	at := func(j int) rune {
		if j < 0 || j >= len(line) {
			return ' '
		}
		return line[j]
	}
	letter := func(j int) bool { return isWordRune(at(j)) && !unicode.IsDigit(at(j)) }
	if (at(i-1) == '-') == (at(i) == '-') {
		return false
	}
	start, end := i, i
	for at(start-1) == '-' {
		start--
	}
	for at(end) == '-' {
		end++
	}
	if end-start > 1 {
		return (isWordRune(at(start-1)) || strings.ContainsRune(`!"'&.,?`, at(start-1))) && isWordRune(at(end))
	}
	return i == end && letter(i-2) && (letter(i-3) || at(i-3) == '-' && letter(i-4)) &&
		letter(i) && (letter(i+1) || at(i+1) == '-' && letter(i+2))
}

func (w wrapper) wrap(chunks [][]rune) (rows []string) {
	blank := func(chunk []rune) bool {
		return !slices.ContainsFunc(chunk, func(r rune) bool { return !jinja.IsSpace(r) })
	}
	for len(chunks) > 0 {
		if len(rows) > 0 && blank(chunks[0]) {
			chunks = chunks[1:]
		}
		var row [][]rune
		room := w.width
		for len(chunks) > 0 && len(chunks[0]) <= room {
			room -= len(chunks[0])
			row, chunks = append(row, chunks[0]), chunks[1:]
		}
		switch {
		case len(chunks) == 0 || len(chunks[0]) <= w.width:
		case w.breakLongWords:
			cut := w.cut(chunks[0][:room])
			row, chunks[0] = append(row, chunks[0][:cut]), chunks[0][cut:]
		case len(row) == 0:
			row, chunks = append(row, chunks[0]), chunks[1:]
		}
		if len(row) > 0 && blank(row[len(row)-1]) {
			row = row[:len(row)-1]
		}
		if len(row) > 0 {
			rows = append(rows, string(slices.Concat(row...)))
		}
	}
	return rows
}

// cut says how much to take of the part of a long word that fits: up to its last hyphen, or all.
func (w wrapper) cut(fits []rune) int {
	firstOther := slices.IndexFunc(fits, func(r rune) bool { return r != '-' })
	for i := len(fits) - 1; w.breakHyphens && firstOther >= 0 && i > firstOther; i-- {
		if fits[i] == '-' {
			return i + 1
		}
	}
	return len(fits)
}
