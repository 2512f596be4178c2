package filters

import (
	"hash/crc32"
	"math"
	"math/big"
	"math/bits"

	"github.com/drover-project/drover/controller/internal/lang/pyrandom"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

const hashModulus = 1<<61 - 1

// pyHash is Python's hash(v) if that is fixed, as for numbers and tuples of them. Others change from run to run.
func pyHash(v Value) (hash int, fixed bool) {
	switch v := integer(v).(type) {
	case int:
		hash = v % hashModulus
	case *big.Int:
		hash = int(new(big.Int).Rem(v, big.NewInt(hashModulus)).Int64())
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return 0, false
		}
		hash = int(pyrandom.HashFloat(v))
	case value.Tuple:
		return tupleHash(v)
	default:
		return int(crc32.ChecksumIEEE([]byte(value.Str(v)))), false
	}
	if hash == -1 {
		return -2, true
	}
	return hash, true
}

// tupleHash mixes the items' hashes as xxHash does.
func tupleHash(t value.Tuple) (hash int, fixed bool) {
	const prime1, prime2, prime5, salt = 11400714785074694791, 14029467366897019727, 2870177450012600261, 3527539
	sum := uint64(prime5)
	fixed = true
	for _, item := range t {
		itemHash, itemFixed := pyHash(item)
		fixed = fixed && itemFixed
		sum = bits.RotateLeft64(sum+uint64(itemHash)*prime2, 31) * prime1
	}
	return int(sum + (uint64(len(t)) ^ prime5 ^ salt)), fixed
}
