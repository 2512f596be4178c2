package yaml

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	goyaml "go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// maxDigits is Python's limit too. Longer numbers take quadratic time to read.
const maxDigits = 4300

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + expr + `)$`) })
}

// The forms of yaml.org/type, as Ansible reads them.
var (
	intForm   = pattern(`[-+]?(?:0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(?::[0-5]?\d)*)`)
	floatForm = pattern(`(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*` +
		`|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)`)
	timeForm = pattern(`(\d{4})-(\d\d?)-(\d\d?)` +
		`(?:(?:[Tt]|[ \t]+)(\d\d?):(\d\d):(\d\d)(?:\.(\d*))?(?:[ \t]*(Z|([-+])(\d\d?)(?::(\d\d))?))?)?`)
)

// ImplicitTag is the type that text has when it is written without quotes, such
// as "!!int" or "!!str".
func ImplicitTag(text string) string {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return "!!null"
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON",
		"no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return "!!bool"
	case "=":
		return "!!value"
	case "<<":
		return "!!merge"
	}
	switch {
	case !strings.ContainsAny(text[:1], "0123456789+-.") || strings.Count(text, ".") > 1:
		return "!!str"
	case intForm().MatchString(text):
		return "!!int"
	case floatForm().MatchString(text):
		return "!!float"
	case len(text) >= len(time.DateOnly) && timeForm().MatchString(text):
		return "!!timestamp"
	}
	return "!!str"
}

func (b *builder) scalar(n *goyaml.Node, tag string) (value.Value, error) {
	// Ansible types the text after !unsafe as if it had no quotes.
	if tag == "" && n.Style == 0 || tag == "!unsafe" {
		tag = ImplicitTag(n.Value)
	}
	var v value.Value
	var err error
	switch tag {
	case "", "!!str", "!!python/unicode", "!!python/str":
		if b.authored && b.unsafe {
			return value.MarkUnsafe(n.Value), nil
		}
		if b.authored && value.HasJinja(n.Value) {
			return value.Authored(n.Value, b.contentPos(n)), nil
		}
		return n.Value, nil
	case "!vault", "!vault-encrypted":
		return b.vaulted(n.Value, b.pos(n)), nil
	case "!!null":
	case "!!bool":
		v, err = parseBool(n.Value)
	case "!!int":
		v, err = parseInt(n.Value)
	case "!!float":
		v, err = parseFloat(n.Value)
	case "!!timestamp":
		v, err = parseTime(n.Value)
	case "!!binary":
		var data []byte
		data, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(n.Value), ""))
		v = string(data)
	case "!!value", "!!merge":
		err = errors.New("YAML reserves it")
	default:
		return nil, b.unknownTag(n)
	}
	if err != nil {
		return nil, b.errorf(n, "can't read %.40q: %w", n.Value, err).WithHint("if it is meant as text, put it in quotes")
	}
	return v, nil
}

// contentPos is where a scalar's text starts, past its quote or block header.
func (b *builder) contentPos(n *goyaml.Node) diag.Pos {
	pos := b.pos(n)
	switch {
	case n.Style&(goyaml.LiteralStyle|goyaml.FoldedStyle) != 0:
		pos.Line++
		line := b.line(pos.Line)
		pos.Col = 1 + len(line) - len(strings.TrimLeft(line, " "))
	case n.Style&(goyaml.SingleQuotedStyle|goyaml.DoubleQuotedStyle) != 0:
		pos.Col++
	}
	return pos
}

func parseBool(text string) (value.Value, error) {
	switch strings.ToLower(text) {
	case "yes", "true", "on":
		return true, nil
	case "no", "false", "off":
		return false, nil
	}
	return nil, errors.New("it is not a boolean")
}

// unsigned strips a number of its sign and underscores.
func unsigned(text string) (digits string, sign int) {
	text = strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	if rest, ok := strings.CutPrefix(text, "-"); ok {
		return rest, -1
	}
	return strings.TrimPrefix(text, "+"), 1
}

func parseInt(text string) (value.Value, error) {
	digits, sign := unsigned(text)
	if len(digits) > maxDigits {
		return nil, fmt.Errorf("a number may have at most %d digits", maxDigits)
	}
	total, base := new(big.Int), 0 // Base 0 knows 0b, 0x and a leading 0.
	for part := range strings.SplitSeq(digits, ":") {
		n, ok := new(big.Int).SetString(part, base)
		if !ok {
			return nil, errors.New("it is not an integer")
		}
		total.Mul(total, big.NewInt(60)).Add(total, n)
		base = 10
	}
	return value.Int(total.Mul(total, big.NewInt(int64(sign)))), nil
}

func parseFloat(text string) (value.Value, error) {
	digits, sign := unsigned(strings.ToLower(text))
	switch digits {
	case ".inf":
		return math.Inf(sign), nil
	case ".nan":
		return math.NaN(), nil
	}
	total := 0.0
	for part := range strings.SplitSeq(digits, ":") {
		f, err := strconv.ParseFloat(part, 64)
		if errors.Is(err, strconv.ErrSyntax) {
			return nil, errors.New("it is not a number")
		}
		total = total*60 + f
	}
	return total * float64(sign), nil
}

func parseTime(text string) (value.Value, error) {
	m := timeForm().FindStringSubmatch(text)
	if m == nil {
		return nil, errors.New("it is not a date")
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // A part that is left out is 0.
		return n
	}
	year, month, day := number(m[1]), time.Month(number(m[2])), number(m[3])
	hour, minute, second := number(m[4]), number(m[5]), number(m[6])
	microseconds := number((m[7] + "000000")[:6])
	offset := number(m[9]+m[10])*3600 + number(m[9]+m[11])*60
	zone := time.UTC
	if offset != 0 {
		zone = time.FixedZone("", offset)
	}
	t := time.Date(year, month, day, hour, minute, second, microseconds*1000, zone)
	if year == 0 || t.Month() != month || t.Day() != day || hour > 23 || minute > 59 || second > 59 || max(offset, -offset) >= 24*3600 {
		return nil, errors.New("there is no such date or time")
	}
	return value.Date{Time: t, HasTime: m[4] != "", HasZone: m[8] != ""}, nil
}
