package filetree

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// rulesFile holds the rules for its own directory and those below, as under rsync -F.
const rulesFile = ".rsync-filter"

// Filter holds include and exclude rules in rsync's pattern language. The first that matches decides.
// A nil Filter excludes nothing.
type Filter struct {
	// local are the rules of the directories above, nearest first. They come before those given.
	local, given []rule
}

type rule struct {
	include, dirsOnly bool
	andBelow          bool   // It ends in /***: a directory and all that it holds.
	below             string // The directory whose rule it is, with a final slash; empty at the top.
	pattern           *regexp.Regexp
}

// NewFilter reads rules such as "- *.pyc", "+ /keep/" and "exclude .git".
func NewFilter(rules []string) (*Filter, error) {
	given, err := parseRules(rules, "")
	return &Filter{given: given}, err
}

func parseRules(lines []string, below string) (rules []rule, _ error) {
	for _, line := range lines {
		line = strings.TrimSuffix(strings.TrimPrefix(line, "\ufeff"), "\r")
		if strings.TrimSpace(line) == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		split := strings.IndexAny(line, " _")
		if split < 0 || !slices.Contains([]string{"+", "-", "include", "exclude"}, line[:split]) {
			return nil, fmt.Errorf("the filter rule %q is not supported: only include (+) and exclude (-) rules are", line)
		}
		r, err := compileRule(line[split+1:])
		if err != nil {
			return nil, fmt.Errorf("the filter rule %q: %w", line, err)
		}
		r.include, r.below = line[0] == '+' || line[0] == 'i', below
		rules = append(rules, r)
	}
	return rules, nil
}

func compileRule(pattern string) (r rule, err error) {
	pattern, r.dirsOnly = strings.CutSuffix(pattern, "/")
	pattern, andBelow := strings.CutSuffix(pattern, "/***")
	pattern, anchored := strings.CutPrefix(pattern, "/")
	start, end := "(?s)(?:^|/)", "$"
	if anchored {
		start = "(?s)^"
	} else if rest, ok := strings.CutPrefix(pattern, "**/"); ok {
		pattern = rest // Also matches at the top.
	}
	if andBelow {
		end = "/.*$"
	}
	r.andBelow = andBelow
	r.pattern, err = regexp.Compile(start + wildcards(pattern) + end)
	return r, err
}

func wildcards(pattern string) string {
	if !strings.ContainsAny(pattern, "*?[") {
		return regexp.QuoteMeta(pattern)
	}
	var out strings.Builder
	for i := 0; i < len(pattern); i++ {
		rest := pattern[i:]
		switch end := classEnd(rest); {
		case strings.HasPrefix(rest, "**"):
			out.WriteString(".*")
			i++
		case rest[0] == '*':
			out.WriteString("[^/]*")
		case rest[0] == '?':
			out.WriteString("[^/]")
		case end > 0:
			class := rest[1 : end+1]
			if class[0] == '!' {
				class = "^" + class[1:]
			}
			out.WriteString("[" + class)
			i += end
		case rest[0] == '\\' && len(rest) > 1:
			out.WriteString(regexp.QuoteMeta(rest[1:2]))
			i++
		default:
			out.WriteString(regexp.QuoteMeta(rest[:1]))
		}
	}
	return out.String()
}

// classEnd is the index of the bracket that closes the class at the start of text, or 0.
func classEnd(text string) int {
	if text[0] != '[' {
		return 0
	}
	for i := 2; i < len(text); i++ {
		if text[i] == ']' && (text[i-1] != ':' || !strings.Contains(text[1:i], "[:")) {
			return i
		}
	}
	return 0
}

// Excludes reports whether the entry at name is left out.
func (f *Filter) Excludes(name string, isDir bool) bool {
	if f == nil {
		return false
	}
	for _, rules := range [][]rule{f.local, f.given} {
		for _, r := range rules {
			subject := strings.TrimPrefix(name, r.below)
			if isDir && r.andBelow {
				subject += "/"
			}
			if (isDir || !r.dirsOnly) && r.pattern.MatchString(subject) {
				return !r.include
			}
		}
	}
	return false
}

// within returns the filter for what the directory dir holds.
func (f *Filter) within(dir, rules string) (*Filter, error) {
	if f == nil || rules == "" {
		return f, nil
	}
	own, err := parseRules(strings.Split(rules, "\n"), strings.TrimPrefix(dir+"/", "./"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Join(dir, rulesFile), err)
	}
	return &Filter{local: append(own, f.local...), given: f.given}, nil
}

func ownRules(dir string, children []fs.DirEntry) (string, error) {
	if !slices.ContainsFunc(children, func(c fs.DirEntry) bool { return c.Name() == rulesFile && c.Type().IsRegular() }) {
		return "", nil
	}
	rules, err := os.ReadFile(Join(dir, rulesFile))
	return string(rules), err
}
