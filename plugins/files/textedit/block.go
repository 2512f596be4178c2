package textedit

import (
	"slices"
	"strings"
)

// Block is lines between two marker lines. With no Text, the block is to be removed.
type Block struct {
	Text, Begin, End              string
	InsertAfter, InsertBefore     string
	PrependNewline, AppendNewline bool
}

// Apply returns text with the block inserted, updated or removed.
func (b Block) Apply(text string) (string, error) {
	all := lines(text)
	at, last := b.locate(all)
	if at >= 0 {
		all = slices.Delete(all, at, last+1)
	} else {
		var err error
		if at, err = b.insertionPoint(text, all); err != nil {
			return "", err
		}
	}
	if b.Text == "" {
		return strings.Join(all, ""), nil
	}
	if at > 0 {
		all[at-1] = ended(all[at-1])
	}
	block := b.Begin + "\n" + ended(b.Text) + b.End + "\n"
	if b.PrependNewline && at > 0 && !isBlank(all[at-1]) {
		block = "\n" + block
	}
	if b.AppendNewline && at < len(all) && !isBlank(all[at]) {
		block += "\n"
	}
	return strings.Join(slices.Insert(all, at, block), ""), nil
}

func isBlank(line string) bool { return line == "\n" || line == "\r\n" }

// locate returns the first and last line of the block as it stands, or -1.
func (b Block) locate(all []string) (first, last int) {
	begin, end := -1, -1
	for i, line := range all {
		line = strings.TrimRight(line, "\r\n")
		if line == b.Begin {
			begin = i
		}
		if line == b.End {
			end = i
		}
	}
	return min(begin, end), max(begin, end)
}

func (b Block) insertionPoint(text string, all []string) (int, error) {
	pattern := b.InsertAfter + b.InsertBefore
	if !isMultiline(pattern) {
		return insertionPoint(all, b.InsertAfter, b.InsertBefore, false)
	}
	re, err := compile("insertafter or insertbefore", pattern, 0)
	if err != nil {
		return 0, err
	}
	match, err := re.Search(text)
	if match == nil {
		return len(all), err
	}
	from, to := match.Span(0)
	if b.InsertAfter != "" {
		return min(strings.Count(text[:to], "\n")+1, len(all)), nil
	}
	return strings.Count(text[:from], "\n"), nil
}

// isMultiline reports whether a pattern starts with flags that include m, and so applies to the whole text.
func isMultiline(pattern string) bool {
	rest, hasFlags := strings.CutPrefix(pattern, "(?")
	flags, _, _ := strings.Cut(rest, ")")
	return hasFlags && strings.Contains(flags, "m") && strings.Trim(flags, "aiLmsux") == ""
}
