package jinja

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

type stringMethod func(c *Call, s string) (Value, error)

var stringTable struct {
	once    sync.Once
	methods map[string]stringMethod
}

func stringMethods() map[string]stringMethod {
	stringTable.once.Do(func() { stringTable.methods = newStringMethods() })
	return stringTable.methods
}

func newStringMethods() map[string]stringMethod {
	return map[string]stringMethod{
		"upper": plain(Upper), "lower": plain(Lower), "title": plain(title),
		"capitalize": plain(capitalize), "swapcase": plain(swapCase),
		"casefold": plain(caseFold),

		"isalpha": every(unicode.IsLetter), "isspace": every(IsSpace),
		"isdecimal": every(unicode.IsDigit), "isdigit": every(isAnyDigit), "isnumeric": every(isNumeral),
		"isalnum":      every(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }),
		"isascii":      plain(isASCII),
		"islower":      plain(onlyIn(isLower)),
		"isupper":      plain(onlyIn(isUpper)),
		"istitle":      plain(isTitled),
		"isprintable":  plain(func(s string) bool { return strings.TrimFunc(s, unicode.IsPrint) == "" }),
		"isidentifier": plain(func(s string) bool { return s != "" && !isDigit(s[0]) && strings.TrimFunc(s, isNamePart) == "" }),

		"strip": strip(strings.TrimFunc), "lstrip": strip(strings.TrimLeftFunc), "rstrip": strip(strings.TrimRightFunc),
		"removeprefix": withText(strings.TrimPrefix), "removesuffix": withText(strings.TrimSuffix),
		"startswith": affix(strings.HasPrefix), "endswith": affix(strings.HasSuffix),
		"find": search(strings.Index, false), "rfind": search(strings.LastIndex, false),
		"index": search(strings.Index, true), "rindex": search(strings.LastIndex, true),
		"split": split(false), "rsplit": split(true), "partition": partition(false), "rpartition": partition(true),
		"ljust": justify('<'), "rjust": justify('>'), "center": justify('^'),
		"count": countText, "replace": replaceText, "join": join, "zfill": zfill, "expandtabs": expandTabs,
		"splitlines": splitLines, "maketrans": makeTranslation, "translate": translate,
		"encode": encode,
		"format": formatMethod, "format_map": formatMap,
	}
}

func plain[T any](f func(s string) T) stringMethod {
	return func(c *Call, s string) (Value, error) { return f(s), c.Unpack() }
}

func every(is func(rune) bool) stringMethod {
	return plain(func(s string) bool { return s != "" && strings.TrimFunc(s, is) == "" })
}

func withText(f func(s, other string) string) stringMethod {
	return func(c *Call, s string) (Value, error) {
		var other string
		err := c.Unpack("text", &other)
		return f(s, other), err
	}
}

// isAnyDigit also takes digits that are raised, circled or the like.
func isAnyDigit(r rune) bool {
	const others = "²³¹⁰⁴⁵⁶⁷⁸⁹⓪⓿᧚"
	return unicode.IsDigit(r) || strings.ContainsRune(others, r) || '₀' <= r && r <= '₉' ||
		slices.ContainsFunc([]rune("፩①⑴⒈⓵❶➀➊"), func(one rune) bool { return one <= r && r < one+9 })
}

// isNumeral also takes the common Han numerals, which are letters.
func isNumeral(r rune) bool {
	const han = "零一二三四五六七八九十百千万萬亿億兆廿卅壹贰貳叁參肆伍陆陸柒捌玖拾佰仟"
	return unicode.IsNumber(r) || strings.ContainsRune(han, r)
}

func strip(trim func(string, func(rune) bool) string) stringMethod {
	return func(c *Call, s string) (Value, error) {
		var set string
		if err := c.Unpack("chars?", &set); err != nil || len(c.Args) == 0 || c.Args[0] == nil {
			return trim(s, IsSpace), err
		}
		return trim(s, func(r rune) bool { return strings.ContainsRune(set, r) }), nil
	}
}

// window unpacks a first argument, then start and end, and returns that part of s
// and the index of its first character, which is -1 if the part lies outside s.
func window(c *Call, s string, first any) (part string, start int, err error) {
	var bounds [3]Value
	if err := c.Unpack("sub", first, "start?", &bounds[0], "end?", &bounds[1]); err != nil || len(c.Args) == 1 {
		return s, 0, err
	}
	index := c.Renderer.budget.indexOf(s)
	r, err := indexes(index.length, bounds)
	if from, _ := AsInt(bounds[0]); from > index.length || r.Start > r.Stop {
		return "", -1, err
	}
	return index.between(r.Start, r.Stop), r.Start, err
}

