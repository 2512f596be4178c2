package jinja

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// quotedLength is the length of the quoted string that starts text, or -1.
func quotedLength(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			return i + 1
		}
	}
	return -1
}

// numberLength is the length of the number that starts text. After a dot it is
// an index, so that a.0.1 holds no fraction.
func numberLength(text string, afterDot bool) int {
	digits := func(at int, set string) int {
		for at < len(text) {
			next := at
			if text[at] == '_' && at+1 < len(text) {
				next++
			}
			if strings.IndexByte(set, text[next]) < 0 {
				break
			}
			at = next + 1
		}
		return at
	}
	const decimal = "0123456789"
	if len(text) > 2 && text[0] == '0' && strings.IndexByte("xXoObB", text[1]) >= 0 {
		if end := digits(2, decimal+"abcdefABCDEF"); end > 2 {
			return end
		}
	}
	end := digits(0, decimal)
	if afterDot {
		return end
	}
	if end+1 < len(text) && text[end] == '.' && isDigit(text[end+1]) {
		end = digits(end+1, decimal)
	}
	if end+1 < len(text) && text[end]|0x20 == 'e' {
		exponent := end + 1
		if text[exponent] == '+' || text[exponent] == '-' {
			exponent++
		}
		if exponent < len(text) && isDigit(text[exponent]) {
			end = digits(exponent, decimal)
		}
	}
	return end
}

func parseNumber(text string) (Value, error) {
	if len(text) > maxIntBits/4 {
		return nil, errHugeInt
	}
	text = strings.ReplaceAll(text, "_", "")
	based := len(text) > 2 && strings.IndexByte("xXoObB", text[1]) >= 0
	if !based && strings.ContainsAny(text, ".eE") {
		f, _ := strconv.ParseFloat(text, 64) // Out of range gives infinity, as in Python.
		return f, nil
	}
	if !based && text[0] == '0' && strings.Trim(text, "0") != "" {
		return nil, fmt.Errorf("a number can't start with 0: write '%s' in quotes", text)
	}
	n, ok := new(big.Int).SetString(text, 0)
	if !ok {
		return nil, fmt.Errorf("%s is not a number", text)
	}
	return value.Int(n), nil
}

// unescape reads Python's backslash escapes. One that it doesn't know stays as it is.
func unescape(text string) (string, error) {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, `\`)
		if !found && out.Len() == 0 {
			return text, nil
		}
		out.WriteString(before)
		if rest == "" {
			return out.String(), nil
		}
		size := 1
		if i := strings.IndexByte(`\'"abfnrtv`, rest[0]); i >= 0 {
			out.WriteByte("\\'\"\a\b\f\n\r\t\v"[i])
		} else if i := strings.IndexByte("xuU", rest[0]); i >= 0 {
			size += 2 << i
			code, err := strconv.ParseUint(rest[1:min(size, len(rest))], 16, 32)
			if err != nil || size > len(rest) || code > unicode.MaxRune {
				return "", errors.New(`the escape \` + rest[:1] + " needs " + strconv.Itoa(size-1) + " hexadecimal digits")
			}
			out.WriteRune(rune(code))
		} else if octal := rest[:min(3, len(rest))]; '0' <= rest[0] && rest[0] <= '7' {
			size = len(octal) - len(strings.TrimLeft(octal, "01234567"))
			code, _ := strconv.ParseUint(rest[:size], 8, 16)
			out.WriteRune(rune(code))
		} else if rest[0] != '\n' {
			out.WriteByte('\\')
			size = 0
		}
		text = rest[size:]
	}
}
