package jinja

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/py/pymath"
)

var errZeroDivision = errors.New("division by zero")

// operation applies an operator, and charges for its result.
type operation func(b *budget, left, right Value) (Value, error)

func arithmetic(operator string) operation {
	switch operator {
	case "+":
		return (*budget).add
	case "-":
		return charged(Sub)
	case "*":
		return charged(Mul)
	case "/":
		return charged(Div)
	case "//":
		return charged(FloorDiv)
	case "%":
		return charged(Mod)
	}
	return charged(Pow)
}

func charged(apply func(left, right Value) (Value, error)) operation {
	return func(b *budget, left, right Value) (Value, error) {
		result, err := apply(left, right)
		if err != nil {
			return nil, err
		}
		return result, b.spendOn(result)
	}
}

func unsupported(operator string, a, b Value) error {
	return cmp.Or(Defined(a), Defined(b),
		fmt.Errorf("unsupported operand type(s) for %s: '%s' and '%s'", operator, value.TypeName(a), value.TypeName(b)))
}

func asBig(v Value) (*big.Int, bool) {
	if n, ok := AsInt(v); ok {
		return big.NewInt(int64(n)), true
	}
	n, ok := v.(*big.Int)
	return n, ok
}

// small reads two integers whose sum and product can't overflow.
func small(a, b Value) (x, y int, ok bool) {
	x, xOK := AsInt(a)
	y, yOK := AsInt(b)
	return x, y, xOK && yOK && x == int(int32(x)) && y == int(int32(y))
}

// numeric applies an operator to two integers of any size, or else to two floats.
func numeric(operator string, a, b Value, ints func(z, x, y *big.Int) *big.Int, floats func(x, y float64) float64) (Value, error) {
	if x, ok := asBig(a); ok && ints != nil {
		if y, ok := asBig(b); ok {
			z := ints(new(big.Int), x, y)
			if z.BitLen() > maxIntBits {
				return nil, errHugeInt
			}
			return value.Int(z), nil
		}
	}
	x, xOK := AsFloat(a)
	y, yOK := AsFloat(b)
	if !xOK || !yOK {
		return timeArithmetic(operator, a, b)
	}
	return floats(x, y), nil
}

// Add is Python's a + b.
func Add(a, b Value) (Value, error) {
	if x, y, ok := small(a, b); ok {
		return x + y, nil
	}
	switch x := a.(type) {
	case string:
		if y, ok := b.(string); ok {
			if len(x)+len(y) > MaxText {
				return nil, errHugeText
			}
			if x == "" || y == "" { // A vaulted string is known by its address, and a sum is no longer one.
				return strings.Clone(x + y), nil
			}
			return x + y, nil
		}
	case *value.List:
		if y, ok := b.(*value.List); ok {
			if sum, ok := x.Extended(y); ok {
				return sum, nil
			}
			return x.Plus(y), nil
		}
	case value.Bytes:
		if y, ok := b.(value.Bytes); ok {
			return x + y, nil
		}
	case value.Tuple:
		if y, ok := b.(value.Tuple); ok {
			return slices.Concat(x, y), nil
		}
	}
	return numeric("+", a, b, (*big.Int).Add, func(x, y float64) float64 { return x + y })
}

// Sub is Python's a - b.
func Sub(a, b Value) (Value, error) {
	if x, y, ok := small(a, b); ok {
		return x - y, nil
	}
	return numeric("-", a, b, (*big.Int).Sub, func(x, y float64) float64 { return x - y })
}

// Mul is Python's a * b.
func Mul(a, b Value) (Value, error) {
	if x, y, ok := small(a, b); ok {
		return x * y, nil
	}
	for _, pair := range [...][2]Value{{a, b}, {b, a}} {
		if times, ok := AsInt(pair[1]); ok {
			switch pair[0].(type) {
			case string, *value.List, value.Tuple:
				return repeat(pair[0], max(times, 0))
			case value.Markup:
				text, err := repeat(value.Unmarked(pair[0]), max(times, 0))
				return mark(text), err
			}
		}
	}
	return numeric("*", a, b, (*big.Int).Mul, func(x, y float64) float64 { return x * y })
}