func affix(has func(s, affix string) bool) stringMethod {
	return func(c *Call, s string) (Value, error) {
		var v Value
		s, start, err := window(c, s, &v)
		choices, ok := v.(value.Tuple)
		if !ok {
			choices = value.Tuple{v}
		}
		for _, choice := range choices {
			text, ok := choice.(string)
			if !ok {
				return nil, cmp.Or(err, fmt.Errorf("needs a string or a tuple of strings, not %s", value.TypeName(choice)))
			}
			if start >= 0 && has(s, text) {
				return true, err
			}
		}
		return false, err
	}
}

func search(index func(s, sub string) int, required bool) stringMethod {
	return func(c *Call, s string) (Value, error) {
		var sub string
		s, start, err := window(c, s, &sub)
		at := index(s, sub)
		switch {
		case at >= 0 && start >= 0:
			return start + utf8.RuneCountInString(s[:at]), err
		case required && err == nil:
			return nil, errors.New("substring not found")
		}
		return -1, err
	}
}

func countText(c *Call, s string) (Value, error) {
	var sub string
	s, start, err := window(c, s, &sub)
	if start < 0 {
		return 0, err
	}
	return strings.Count(s, sub), err
}

var errEmptySeparator = errors.New("the separator is empty")

func split(fromRight bool) stringMethod {
	return func(c *Call, s string) (Value, error) {
		var given Value
		limit := -1
		if err := c.Unpack("sep?", &given, "maxsplit?", &limit); err != nil {
			return nil, err
		}
		separator, isText := given.(string)
		switch {
		case !isText && given != nil:
			return nil, fmt.Errorf("the separator must be a string, not %s", value.TypeName(given))
		case isText && separator == "":
			return nil, errEmptySeparator
		}
		var parts []Value
		for more := true; more; limit-- {
			var part string
			if part, s, more = cutField(s, separator, fromRight, limit == 0); isText || part != "" {
				parts = append(parts, part)
			}
			if len(parts) > MaxItems {
				return nil, errHugeList
			}
		}
		if fromRight {
			slices.Reverse(parts)
		}
		return value.NewList(parts...), nil
	}
}

// cutField takes one field off an end of s; the last is all that remains. An
// empty separator stands for a run of white space.
func cutField(s, separator string, fromRight, last bool) (field, rest string, more bool) {
	var at int
	switch {
	case separator != "" && fromRight:
		at = strings.LastIndex(s, separator)
	case separator != "":
		at = strings.Index(s, separator)
	case fromRight:
		s = strings.TrimRightFunc(s, IsSpace)
		at = strings.LastIndexFunc(s, IsSpace)
	default:
		s = strings.TrimLeftFunc(s, IsSpace)
		at = strings.IndexFunc(s, IsSpace)
	}
	if at < 0 || last {
		return s, "", false
	}
	size := len(separator)
	if separator == "" {
		_, size = utf8.DecodeRuneInString(s[at:])
	}
	if fromRight {
		return s[at+size:], s[:at], true
	}
	return s[:at], s[at+size:], true
}

func partition(fromRight bool) stringMethod {
	return func(c *Call, s string) (Value, error) {
		var separator string
		if err := c.Unpack("sep", &separator); err != nil || separator == "" {
			return nil, cmp.Or(err, errEmptySeparator)
		}
		field, rest, found := cutField(s, separator, fromRight, false)
		if !found {
			separator = ""
		}
		if fromRight {
			field, rest = rest, field
		}
		return value.Tuple{field, separator, rest}, nil
	}
}

// SplitLines is Python's str.splitlines.
func SplitLines(s string, keepEnds bool) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(s, "\n")+1), linesOf(s, keepEnds))
}

// Lines is the List of a text's lines. Those of a long text take no memory until one is read.
func Lines(s string) *value.List {
	const long = 64 << 10
	if len(s) < long {
		return value.ListOf(SplitLines(s, false))
	}
	return value.ListLater(s, linesOf(s, false))
}

func linesOf(text string, keepEnds bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for s := text; s != ""; {
			at := indexLineBreak(s)
			if at < 0 {
				yield(s)
				return
			}
			_, size := utf8.DecodeRuneInString(s[at:])
			if strings.HasPrefix(s[at:], "\r\n") {
				size++
			}
			if keepEnds {
				at, size = at+size, 0
			}
			if !yield(s[:at]) {
				return
			}
			s = s[at+size:]
		}
	}
}

