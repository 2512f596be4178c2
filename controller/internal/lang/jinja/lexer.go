package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEOF tokenKind = iota
	tokenText
	tokenPrint // Opens {{ }}.
	tokenBlock // Opens {% %}.
	tokenClose
	tokenName
	tokenString // The text is what stands between the quotes.
	tokenNumber
	tokenOperator
)

type token struct {
	kind tokenKind
	at   int
	text string
}

// span is where one tag lies in the source.
type span struct{ from, to int }

// lexer splits a whole template into tokens. It fails by panicking with a syntaxError.
type lexer struct {
	Syntax
	source string
	at     int
	tokens []token
	tags   []span
}

func (l *lexer) emit(kind tokenKind, at int, text string) {
	l.tokens = append(l.tokens, token{kind, at, text})
}

func (l *lexer) take(prefix string) bool {
	found := strings.HasPrefix(l.source[l.at:], prefix)
	if found {
		l.at += len(prefix)
	}
	return found
}

func (l *lexer) skipSpace() {
	l.at = len(l.source) - len(strings.TrimLeftFunc(l.source[l.at:], IsSpace))
}

func (l *lexer) template() {
	for l.at < len(l.source) {
		start, opener := l.nextOpener()
		from := l.at
		l.at = start + len(opener)
		switch opener {
		case "":
			l.text(from, start)
		case l.VariableStart:
			l.textBeforeTag(from, start, false)
			l.tag(tokenPrint, start, l.VariableEnd)
		case l.BlockStart:
			l.textBeforeTag(from, start, l.LstripBlocks)
			if !l.raw(start) {
				l.tag(tokenBlock, start, l.BlockEnd)
			}
		case l.CommentStart:
			l.textBeforeTag(from, start, l.LstripBlocks)
			l.comment(start)
		default:
			l.text(from, from+len(strings.TrimRight(l.source[from:start], " \t\v")))
			l.line(start, opener)
		}
	}
	l.emit(tokenEOF, len(l.source), "")
}

// nextOpener finds the next delimiter; of two at one place, the longer.
func (l *lexer) nextOpener() (at int, opener string) {
	openers := []string{l.VariableStart, l.BlockStart, l.CommentStart, l.LineStatement, l.LineComment}
	var firsts [256]bool
	for _, o := range openers {
		if o != "" {
			firsts[o[0]] = true
		}
	}
	for at = l.at; at < len(l.source); at++ {
		if !firsts[l.source[at]] {
			continue
		}
		for _, o := range openers {
			if len(o) > len(opener) && strings.HasPrefix(l.source[at:], o) && (o != l.LineStatement || l.startsLine(at)) {
				opener = o
			}
		}
		if opener != "" {
			break
		}
	}
	return at, opener
}

func (l *lexer) startsLine(at int) bool {
	before := strings.TrimRight(l.source[:at], " \t\v")
	return before == "" || before[len(before)-1] == '\n'
}

func (l *lexer) text(from, to int) {
	if from < to {
		l.emit(tokenText, from, l.source[from:to])
	}
}

// textBeforeTag emits the text that precedes a tag, stripped as the tag's sign asks.
func (l *lexer) textBeforeTag(from, to int, lstrip bool) {
	text := l.source[from:to]
	switch {
	case l.take("-"):
		text = strings.TrimRightFunc(text, IsSpace)
	case l.take("+"):
	case lstrip:
		lineStart := strings.LastIndexByte(text, '\n') + 1
		if (lineStart > 0 || from == 0 || l.source[from-1] == '\n') && strings.TrimFunc(text[lineStart:], IsSpace) == "" {
			text = text[:lineStart]
		}
	}
	l.text(from, from+len(text))
}

// close takes a closing delimiter, with its sign and the space that it strips.
func (l *lexer) close(closer string, trim bool) bool {
	rest := l.source[l.at:]
	switch {
	case rest != "" && rest[0] == '-' && strings.HasPrefix(rest[1:], closer):
		l.at += 1 + len(closer)
		l.skipSpace()
	case rest != "" && rest[0] == '+' && closer != l.VariableEnd && strings.HasPrefix(rest[1:], closer):
		l.at += 1 + len(closer)
	case l.take(closer):
		if trim {
			l.take("\n")
		}
	default:
		return false
	}
	return true
}

