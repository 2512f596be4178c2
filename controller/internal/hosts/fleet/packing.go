package fleet

import (
	"time"

	"github.com/drover-project/drover/internal/wire"
)

const (
	// fastLink is the rate, in bytes a second, above which compressing can't keep up.
	fastLink = 150e6
	// memory is how much each chunk leaves of the weight of those before it.
	memory  = 0.95
	maxRest = 64
)

// packing compresses a transfer's chunks while that saves more time on the link than it takes.
type packing struct {
	// bytes and waited are fading sums of what was sent, and of the seconds spent waiting to send it.
	bytes, waited float64
	// After a chunk that didn't pay, rest chunks go as they are, and twice as many the next time.
	rest, lastRest int
}

func (p *packing) sent(size int, waited time.Duration) {
	p.bytes, p.waited = p.bytes*memory+float64(size), p.waited*memory+waited.Seconds()
}

// pack returns the chunk compressed, or nil if it is to go as it is.
func (p *packing) pack(chunk []byte) *[]byte {
	if p.rest--; p.rest >= 0 || p.bytes >= p.waited*fastLink {
		return nil
	}
	began := time.Now()
	packed := wire.Pack(chunk)
	if packed != nil && float64(len(chunk)-len(*packed))*p.waited/p.bytes > time.Since(began).Seconds() {
		p.lastRest = 0
	} else {
		p.lastRest = min(2*p.lastRest+1, maxRest)
		p.rest = p.lastRest
	}
	return packed
}
