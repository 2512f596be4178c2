// Package pyre gives the answers of Python's re module. A pattern is
// translated for the regexp2 engine, compiled once, and run under a time limit.
//
// Positions are byte offsets. A byte that is not valid UTF-8 counts as one
// character, and is never altered.
package pyre

import (
	"errors"
	"fmt"
	"strings"
	"sync"
)

// Flags are the options of a pattern, combined with |.
type Flags uint8

// The flags mean what Python's of the same name do.
const (
	IgnoreCase Flags = 1 << iota
	Multiline
	DotAll
	Verbose
	ASCII
	// Bytes acts as a Python bytes pattern: every byte is one character. It implies ASCII.
	Bytes
)

const maxCached = 4096

// ErrRunaway is wrapped by the error of a search that met the limit of time or memory.
var ErrRunaway = errors.New("it backtracks too much on this text, past the limit of time or memory")

// Regexp is a compiled pattern, safe for concurrent use.
type Regexp struct {
	pattern string
	flags   Flags
	groups  int
	names   map[string]int
	// Each kind of search has its own program.
	anywhere, atStart, whole, nonEmptyHere *program
}

type cacheKey struct {
	pattern string
	flags   Flags
}

var cache struct {
	sync.RWMutex
	compiled map[cacheKey]*Regexp
}

// Compile parses a pattern in Python's syntax. Results are cached.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	key := cacheKey{pattern, flags}
	cache.RLock()
	re := cache.compiled[key]
	cache.RUnlock()
	if re != nil {
		return re, nil
	}
	re, err := compile(pattern, flags)
	if err != nil {
		return nil, fmt.Errorf("the regular expression %s is not valid: %w", quote(pattern), err)
	}
	cache.Lock()
	defer cache.Unlock()
	if cache.compiled == nil || len(cache.compiled) >= maxCached {
		cache.compiled = map[cacheKey]*Regexp{}
	}
	cache.compiled[key] = re
	return re, nil
}

func compile(pattern string, flags Flags) (*Regexp, error) {
	if flags&Bytes != 0 {
		flags |= ASCII
	}
	t := translator{src: decode(nil, pattern, flags), flags: flags}
	expr, err := t.translate()
	if err != nil {
		return nil, err
	}
	re := &Regexp{
		pattern: pattern, flags: flags, groups: t.groups, names: t.names,
		anywhere:     newProgram(expr, t.options()),
		atStart:      newProgram(`\A(?:`+expr+`)`, t.options()),
		whole:        newProgram(`\A(?:`+expr+`)\z`, t.options()),
		nonEmptyHere: newProgram(`\G(?:`+expr+`)(?!\G)`, t.options()),
	}
	_, err = re.anywhere.usual()
	return re, err
}

// String returns the pattern as it was written.
func (re *Regexp) String() string { return re.pattern }

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int { return re.groups }

// GroupIndex returns the number of the group with that name.
func (re *Regexp) GroupIndex(name string) (int, bool) {
	i, ok := re.names[name]
	return i, ok
}

// failure words an error of the engine, which can only be one of its limits.
func (re *Regexp) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the regular expression %s was stopped: %w; look for a repeat inside a repeat, such as (a+)+",
		quote(re.pattern), ErrRunaway)
}

// Escape is re.escape.
func Escape(s string) string {
	var b strings.Builder
	for i := range len(s) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", s[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// quote shows a pattern in a message, without doubling its backslashes.
func quote(pattern string) string {
	return strings.ReplaceAll(fmt.Sprintf("%.200q", pattern), `\\`, `\`)
}