func (l *lexer) comment(start int) {
	end := strings.Index(l.source[l.at:], l.CommentEnd)
	if end < 0 {
		failAt(start, "this comment has no closing %s", l.CommentEnd)
	}
	if l.at += end; end > 0 && (l.source[l.at-1] == '-' || l.source[l.at-1] == '+') {
		l.at--
	}
	l.close(l.CommentEnd, l.TrimBlocks)
}

func (l *lexer) line(start int, opener string) {
	if opener == l.LineStatement {
		l.tag(tokenBlock, start, "\n")
		from := l.at
		if l.skipSpace(); l.at < len(l.source) { // Blank lines go with the statement.
			l.at = from + strings.LastIndexByte(l.source[from:l.at], '\n') + 1
		}
	} else {
		comment, _, _ := strings.Cut(l.source[l.at:], "\n")
		l.at += len(comment)
	}
}

// bareTag takes the rest of a tag if it holds nothing but word.
func (l *lexer) bareTag(word string, trim bool) bool {
	back := l.at
	if l.skipSpace(); l.take(word) {
		if l.skipSpace(); l.close(l.BlockEnd, trim) {
			return true
		}
	}
	l.at = back
	return false
}

func (l *lexer) raw(start int) bool {
	if !l.bareTag("raw", false) {
		return false
	}
	for from := l.at; ; {
		next := strings.Index(l.source[l.at:], l.BlockStart)
		if next < 0 {
			failAt(start, "this raw block has no endraw")
		}
		to := l.at + next
		l.at = to + len(l.BlockStart)
		_ = l.take("-") || l.take("+")
		if l.bareTag("endraw", l.TrimBlocks) {
			end := l.at
			l.at = to + len(l.BlockStart)
			l.textBeforeTag(from, to, l.LstripBlocks)
			l.at = end
			return true
		}
	}
}

// tag reads tokens up to closer or, if that is empty, to the end of the source.
func (l *lexer) tag(kind tokenKind, start int, closer string) {
	l.emit(kind, start, "")
	for open := 0; ; {
		at := l.at
		atEnd := at == len(l.source)
		if atEnd && closer != "" && closer != "\n" {
			failAt(start, "this tag has no closing %s", closer)
		}
		if atEnd || open == 0 && closer != "" && l.close(closer, kind == tokenBlock && l.TrimBlocks && closer != "\n") {
			l.emit(tokenClose, at, closer)
			l.tags = append(l.tags, span{start, l.at})
			return
		}
		open = l.token(open)
	}
}

// token reads one token or space, and returns how many brackets are then open.
func (l *lexer) token(open int) int {
	rest := l.source[l.at:]
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case IsSpace(r):
	case r == '"' || r == '\'':
		if size = quotedLength(rest); size < 0 {
			failAt(l.at, "this string has no closing quote")
		}
		l.emit(tokenString, l.at, rest[1:size-1])
	case isDigit(rest[0]):
		size = numberLength(rest, l.at > 0 && l.source[l.at-1] == '.')
		l.emit(tokenNumber, l.at, rest[:size])
	case r == '_' || unicode.IsLetter(r):
		size = len(rest) - len(strings.TrimLeftFunc(rest, isNamePart))
		l.emit(tokenName, l.at, rest[:size])
	default:
		switch rest[:min(2, len(rest))] {
		case "//", "**", "==", "!=", ">=", "<=":
			size = 2
		default:
			if !strings.ContainsRune("+-/*%~[](){}><=.:|,;", r) {
				failAt(l.at, "unexpected character %q", r)
			}
		}
		l.emit(tokenOperator, l.at, rest[:size])
		if strings.ContainsRune("([{", r) {
			open++
		} else if strings.ContainsRune(")]}", r) {
			if open--; open < 0 {
				failAt(l.at, "unexpected '%c'", r)
			}
		}
	}
	l.at += size
	return open
}

func isNamePart(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}
