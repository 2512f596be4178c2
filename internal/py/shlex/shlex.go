// Package shlex splits and quotes command lines as Python's shlex module does.
package shlex

import (
	"errors"
	"strings"
)

// The errors of Split, in Python's words.
var (
	ErrOpenQuote      = errors.New("no closing quotation")
	ErrTrailingEscape = errors.New("no escaped character")
)

// Split is shlex.split: it honours quotes and backslashes, and expands nothing.
func Split(s string) ([]string, error) { return split(s, false) }

// SplitComments is Split, except that an unquoted "#" starts a comment, even inside a word.
func SplitComments(s string) ([]string, error) { return split(s, true) }

func split(s string, comments bool) ([]string, error) {
	var (
		words  []string
		word   []byte
		inWord bool
	)
	endWord := func() {
		if inWord {
			words = append(words, string(word))
		}
		word, inWord = word[:0], false
	}
	for s != "" {
		c := s[0]
		s = s[1:]
		switch {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			endWord()
		case c == '#' && comments:
			endWord()
			_, s, _ = strings.Cut(s, "\n")
		case c == '\'' || c == '"':
			var err error
			if word, s, err = appendQuoted(word, s, c); err != nil {
				return nil, err
			}
			inWord = true
		case c != '\\':
			word, inWord = append(word, c), true
		case s == "":
			return nil, ErrTrailingEscape
		default:
			word, s, inWord = append(word, s[0]), s[1:], true
		}
	}
	endWord()
	return words, nil
}

// appendQuoted copies s up to the closing quote, and returns what follows that.
func appendQuoted(word []byte, s string, quote byte) ([]byte, string, error) {
	for i := 0; i < len(s); i++ {
		if s[i] == quote {
			return word, s[i+1:], nil
		}
		if quote == '"' && s[i] == '\\' && i+1 < len(s) && (s[i+1] == '"' || s[i+1] == '\\') {
			i++
		}
		word = append(word, s[i])
	}
	return nil, "", ErrOpenQuote
}

// Quote returns s in a form that a POSIX shell reads as one literal word.
func Quote(s string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	if s != "" && strings.TrimLeft(s, safe) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'"'"'`) + "'"
}

// Join quotes the words and puts spaces between them.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
