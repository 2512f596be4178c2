package lookups

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
)

// byteOrderMark starts the files that spreadsheets and Windows editors save.
const byteOrderMark = "\ufeff"

// keyOf returns the key in a term such as "web file=hosts.csv", and takes its options.
func keyOf(term string, o *options, missing error) string {
	if !strings.Contains(term, "=") {
		return term
	}
	key := strings.TrimSpace(o.takePairs(term))
	if key == "" {
		o.fail(missing)
	}
	return key
}

var errNoSearchKey = errors.New("there is no key to look for; put it first, as in 'web1 file=hosts.csv'")

func (s *Set) csvFile(c *jinja.Call) ([]Value, error) {
	if len(c.Args) == 0 {
		return nil, errNoSearchKey
	}
	o := optionsOf(c, "file", "delimiter", "col", "keycol", "default", "encoding")
	return eachTerm(c.Args, func(term string) ([]Value, error) {
		key := keyOf(term, o, errNoSearchKey)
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
		rows := &csvReader{rest: strings.TrimPrefix(text, byteOrderMark), delimiter: delimiter[0]}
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
func findCell(rows *csvReader, key string, keyColumn, column int) (Value, error) {
	for rows.rest != "" {
		line := rows.linesRead + 1
		row := rows.row()
		if len(row) == 0 {
			continue
		}
		cell := func(index int) (string, error) {
			if index < -len(row) || index >= len(row) {
				return "", fmt.Errorf("line %d has no column %d; the first is 0, and the delimiter is %q", line, index, rows.delimiter)
			}
			return row[(index+len(row))%len(row)], nil
		}
		if got, err := cell(keyColumn); err != nil {
			return nil, err
		} else if got == key {
			return cell(column)
		}
	}
	return nil, nil
}

// csvReader reads as Python's csv module does. Go's takes text after a closing quote for
// a part of the quotation, and so loses the rows up to the next quote.
type csvReader struct {
	rest      string
	delimiter rune
	linesRead int
}

// row returns the cells of the next row. A blank line has none.
func (r *csvReader) row() (cells []string) {
	for more := !r.lineEnd(); more; {
		cell := r.quoted()
		end := strings.IndexFunc(r.rest, func(c rune) bool { return c == r.delimiter || c == '\r' || c == '\n' })
		if end < 0 {
			end = len(r.rest)
		}
		cells = append(cells, cell+r.rest[:end])
		r.rest, more = strings.CutPrefix(r.rest[end:], string(r.delimiter))
		if !more {
			r.lineEnd()
		}
	}
	return cells
}

// quoted takes the quotation that starts a cell, if one does.
func (r *csvReader) quoted() string {
	var parts []string
	for strings.HasPrefix(r.rest, `"`) { // Two quotes in a row stand for one.
		var part string
		part, r.rest, _ = strings.Cut(r.rest[1:], `"`)
		parts = append(parts, part)
		r.linesRead += strings.Count(part, "\n")
	}
	return strings.Join(parts, `"`)
}

// lineEnd takes the end of a line, if that is next.
func (r *csvReader) lineEnd() bool {
	before := len(r.rest)
	r.rest = strings.TrimPrefix(strings.TrimPrefix(r.rest, "\r"), "\n")
	if len(r.rest) == before {
		return false
	}
	r.linesRead++
	return true
}
