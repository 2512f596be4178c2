package pymath

import (
	"math"
	"math/rand/v2"
	"testing"
)

// Square roots, products and quotients are rounded correctly by the hardware, so they are a reference.
func TestPowIsCorrectlyRounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		x := math.Ldexp(random.Float64(), random.IntN(800)-400)
		for y, want := range map[float64]float64{0.5: math.Sqrt(x), 2: x * x, -1: 1 / x, 1: x} {
			if got := Pow(x, y); got != want {
				t.Fatalf("Pow(%v, %v) = %v, want %v", x, y, got, want)
			}
		}
	}
}

func TestLog10OfPowersOfTen(t *testing.T) {
	for n := range 23 {
		if got := Log10(math.Pow10(n)); got != float64(n) {
			t.Errorf("Log10(1e%d) = %v", n, got)
		}
	}
}
