package filters

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/py/pyre"
)

func regexFilters() filterTable {
	return filterTable{
		"regex_replace": onText(regexReplace),
		"regex_search":  onText(regexSearch),
		"regex_findall": onText(regexFindAll),
		"regex_escape":  keepsMark(onText(regexEscape)),
	}
}

func regexTests() testTable {
	return testTable{
		"match":  regexTest("match"),
		"search": regexTest("search"),
		"regex":  regexTest(""),
	}
}

// pattern is the arguments that all of this family take.
type pattern struct {
	text                  string
	ignoreCase, multiline bool
}

func (p pattern) compile() (*pyre.Regexp, error) {
	var flags pyre.Flags
	if p.ignoreCase {
		flags |= pyre.IgnoreCase
	}
	if p.multiline {
		flags |= pyre.Multiline
	}
	return pyre.Compile(p.text, flags)
}

func regexReplace(c *jinja.Call, s string) (Value, error) {
	var p pattern
	var replacement string
	var count, mandatoryCount int
	if err := c.Unpack("pattern?", &p.text, "replacement?", &replacement, "ignorecase?", &p.ignoreCase,
		"multiline?", &p.multiline, "count?", &count, "mandatory_count?", &mandatoryCount); err != nil {
		return nil, err
	}
	re, err := p.compile()
	if err != nil {
		return nil, err
	}
	result, replaced, err := re.Sub(replacement, s, count)
	if err == nil && mandatoryCount != 0 && replaced != mandatoryCount {
		err = fmt.Errorf("'%s' should match %d times, but matches %d times", re, mandatoryCount, replaced)
	}
	return result, err
}

func regexSearch(c *jinja.Call, s string) (Value, error) {
	var p pattern
	var references []Value
	if err := c.Unpack("regex", &p.text, "*", &references, "ignorecase?", &p.ignoreCase, "multiline?", &p.multiline); err != nil {
		return nil, err
	}
	re, err := p.compile()
	if err != nil {
		return nil, err
	}
	for _, reference := range references {
		if !strings.HasPrefix(value.Str(reference), `\`) {
			return nil, fmt.Errorf(`%s is not a group; write \1 or \g<name>`, value.Repr(reference))
		}
	}
	m, err := re.Search(s)
	switch {
	case m == nil:
		return nil, err
	case len(references) == 0:
		return m.Text(), nil
	}
	return listed(mapItems(references, func(reference Value) (Value, error) {
		group, ok := groupNumber(re, value.Str(reference))
		if !ok {
			return nil, fmt.Errorf("the pattern has no group %s", reference)
		}
		if text, matched := m.Group(group); matched {
			return text, nil
		}
		return nil, nil
	}))
}

func groupNumber(re *pyre.Regexp, reference string) (int, bool) {
	if name, ok := strings.CutPrefix(reference, `\g<`); ok {
		name, _, _ = strings.Cut(name, ">")
		return re.GroupIndex(name)
	}
	var group int
	_, err := fmt.Sscanf(reference, `\%d`, &group)
	return group, err == nil && 0 <= group && group <= re.Groups()
}

func regexFindAll(c *jinja.Call, s string) (Value, error) {
	var p pattern
	if err := c.Unpack("regex", &p.text, "multiline?", &p.multiline, "ignorecase?", &p.ignoreCase); err != nil {
		return nil, err
	}
	re, err := p.compile()
	if err != nil {
		return nil, err
	}
	rows, err := re.FindAll(s)
	found := make([]Value, len(rows))
	for i, row := range rows {
		if found[i] = row[0]; len(row) > 1 {
			found[i] = value.Tuple(value.ListOf(row).Items())
		}
	}
	return listed(found, err)
}

func regexEscape(c *jinja.Call, s string) (Value, error) {
	dialect := "python"
	if err := c.Unpack("re_type?", &dialect); err != nil {
		return nil, err
	}
	if dialect == "posix_basic" {
		return strings.NewReplacer(`]`, `\]`, `.`, `\.`, `[`, `\[`, `^`, `\^`, `$`, `\$`, `*`, `\*`, `\`, `\\`).Replace(s), nil
	}
	return pyre.Escape(s), oneOf("re_type", dialect, "python", "posix_basic")
}

// regexTest makes the test for one way to match or, if that is empty, the one that lets the user choose.
func regexTest(fixed string) jinja.Test {
	return jinja.Test{Func: withInput(decodedText, func(c *jinja.Call, s string) (bool, error) {
		var p pattern
		how := cmp.Or(fixed, "search")
		parameters := []any{"pattern?", &p.text, "ignorecase?", &p.ignoreCase, "multiline?", &p.multiline, "match_type?", &how}
		if fixed != "" {
			parameters = parameters[:6]
		}
		if err := c.Unpack(parameters...); err != nil {
			return false, err
		}
		re, err := p.compile()
		if err != nil {
			return false, err
		}
		var m *pyre.Match
		switch how {
		case "search":
			return re.Contains(s)
		case "match":
			m, err = re.Match(s)
		case "fullmatch":
			m, err = re.FullMatch(s)
		default:
			err = oneOf("match_type", how, "search", "match", "fullmatch")
		}
		return m != nil, err
	})}
}
