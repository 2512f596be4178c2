package dial

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// dialAll takes hosts through a limit on a simulated clock, and returns when the last success came.
func dialAll(t *testing.T, hosts int, handshake func(host int, underWay int64) (time.Duration, bool)) time.Duration {
	var underWay, last atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		limit, began := newDialLimit(), time.Now()
		var dials sync.WaitGroup
		for host := range hosts {
			leave, _ := limit.enter(t.Context())
			dials.Go(func() {
				took, succeeds := handshake(host, underWay.Add(1))
				time.Sleep(took)
				underWay.Add(-1)
				if leave(succeeds); succeeds {
					last.Store(int64(time.Since(began)))
				}
			})
		}
		dials.Wait()
	})
	return time.Duration(last.Load())
}

func TestLoadTimesNoHandshakeOut(t *testing.T) {
	for _, cost := range []time.Duration{time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond} {
		var timedOut atomic.Int64
		dialAll(t, 5000, func(_ int, underWay int64) (time.Duration, bool) {
			took := cost * time.Duration(underWay)
			if took > DefaultTimeout {
				timedOut.Add(1)
			}
			return took, true
		})
		if n := timedOut.Load(); n > 0 {
			t.Errorf("at %v each, %d handshakes timed out", cost, n)
		}
	}
}

func TestFrozenHostsDoNotHoldUpHealthyOnes(t *testing.T) {
	took := dialAll(t, 1000, func(host int, _ int64) (time.Duration, bool) {
		if host%2 == 0 {
			return DefaultTimeout, false
		}
		return 50 * time.Millisecond, true
	})
	if took >= DefaultTimeout/2 {
		t.Errorf("the last healthy host waited %v", took)
	}
}
