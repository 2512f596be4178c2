// Package pymath gives powers and logarithms rounded to the nearest float, as
// Python's are. Go's can be a digit off: its cube root of 8 by Pow is below 2.
package pymath

import (
	"math"
	"math/big"
)

// precision is in bits, and leaves ample room for the errors of the steps below.
const precision = 128

func precise(x float64) *big.Float { return big.NewFloat(x).SetPrec(precision) }

func rounded(x *big.Float) float64 {
	f, _ := x.Float64()
	return f
}

// ordinary reports whether x is none of the special cases, which package math gets right.
func ordinary(x float64) bool { return x != 0 && !math.IsNaN(x) && !math.IsInf(x, 0) }

// Pow returns x to the power y.
func Pow(x, y float64) float64 {
	rough := math.Pow(x, y)
	isSmallWhole := x == math.Trunc(x) && y == math.Trunc(y) && y >= 0 && math.Abs(rough) < 1<<53
	if !ordinary(rough) || !ordinary(x) || !ordinary(y) || isSmallWhole {
		return rough
	}
	switch y { // Both of these are rounded to the nearest already.
	case 0.5:
		return math.Sqrt(x)
	case 2:
		return x * x
	}
	power := log(math.Abs(x))
	return math.Copysign(rounded(exp(power.Mul(power, precise(y)))), rough)
}

// Log returns the natural logarithm.
func Log(x float64) float64 {
	if rough := math.Log(x); !ordinary(rough) {
		return rough
	}
	return rounded(log(x))
}

// Log10 returns the decimal logarithm.
func Log10(x float64) float64 {
	if rough := math.Log(x); !ordinary(rough) {
		return rough
	}
	result := log(x)
	return rounded(result.Quo(result, log(10)))
}

// log improves Go's answer by Newton's method, which doubles the correct digits each time.
func log(x float64) *big.Float {
	fraction, exponent := math.Frexp(x)
	y := precise(math.Log(fraction) + float64(exponent)*math.Ln2)
	if x == 1 {
		return y.SetInt64(0)
	}
	for range 2 {
		step := exp(y)
		y.Add(y, step.Quo(precise(x), step).Sub(step, precise(1)))
	}
	return y
}

// exp sums the series for a small fraction of x, and then squares its way back.
func exp(x *big.Float) *big.Float {
	const halvings, terms = 20, 12
	small := new(big.Float).SetMantExp(x, -halvings)
	sum, one := precise(1), precise(1)
	for n := terms; n > 0; n-- {
		sum.Mul(sum, small).Quo(sum, precise(float64(n))).Add(sum, one)
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}
