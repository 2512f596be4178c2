// Package pyrandom draws the numbers that Python's random module draws, so that
// a seed picks the same item here as it does under Ansible.
package pyrandom

import (
	"crypto/rand"
	"crypto/sha512"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/bits"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Random is a source of choices for one goroutine.
type Random struct{ next func() uint32 }

// System returns a source that nobody can predict, fit for secrets.
func System() Random {
	return Random{func() uint32 {
		var word [4]byte
		_, _ = rand.Read(word[:]) // It never fails.
		return binary.LittleEndian.Uint32(word[:])
	}}
}

// New is random.Random(seed), or System if seed is nil.
func New(seed value.Value) (Random, error) {
	key := new(big.Int)
	switch seed := value.AsString(seed).(type) {
	case nil:
		return System(), nil
	case string:
		digest := sha512.Sum512([]byte(seed))
		key.SetBytes(append([]byte(seed), digest[:]...))
	case bool:
		return New(value.HashKey(seed))
	case int:
		key.SetInt64(int64(seed))
	case *big.Int:
		key = seed
	case float64:
		key.SetUint64(HashFloat(seed))
	default:
		return Random{}, fmt.Errorf("a seed must be a string or a number, not %s", value.TypeName(seed))
	}
	return Random{newTwister(words(key)).next}, nil
}

// HashFloat is Python's hash of a float: its value modulo 2^61-1.
func HashFloat(f float64) uint64 {
	const width = 61
	fraction, exponent := math.Frexp(math.Abs(f))
	mantissa := uint64(fraction * (1 << 53))
	shift := ((exponent-53)%width + width) % width
	hash := (mantissa<<shift | mantissa>>(width-shift)) & (1<<width - 1)
	if f < 0 {
		return min(-hash, math.MaxUint64-1)
	}
	return hash
}

// words splits the magnitude of n into 32-bit words, lowest first.
func words(n *big.Int) []uint32 {
	key := make([]uint32, max(1, (n.BitLen()+31)/32))
	raw := n.FillBytes(make([]byte, 4*len(key)))
	for i := range key {
		key[i] = binary.BigEndian.Uint32(raw[len(raw)-4*(i+1):])
	}
	return key
}

// Below returns a number from 0 up to, but not including, n, which must be positive.
func (r Random) Below(n int) int {
	size := bits.Len(uint(n))
	if size > 32 {
		return int(r.BelowBig(big.NewInt(int64(n))).Int64())
	}
	for {
		if drawn := int(r.next() >> (32 - size)); drawn < n {
			return drawn
		}
	}
}

// BelowBig is Below for any size.
func (r Random) BelowBig(n *big.Int) *big.Int {
	size := n.BitLen()
	raw := make([]byte, (size+31)/32*4)
	for drawn := new(big.Int); ; {
		for done := 0; done < size; done += 32 {
			binary.BigEndian.PutUint32(raw[len(raw)-4-done/8:], r.next()>>max(0, done+32-size))
		}
		if drawn.SetBytes(raw).Cmp(n) < 0 {
			return drawn
		}
	}
}

// Shuffle puts items in a random order.
func (r Random) Shuffle(items []value.Value) {
	for i := len(items) - 1; i > 0; i-- {
		j := r.Below(i + 1)
		items[i], items[j] = items[j], items[i]
	}
}

// Text draws length characters from alphabet, which must not be empty.
func (r Random) Text(alphabet string, length int) string {
	choices, text := []rune(alphabet), make([]rune, length)
	for i := range text {
		text[i] = choices[r.Below(len(choices))]
	}
	return string(text)
}
