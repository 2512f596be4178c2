package jinja

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// formatSpec is how one value is laid out, by str.format or by %.
type formatSpec struct {
	fill                        string
	align, sign, grouping, verb byte
	alternate                   bool
	width                       int
	precision                   int // -1 if not given.
	digits                      int // The fewest digits of an integer, which only % can ask for.
}

const maxPrecision = 1 << 16

// cutNumber takes digits off the front of text. Too many give a number past every limit.
func cutNumber(text string) (n int, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	n, _ = strconv.Atoi(text[:len(text)-len(rest)])
	return n, rest
}

func parseFormatSpec(text string) (formatSpec, error) {
	spec, rest := formatSpec{precision: -1}, text
	take := func(set string) (found byte) {
		if rest != "" && strings.IndexByte(set, rest[0]) >= 0 {
			found, rest = rest[0], rest[1:]
		}
		return found
	}
	if _, size := utf8.DecodeRuneInString(rest); size < len(rest) && strings.IndexByte("<>^=", rest[size]) >= 0 {
		spec.fill, rest = rest[:size], rest[size:]
	}
	spec.align, spec.sign, spec.alternate = take("<>^="), take("+- "), take("#") != 0
	if take("0") != 0 {
		spec.fill = cmp.Or(spec.fill, "0")
	}
	spec.width, rest = cutNumber(rest)
	if spec.grouping = take(",_"); take(".") != 0 {
		spec.precision, rest = cutNumber(rest)
	}
	if spec.verb = take("sbcdoxXneEfFgG%"); rest != "" {
		return spec, fmt.Errorf("'%s' is not a valid format specifier", text)
	}
	return spec, nil
}

// pad fills up to the width. With = alignment the fill goes between prefix and body.
func (s formatSpec) pad(prefix, body string) (string, error) {
	if s.width > MaxText {
		return "", errHugeText
	}
	gap := max(0, max(0, s.width)-len(prefix)-utf8.RuneCountInString(body))
	fill := func(n int) string { return strings.Repeat(cmp.Or(s.fill, " "), n) }
	switch s.align {
	case '>':
		return fill(gap) + prefix + body, nil
	case '^':
		return fill(gap/2) + prefix + body + fill(gap-gap/2), nil
	case '=':
		return prefix + fill(gap) + body, nil
	}
	return prefix + body + fill(gap), nil
}

func (s formatSpec) text(text string) (string, error) {
	if s.precision >= 0 && s.precision < utf8.RuneCountInString(text) {
		text = strings.Join(characters(text)[:s.precision], "")
	}
	return s.pad("", text)
}

func (s formatSpec) refuse(v Value) (string, error) {
	return "", cmp.Or(Defined(v), fmt.Errorf("a value of type %s can't be formatted with '%c'", value.TypeName(v), cmp.Or(s.verb, ':')))
}

func (s formatSpec) number(v Value) (string, error) {
	if max(s.precision, s.digits) > maxPrecision {
		return "", fmt.Errorf("the precision is above the limit of %d", maxPrecision)
	}
	n, isInt := asBig(v)
	f, isNumber := AsFloat(v)
	asFloat := strings.IndexByte("eEfFgG%", s.verb) >= 0
	var prefix, body string
	switch {
	case isInt && s.verb == 'c' && n.IsUint64() && n.Uint64() <= unicode.MaxRune:
		body = string(rune(n.Int64()))
	case isInt && !asFloat && s.verb != 's' && s.verb != 'c':
		prefix, body = s.integer(n)
	case isNumber && (asFloat || s.verb == 0 || s.verb == 'n'):
		body = s.float(math.Abs(f))
	default:
		return s.refuse(v)
	}
	if math.Signbit(f) && !math.IsNaN(f) {
		prefix = "-" + prefix
	} else if s.sign == '+' || s.sign == ' ' {
		prefix = string(s.sign) + prefix
	}
	if s.align == 0 && s.fill == "0" {
		s.align = '='
	}
	s.align = cmp.Or(s.align, '>')
	return s.pad(prefix, s.grouped(body, len(prefix)))
}

func (s formatSpec) base() int {
	return cmp.Or(map[byte]int{'b': 2, 'o': 8, 'x': 16, 'X': 16}[s.verb], 10)
}

func (s formatSpec) integer(n *big.Int) (prefix, body string) {
	body = new(big.Int).Abs(n).Text(s.base())
	if s.verb == 'X' {
		body = strings.ToUpper(body)
	}
	if s.alternate && s.base() != 10 {
		prefix = "0" + string(s.verb)
	}
	return prefix, strings.Repeat("0", max(0, s.digits-len(body))) + body
}

func (s formatSpec) float(f float64) (body string) {
	precision := s.precision
	if precision < 0 {
		precision = 6
	}
	switch verb := byte(unicode.ToLower(rune(s.verb))); {
	case math.IsInf(f, 0) || math.IsNaN(f) || verb == 0 && s.precision < 0:
		body = value.Repr(f)
	case verb == '%':
		body = strconv.FormatFloat(f*100, 'f', precision, 64) + "%"
	case verb == 'e' || verb == 'f':
		if body = strconv.FormatFloat(f, verb, precision, 64); s.alternate && verb == 'f' && precision == 0 {
			body += "."
		}
	default:
		body = s.general(f, max(precision, 1))
	}
	if unicode.IsUpper(rune(s.verb)) {
		return strings.ToUpper(body)
	}
	return body
}

// general is the g format or, with no verb, the like that always shows a fraction.
func (s formatSpec) general(f float64, precision int) string {
	digits, suffix, _ := strings.Cut(strconv.FormatFloat(f, 'e', precision-1, 64), "e")
	exponent, _ := strconv.Atoi(suffix)
	fixed := exponent >= -4 && exponent < precision && (s.verb != 0 || exponent < precision-1)
	if suffix = "e" + suffix; fixed {
		digits, suffix = strconv.FormatFloat(f, 'f', precision-1-exponent, 64), ""
	}
	if strings.Contains(digits, ".") && !s.alternate {
		digits = strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
	}
	if fixed && s.verb == 0 && !strings.Contains(digits, ".") {
		suffix = ".0"
	}
	return digits + suffix
}

// grouped puts separators among the leading digits, and among any zeros that pad them.
func (s formatSpec) grouped(body string, prefixLength int) string {
	if s.grouping == 0 {
		return body
	}
	size, rest := 4, ""
	if s.base() == 10 {
		size, rest = 3, strings.TrimLeft(body, "0123456789")
	}
	digits := body[:len(body)-len(rest)]
	if s.fill == "0" && s.align == '=' {
		room := min(s.width, maxPrecision) - prefixLength - len(rest)
		digits = strings.Repeat("0", max(0, room-(room-1)/(size+1)-len(digits))) + digits
	}
	var out []byte
	for i := range len(digits) {
		if i > 0 && (len(digits)-i)%size == 0 {
			out = append(out, s.grouping)
		}
		out = append(out, digits[i])
	}
	return string(out) + rest
}