func indexLineBreak(s string) int {
	for at, r := range s {
		if r <= 0x1e && (r >= 0x1c || '\n' <= r && r <= '\r') || r == 0x85 || r == 0x2028 || r == 0x2029 {
			return at
		}
	}
	return -1
}

func splitLines(c *Call, s string) (Value, error) {
	keepEnds := false
	err := c.Unpack("keepends?", &keepEnds)
	return value.ListOf(SplitLines(s, keepEnds)), err
}

func justify(align byte) stringMethod {
	return func(c *Call, s string) (Value, error) {
		spec := formatSpec{fill: " ", align: align}
		if err := c.Unpack("width", &spec.width, "fillchar?", &spec.fill); err != nil {
			return nil, err
		}
		length := utf8.RuneCountInString(s)
		if utf8.RuneCountInString(spec.fill) != 1 {
			return nil, errors.New("the fill must be one character")
		}
		// Unlike format, center puts the odd character of an odd width on the left.
		if align == '^' && spec.width > length && spec.width%2 == 1 && length%2 == 0 {
			s = spec.fill + s
		}
		return spec.pad("", s)
	}
}

func zfill(c *Call, s string) (Value, error) {
	spec := formatSpec{fill: "0", align: '='}
	if err := c.Unpack("width", &spec.width); err != nil {
		return nil, err
	}
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return spec.pad(s[:1], s[1:])
	}
	return spec.pad("", s)
}

func replaceText(c *Call, s string) (Value, error) {
	var from, to string
	limit := -1
	if err := c.Unpack("old", &from, "new", &to, "count?", &limit); err != nil {
		return nil, err
	}
	if len(to) > len(from) && len(s)+strings.Count(s, from)*(len(to)-len(from)) > MaxText {
		return nil, errHugeText
	}
	return strings.Replace(s, from, to, limit), nil
}

func join(c *Call, separator string) (Value, error) {
	var items []Value
	err := c.Unpack("iterable", &items)
	texts, size := make([]string, len(items)), 0
	for i, item := range items {
		text, ok := item.(string)
		if !ok {
			return nil, cmp.Or(Defined(item), fmt.Errorf("item %d must be a string, not %s", i, value.TypeName(item)))
		}
		if texts[i], size = text, size+len(text)+len(separator); size > MaxText {
			return nil, errHugeText
		}
	}
	return strings.Join(texts, separator), err
}

func expandTabs(c *Call, s string) (Value, error) {
	size, column := 8, 0
	if err := c.Unpack("tabsize?", &size); err != nil {
		return nil, err
	}
	if size > MaxText/(1+strings.Count(s, "\t")) {
		return nil, errHugeText
	}
	var out strings.Builder
	for _, char := range characters(s) {
		switch {
		case char == "\t" && size <= 0:
			continue
		case char == "\t":
			char, column = strings.Repeat(" ", size-column%size), 0
		case char == "\n" || char == "\r":
			column = 0
		default:
			column++
		}
		out.WriteString(char)
	}
	return out.String(), nil
}

func makeTranslation(c *Call, _ string) (Value, error) {
	var from, to, drop string
	if err := c.Unpack("x", &from, "y", &to, "z?", &drop); err != nil {
		return nil, err
	}
	sources, targets := []rune(from), []rune(to)
	if len(sources) != len(targets) {
		return nil, errors.New("the first two arguments must be equally long")
	}
	table := value.NewDict(len(sources))
	for i, r := range sources {
		table.Set(int(r), int(targets[i]))
	}
	for _, r := range drop {
		table.Set(int(r), nil)
	}
	return table, nil
}

func translate(c *Call, s string) (Value, error) {
	var table *value.Dict
	if err := c.Unpack("table", &table); err != nil {
		return nil, err
	}
	var out strings.Builder
	for _, r := range s {
		to, ok := table.Lookup(int(r))
		if code, isCode := to.(int); isCode {
			out.WriteRune(rune(code))
		} else if !ok {
			out.WriteRune(r)
		} else if to != nil {
			out.WriteString(value.Str(to))
		}
		if out.Len() > MaxText {
			return nil, errHugeText
		}
	}
	return out.String(), nil
}

func formatMethod(c *Call, s string) (Value, error) { return Format(s, c.Args, c.Kwargs) }

func formatMap(c *Call, s string) (Value, error) {
	var names *value.Dict
	if err := c.Unpack("mapping", &names); err != nil {
		return nil, err
	}
	return Format(s, nil, names)
}
