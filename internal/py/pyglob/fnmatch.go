// Package pyglob gives the answers of Python's fnmatch and glob modules. Unlike
// Go's path.Match, no pattern is an error, a backslash is an ordinary
// character, and a class is negated by "!".
package pyglob

import (
	"strings"
	"unicode/utf8"
)

// HasMagic reports whether pattern can match anything but itself.
func HasMagic(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// Match is fnmatch.fnmatchcase, with the pattern first. A wildcard matches "/" too.
func Match(pattern, name string) bool {
	// Only the latest star ever needs to take more, so the work is at most the product of the lengths.
	var afterStar, starTakesFrom string
	starred := false
	for name != "" {
		if rest, ok := strings.CutPrefix(pattern, "*"); ok {
			pattern, afterStar, starTakesFrom, starred = rest, rest, name, true
			continue
		}
		r, restOfName := cutRune(name)
		if rest, ok := matchOne(pattern, r); ok {
			pattern, name = rest, restOfName
			continue
		}
		if !starred {
			return false
		}
		_, starTakesFrom = cutRune(starTakesFrom)
		pattern, name = afterStar, starTakesFrom
	}
	return strings.TrimLeft(pattern, "*") == ""
}

// matchOne matches r against the first element of pattern, and returns the rest.
func matchOne(pattern string, r rune) (string, bool) {
	if pattern == "" {
		return "", false
	}
	first, rest := cutRune(pattern)
	if first == '[' {
		body, negated := strings.CutPrefix(rest, "!")
		// A "]" in first place is a member.
		if n := strings.IndexByte(body[min(1, len(body)):], ']') + 1; n > 0 {
			return body[n+1:], inClass(body[:n], r) != negated
		}
	}
	return rest, first == '?' || first == r
}

func inClass(class string, r rune) bool {
	for class != "" {
		low, rest := cutRune(class)
		high := low
		if len(rest) > 1 && rest[0] == '-' {
			high, rest = cutRune(rest[1:])
		}
		if low <= r && r <= high {
			return true
		}
		class = rest
	}
	return false
}

// cutRune splits off the first character. Bytes that are not UTF-8 stay distinct from one another.
func cutRune(s string) (rune, string) {
	r, size := utf8.DecodeRuneInString(s)
	if r == utf8.RuneError && size == 1 {
		r = 0xDC00 + rune(s[0])
	}
	return r, s[size:]
}
