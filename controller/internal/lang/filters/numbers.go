package filters

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/py/pymath"
)

// maxDigits is Python's limit too. Longer numbers take quadratic time to read.
const maxDigits = 4300

func numberFilters() filterTable {
	return filterTable{
		"int":   shallow(toInt),
		"float": shallow(toFloat),
		"abs":   strict(absolute),
		"round": strict(round),
		"log":   strict(withInput(asOperand, logarithm)),
		"pow":   strict(withInput(asOperand, power)),
		"root":  strict(withInput(asOperand, root)),
	}
}

func asOperand(in Value) (float64, error) {
	number, err := asNumber(in)
	if err != nil && !jinja.IsUndefined(err) {
		return 0, fmt.Errorf("it can only be used on numbers: %w", err) // Playbooks look for these words in msg.
	}
	return number, err
}

func toInt(c *jinja.Call, in Value) (Value, error) {
	var fallback, base Value = 0, 10
	if err := c.Unpack("default?", &fallback, "base?", &base); err != nil {
		return nil, err
	}
	switch in := value.Decoded(in).(type) {
	case int, *big.Int, bool:
		return integer(in), nil
	case string:
		if base, ok := jinja.AsInt(base); ok {
			if n, ok := parseInt(in, base); ok {
				return n, nil
			}
		}
	}
	f, ok := floatOf(in)
	if !ok || math.IsNaN(f) || math.IsInf(f, 0) {
		return fallback, nil
	}
	return truncated(f), nil
}

// integer turns a bool into 0 or 1, and leaves the rest.
func integer(v Value) Value {
	if _, ok := v.(bool); ok {
		return value.HashKey(v)
	}
	return v
}

// truncated is the whole part of a finite number.
func truncated(f float64) Value {
	if math.Abs(f) < 1<<62 {
		return int(f)
	}
	n, _ := big.NewFloat(f).Int(nil)
	return value.Int(n)
}

func asBig(v Value) (*big.Int, bool) {
	switch n := integer(v).(type) {
	case int:
		return big.NewInt(int64(n)), true
	case *big.Int:
		return n, true
	}
	return nil, false
}

// numeral trims text, and writes the digits of other scripts as 0 to 9.
func numeral(text string) string {
	return strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII || !unicode.IsDigit(r) {
			return r
		}
		first := r // Unicode has each script's digits in a row, from zero.
		for unicode.IsDigit(first - 1) {
			first--
		}
		return '0' + (r-first)%10
	}, strings.TrimFunc(text, jinja.IsSpace))
}

// parseInt is Python's int(text, base).
func parseInt(text string, base int) (Value, bool) {
	if n, err := strconv.Atoi(text); err == nil && base == 10 {
		return n, true
	}
	text = strings.ToLower(numeral(text))
	digits := strings.TrimLeft(text, "+-")
	sign := text[:len(text)-len(digits)]
	for prefix, itsBase := range map[string]int{"0b": 2, "0o": 8, "0x": 16} {
		if rest, ok := strings.CutPrefix(text[len(sign):], prefix); ok && (base == 0 || base == itsBase) {
			digits, base = strings.TrimPrefix(rest, "_"), itsBase
		}
	}
	base = cmp.Or(base, 10)
	groups := strings.Split(digits, "_")
	if base < 2 || base > 36 || len(digits) > maxDigits || slices.Contains(groups, "") || strings.ContainsAny(digits, "+-") {
		return nil, false
	}
	n, ok := new(big.Int).SetString(sign+strings.Join(groups, ""), base)
	if !ok {
		return nil, false
	}
	return value.Int(n), true
}

var groupedFloatForm = lazyRegexp(`^[-+]?(?:\d+(?:_\d+)*)?(?:\.(?:\d+(?:_\d+)*)?)?(?:[eE][-+]?\d+(?:_\d+)*)?$`)

// floatOf is Python's float(v).
func floatOf(v Value) (float64, bool) {
	text, ok := value.Decoded(v).(string)
	if !ok {
		return jinja.AsFloat(v)
	}
	text = numeral(text)
	if strings.Contains(text, "_") && groupedFloatForm().MatchString(text) {
		text = strings.ReplaceAll(text, "_", "")
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, !errors.Is(err, strconv.ErrSyntax) && !strings.ContainsAny(text, "xX_")
}

func toFloat(c *jinja.Call, in Value) (Value, error) {
	var fallback Value = 0.0
	err := c.Unpack("default?", &fallback)
	if f, ok := floatOf(in); ok {
		return f, err
	}
	return fallback, err
}

func absolute(c *jinja.Call, in Value) (Value, error) {
	if f, ok := in.(float64); ok {
		return math.Abs(f), c.Unpack()
	}
	n, ok := asBig(in)
	if !ok {
		return nil, mustBe("its input", "a number", in)
	}
	return value.Int(new(big.Int).Abs(n)), c.Unpack()
}

func round(c *jinja.Call, in Value) (Value, error) {
	const beyondFloats = 400 // More decimal places than any float has, either side of the point.
	precision, method := 0, "common"
	if err := c.Unpack("precision?", &precision, "method?", &method); err != nil {
		return nil, err
	}
	f, err := asNumber(in)
	if err != nil {
		return nil, err
	}
	precision = min(max(precision, -beyondFloats), beyondFloats)
	if method == "common" {
		return roundToEven(in, f, precision), nil
	}
	scale, direction := math.Pow10(precision), math.Floor
	if method == "ceil" {
		direction = math.Ceil
	}
	// Adding zero turns -0.0 into the 0.0 that Python gives.
	return direction(f*scale)/scale + 0, oneOf("method", method, "common", "ceil", "floor")
}

// roundToEven is Python's round: exact, and of the same type as in.
func roundToEven(in Value, f float64, precision int) Value {
	exact := new(big.Rat)
	n, isInt := asBig(in)
	if isInt {
		exact.SetInt(n)
	} else if exact.SetFloat64(f) == nil {
		return f
	}
	scale, _ := new(big.Rat).SetString("1e" + strconv.Itoa(precision))
	exact.Mul(exact, scale)
	whole, rest := new(big.Int).DivMod(exact.Num(), exact.Denom(), new(big.Int))
	if half := rest.Lsh(rest, 1).Cmp(exact.Denom()); half > 0 || half == 0 && whole.Bit(0) == 1 {
		whole.Add(whole, big.NewInt(1))
	}
	exact.SetInt(whole).Quo(exact, scale)
	if isInt {
		return value.Int(exact.Num())
	}
	rounded, _ := exact.Float64()
	return math.Copysign(rounded, f)
}

// finite refuses a result that Python's math module refuses.
func finite(f float64) (Value, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return nil, errors.New("the result is too large, or is not a real number")
	}
	return f, nil
}

func logarithm(c *jinja.Call, x float64) (Value, error) {
	base := math.E
	if err := c.Unpack("base?", &base); err != nil {
		return nil, err
	}
	if base <= 0 {
		return nil, errors.New("the base must be positive")
	}
	if base == 10 {
		return finite(pymath.Log10(x))
	}
	return finite(pymath.Log(x) / pymath.Log(base))
}

func power(c *jinja.Call, x float64) (Value, error) {
	var exponent float64
	if err := c.Unpack("y", &exponent); err != nil {
		return nil, err
	}
	return finite(pymath.Pow(x, exponent))
}

func root(c *jinja.Call, x float64) (Value, error) {
	degree := 2.0
	if err := c.Unpack("base?", &degree); err != nil {
		return nil, err
	}
	if degree == 0 {
		return nil, errors.New("the base can't be zero")
	}
	return finite(pymath.Pow(x, 1/degree))
}
