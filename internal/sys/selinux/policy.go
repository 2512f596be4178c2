// Package selinux says which label the host's SELinux policy gives a path, as matchpathcon does.
package selinux

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Kind is a type of file, as file_contexts writes it.
type Kind string

// The kinds that modules make.
const (
	File Kind = "--"
	Dir  Kind = "-d"
	Link Kind = "-l"
)

// Policy holds the rules of file_contexts and of the files beside it.
type Policy struct {
	rules []rule // The last that matches decides.
	// The administrator's aliases of directories apply first, then the distribution's.
	local, distribution []alias
}

type rule struct {
	prefix  string // Every match starts with it, so few patterns are ever compiled.
	literal bool
	kind    Kind // Empty for every kind.
	label   string
	pattern func() (*regexp.Regexp, error)
}

type alias struct{ from, to string }

// policyFiles are the endings of the files that make up a policy.
var policyFiles = []string{"", ".homedirs", ".local", ".subs", ".subs_dist"}

// Load reads the file_contexts at path, and those of its companions that exist.
func Load(path string) (*Policy, error) {
	p := &Policy{}
	for _, ending := range policyFiles {
		text, err := os.ReadFile(path + ending)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			p.add(ending, strings.Fields(line))
		}
	}
	// A plain path wins over every pattern.
	patterns := slices.DeleteFunc(slices.Clone(p.rules), func(r rule) bool { return r.literal })
	paths := slices.DeleteFunc(p.rules, func(r rule) bool { return !r.literal })
	p.rules = slices.Concat(patterns, paths)
	return p, nil
}

func (p *Policy) add(ending string, fields []string) {
	switch {
	case len(fields) < 2 || fields[0][0] == '#':
	case ending == ".subs":
		p.local = append(p.local, alias{fields[0], fields[1]})
	case ending == ".subs_dist":
		p.distribution = append(p.distribution, alias{fields[0], fields[1]})
	default:
		p.rules = append(p.rules, newRule(fields))
	}
}

func newRule(fields []string) rule {
	pattern := fields[0]
	r := rule{label: fields[len(fields)-1], prefix: literalPrefix(pattern), literal: isLiteral(pattern)}
	if len(fields) > 2 {
		r.kind = Kind(fields[1])
	}
	if r.label == "<<none>>" {
		r.label = ""
	}
	r.pattern = sync.OnceValues(func() (*regexp.Regexp, error) { return regexp.Compile("(?s)^" + pattern + "$") })
	return r
}

const operators = ".^$?*+|[({"

func isLiteral(pattern string) bool {
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '\\' {
			i++
		} else if strings.IndexByte(operators, pattern[i]) >= 0 {
			return false
		}
	}
	return true
}

func literalPrefix(pattern string) string {
	end := strings.IndexAny(pattern, operators+`\`)
	if end < 0 {
		return pattern
	}
	return pattern[:max(end-1, 0)] // The operator may make the character before it optional.
}

// Label returns the label for an absolute path with no links in it, or "" if the policy leaves that to the kernel.
func (p *Policy) Label(path string, kind Kind) (string, error) {
	path = substitute(substitute(path, p.local), p.distribution)
	for _, r := range slices.Backward(p.rules) {
		if r.kind != "" && r.kind != kind || !strings.HasPrefix(path, r.prefix) {
			continue
		}
		pattern, err := r.pattern()
		if err != nil {
			return "", fmt.Errorf("the SELinux policy has a rule for %s that can't be read: %w", r.prefix, err)
		}
		if pattern.MatchString(path) {
			return r.label, nil
		}
	}
	return "", nil
}

func substitute(path string, aliases []alias) string {
	for _, a := range slices.Backward(aliases) {
		rest, found := strings.CutPrefix(path, a.from)
		switch {
		case found && rest == "":
			return a.to
		case found && rest[0] == '/':
			return strings.TrimSuffix(a.to, "/") + rest
		}
	}
	return path
}
