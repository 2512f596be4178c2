package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// Upper is Python's str.upper, in which one character may become several.
func Upper(s string) string {
	if isASCII(s) {
		return strings.ToUpper(s)
	}
	return cases.Upper(language.Und).String(s)
}

// Lower is Python's str.lower.
func Lower(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	return cases.Lower(language.Und).String(s)
}

func caseFold(s string) string { return cases.Fold().String(s) }

func isUpper(r rune) bool { return unicode.IsUpper(r) || unicode.Is(unicode.Other_Uppercase, r) }
func isLower(r rune) bool { return unicode.IsLower(r) || unicode.Is(unicode.Other_Lowercase, r) }
func isCased(r rune) bool { return isUpper(r) || isLower(r) || unicode.IsTitle(r) }

// onlyIn reports whether s has cased characters, and all of them are of one case.
func onlyIn(isCase func(rune) bool) func(s string) bool {
	return func(s string) bool {
		other := func(r rune) bool { return isCased(r) && !isCase(r) }
		return strings.ContainsFunc(s, isCase) && !strings.ContainsFunc(s, other)
	}
}

func isTitled(s string) bool {
	inWord := false
	for _, r := range s {
		if isCased(r) && isLower(r) != inWord {
			return false
		}
		inWord = isCased(r)
	}
	return strings.ContainsFunc(s, isCased)
}

// recase writes each character of s in the case that choose gives: unicode.UpperCase, LowerCase or TitleCase.
func recase(s string, choose func(at int, r rune) int) string {
	var out strings.Builder
	out.Grow(len(s))
	for at, r := range s {
		switch to := choose(at, r); {
		case r < utf8.RuneSelf || !isCased(r):
			out.WriteRune(unicode.To(to, r))
		case to == unicode.UpperCase:
			out.WriteString(Upper(string(r)))
		case to == unicode.TitleCase:
			out.WriteString(cases.Title(language.Und).String(string(r)))
		case r == 'Σ' && endsWord(s[:at], s[at+len("Σ"):]):
			out.WriteRune('ς')
		default:
			out.WriteString(Lower(string(r)))
		}
	}
	return out.String()
}

// endsWord reports whether a sigma between the two texts takes its final form.
func endsWord(before, after string) bool {
	ignorable := func(r rune) bool {
		return strings.ContainsRune("'.:·’", r) || unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf, unicode.Lm, unicode.Sk)
	}
	previous, _ := utf8.DecodeLastRuneInString(strings.TrimRightFunc(before, ignorable))
	next, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(after, ignorable))
	return isCased(previous) && !isCased(next)
}

func title(s string) string {
	inWord := false
	return recase(s, func(_ int, r rune) int {
		first := !inWord
		inWord = isCased(r)
		if first {
			return unicode.TitleCase
		}
		return unicode.LowerCase
	})
}

func capitalize(s string) string {
	return recase(s, func(at int, _ rune) int {
		if at == 0 {
			return unicode.TitleCase
		}
		return unicode.LowerCase
	})
}

func swapCase(s string) string {
	return recase(s, func(_ int, r rune) int {
		switch {
		case isUpper(r):
			return unicode.LowerCase
		case isLower(r):
			return unicode.UpperCase
		}
		return unicode.TitleCase
	})
}
