package bundle

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/diag"
)

// IgnoreFile lists what to leave out of the folder that it stands in, as a .gitignore does.
const IgnoreFile = ".droverignore"

type ignoreRule struct {
	parts            []string // Of an absolute path; ** stands for any number.
	keep, onlyFolder bool
}

// readIgnoreFile adds a folder's rules to those from above it.
func readIgnoreFile(dir string, rules []ignoreRule) ([]ignoreRule, error) {
	name := filepath.Join(dir, IgnoreFile)
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return rules, nil
	} else if err != nil {
		return nil, err
	}
	if slices.Contains(text, 0) {
		return nil, diag.Errorf(diag.Pos{File: name}, "this is not UTF-8 text; save it as UTF-8")
	}
	base := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(dir)
	rules = slices.Clip(rules)
	for i, line := range strings.Split(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		var rule ignoreRule
		line, rule.keep = strings.CutPrefix(line, "!")
		line, rule.onlyFolder = strings.CutSuffix(strings.ReplaceAll(line, "[!", "[^"), "/")
		if _, err := path.Match(line, ""); err != nil {
			return nil, diag.Errorf(diag.Pos{File: name, Line: i + 1}, "this is no pattern").WithHint(`close each [, or write \[`)
		}
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		rule.parts = strings.Split(path.Join(base, line), "/")
		rules = append(rules, rule)
	}
	return rules, nil
}

// ignored lets the last rule that matches decide.
func ignored(rules []ignoreRule, name string, folder bool) bool {
	for _, rule := range slices.Backward(rules) {
		if (folder || !rule.onlyFolder) && matchParts(rule.parts, strings.Split(name, "/")) {
			return !rule.keep
		}
	}
	return false
}

// matchParts goes back only to the last **, which is enough and keeps it quick.
func matchParts(pattern, name []string) bool {
	p, n, star, resume := 0, 0, -1, 0
	for n < len(name) {
		if p < len(pattern) && pattern[p] == "**" {
			star, resume, p = p, n, p+1
			continue
		}
		if p < len(pattern) {
			if same, _ := path.Match(pattern[p], name[n]); same {
				p, n = p+1, n+1
				continue
			}
		}
		if star < 0 {
			return false
		}
		resume++
		p, n = star+1, resume
	}
	return p == len(pattern)
}
