package lookups

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
)

// byteOrderMark starts the files that spreadsheets and Windows editors save.
const byteOrderMark = "\ufeff"

// keyOf returns the key in a term such as "web file=hosts.csv", and takes its options.
func keyOf(term string, o *options) string {
	if !strings.Contains(term, "=") {
		return term
	}
	key := o.takePairs(term)
	if key == "" {
		o.fail(errors.New("the term has options, but no key to look for"))
	}
	return key
}

func (s *Set) csvFile(c *jinja.Call) ([]Value, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("it needs a key to look for")
	}
	o := optionsOf(c, "file", "delimiter", "col", "keycol", "default", "encoding")
	return eachTerm(c.Args, func(term string) ([]Value, error) {
		key := keyOf(term, o)
		column, keyColumn, delimiter := o.integer("col", 1), o.integer("keycol", 0), []rune(o.text("delimiter", "TAB"))
		if string(delimiter) == "TAB" {
			delimiter = []rune{'\t'}
		}
		if len(delimiter) != 1 {
			o.fail(errors.New("the delimiter must be one character, or TAB"))
		}
		text, path, err := s.read(c, o.text("file", "ansible.csv"), o.text("encoding", ""))
		if err = cmp.Or(o.err, err); err != nil {
			return nil, err
		}
		rows := csv.NewReader(strings.NewReader(strings.TrimPrefix(text, byteOrderMark)))
		rows.Comma, rows.LazyQuotes, rows.FieldsPerRecord, rows.ReuseRecord = delimiter[0], true, -1, true
		found, err := findCell(rows, key, keyColumn, column)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if found = cmp.Or(found, o.values.Value("default")); found == nil {
			return nil, nil
		}
		return spread([]Value{found}), nil
	})
}

// findCell returns a cell of the first row that has the key, or nil.
func findCell(rows *csv.Reader, key string, keyColumn, column int) (Value, error) {
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		cell := func(index int) (string, error) {
			if index < -len(row) || index >= len(row) {
				line, _ := rows.FieldPos(0)
				return "", fmt.Errorf("line %d has no column %d; the first is 0, and the delimiter is %q", line, index, rows.Comma)
			}
			return row[(index+len(row))%len(row)], nil
		}
		if got, err := cell(keyColumn); err != nil {
			return nil, err
		} else if got == key {
			return cell(column)
		}
	}
}
