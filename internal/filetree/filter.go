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
	// They are tried in this order: the rules files of the directories above, nearest first; the rules given before
	// a rule such as ":- .gitignore"; the patterns in the files that it names, nearest first; and the rules after it.
	local, given, ignored, later []rule
	ignoreFile                   string
}

// ignoredMark parts the two files in a directory's rules.
const ignoredMark = "\x00"

type rule struct {
	include, dirsOnly bool
	andBelow          bool   // It ends in /***: a directory and all that it holds.
	below             string // The directory whose rule it is, with a final slash; empty at the top.
	pattern           *regexp.Regexp
}

// NewFilter reads rules such as "- *.pyc", "+ /keep/" and "exclude .git", and at most one such as ":- .gitignore".
func NewFilter(rules []string) (f *Filter, err error) {
	f = &Filter{}
	for i, line := range rules {
		kind, name, _ := strings.Cut(line, " ")
		if (kind == ":-" || kind == "dir-merge,-") && !strings.Contains(name, "/") {
			f.ignoreFile = name
			if f.later, err = parseRules(rules[i+1:], ""); err != nil {
				return nil, err
			}
			rules = rules[:i]
			break
		}
	}
	f.given, err = parseRules(rules, "")
	return f, err
}

func parseRules(lines []string, below string) (rules []rule, _ error) {
	for _, line := range lines {
		line = strings.TrimSuffix(strings.TrimPrefix(line, "\ufeff"), "\r")
		if strings.TrimSpace(line) == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		split := strings.IndexAny(line, " _")
		if split < 0 || !slices.Contains([]string{"+", "-", "include", "exclude"}, line[:split]) {
			return nil, fmt.Errorf("the filter rule %q %w: only + and - rules are, and one such as \":- .gitignore\"", line, ErrUnsupported)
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
	for _, rules := range [][]rule{f.local, f.given, f.ignored, f.later} {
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
	rules, patterns, _ := strings.Cut(rules, ignoredMark)
	below := strings.TrimPrefix(dir+"/", "./")
	own, err := parseRules(strings.Split(rules, "\n"), below)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Join(dir, rulesFile), err)
	}
	var exclusions []string
	for line := range strings.Lines(strings.TrimPrefix(patterns, "\ufeff")) {
		if line = strings.TrimRight(line, "\r\n"); line != "" && line[0] != '#' && line[0] != ';' {
			exclusions = append(exclusions, "- "+line)
		}
	}
	ignored, err := parseRules(exclusions, below)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Join(dir, f.ignoreFile), err)
	}
	inner := *f
	inner.local = slices.Concat(own, f.local)
	inner.ignored = slices.Concat(ignored, f.ignored)
	return &inner, nil
}

// ownRules returns the text of a directory's rules file and then, after ignoredMark, that of its ignoreFile.
func (f *Filter) ownRules(dir string, children []fs.DirEntry) (string, error) {
	if f == nil {
		return "", nil
	}
	var texts [2][]byte
	for i, name := range []string{rulesFile, f.ignoreFile} {
		if !slices.ContainsFunc(children, func(c fs.DirEntry) bool { return c.Name() == name && c.Type().IsRegular() }) {
			continue
		}
		var err error
		if texts[i], err = os.ReadFile(Join(dir, name)); err != nil {
			return "", err
		}
	}
	return strings.TrimSuffix(string(texts[0])+ignoredMark+string(texts[1]), ignoredMark), nil
}