func repeat(v Value, times int) (Value, error) {
	if text, ok := v.(string); ok {
		if text != "" && times > MaxText/len(text) {
			return nil, errHugeText
		}
		return strings.Repeat(text, times), nil
	}
	items, isTuple := v.(value.Tuple)
	list, _ := v.(*value.List)
	if !isTuple {
		items = list.Unread()
	}
	if len(items) > 0 && times > MaxItems/len(items) {
		return nil, errHugeList
	}
	items = slices.Repeat(items, times)
	if isTuple {
		return items, nil
	}
	return list.Like(items), nil
}

func divide(operator string, a, b Value, ints func(z, x, y *big.Int) *big.Int, floats func(x, y float64) float64) (Value, error) {
	if _, isNumber := AsFloat(a); isNumber {
		if y, ok := AsFloat(b); ok && y == 0 {
			return nil, errZeroDivision
		}
	}
	return numeric(operator, a, b, ints, floats)
}

// Div is Python's a / b.
func Div(a, b Value) (Value, error) {
	if _, _, ok := small(a, b); !ok { // Large integers must be rounded once, after dividing.
		x, xOK := asBig(a)
		y, yOK := asBig(b)
		if xOK && yOK && x.Sign() != 0 && y.Sign() != 0 {
			quotient, _ := new(big.Rat).SetFrac(x, y).Float64()
			return quotient, nil
		}
	}
	return divide("/", a, b, nil, func(x, y float64) float64 { return x / y })
}

// FloorDiv is Python's a // b.
func FloorDiv(a, b Value) (Value, error) {
	if x, y, ok := small(a, b); ok && x >= 0 && y > 0 {
		return x / y, nil
	}
	return divide("//", a, b,
		func(z, x, y *big.Int) *big.Int { return z.Quo(z.Sub(x, floorMod(z, x, y)), y) },
		func(x, y float64) float64 { return math.Round((x - floatMod(x, y)) / y) })
}

// Mod is Python's a % b, which formats if a is a string.
func Mod(a, b Value) (Value, error) {
	if x, y, ok := small(a, b); ok && x >= 0 && y > 0 {
		return x % y, nil
	}
	switch format := a.(type) {
	case string:
		return percentFormat(format, b, false)
	case value.Markup:
		text, err := percentFormat(string(format), b, true)
		return value.Markup(text), err
	}
	return divide("%", a, b, floorMod, floatMod)
}

// floorMod gives the remainder the sign of the divisor.
func floorMod(z, x, y *big.Int) *big.Int {
	if z.Mod(x, y); y.Sign() < 0 && z.Sign() != 0 {
		z.Add(z, y)
	}
	return z
}

func floatMod(x, y float64) float64 {
	rest := math.Mod(x, y)
	if rest != 0 && rest < 0 != (y < 0) {
		rest += y
	}
	return math.Copysign(rest, y)
}

// Pow is Python's a ** b.
func Pow(a, b Value) (Value, error) {
	if x, ok := asBig(a); ok {
		if y, ok := asBig(b); ok && y.Sign() >= 0 {
			if x.BitLen() > 1 && (y.BitLen() > 31 || int(y.Int64())*(x.BitLen()-1) > maxIntBits) {
				return nil, errHugeInt
			}
			return value.Int(new(big.Int).Exp(x, y, nil)), nil
		}
	}
	v, err := numeric("**", a, b, nil, pymath.Pow)
	if f, ok := v.(float64); ok && (math.IsInf(f, 0) || math.IsNaN(f)) {
		return nil, errors.New("the power has no finite, real result")
	}
	return v, err
}

func signed(sign string, v Value) (Value, error) {
	factor := 1
	if sign == "-" {
		factor = -1
	}
	switch v.(type) {
	case int, bool, float64, *big.Int, Timedelta:
		return Mul(v, factor)
	}
	return nil, fmt.Errorf("bad operand type for unary %s: '%s'", sign, value.TypeName(v))
}
