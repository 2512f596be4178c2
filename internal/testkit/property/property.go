// Package property runs property tests on the same cases each time.
package property

import (
	"flag"
	"sync"

	"pgregory.net/rapid"
)

var seed = sync.OnceValue(func() error {
	if given := flag.Lookup("rapid.seed").Value; given.String() == "0" {
		return given.Set("1")
	}
	return nil
})

// Check is rapid.Check with a fixed seed, unless RAPID_SEED or -rapid.seed gives another.
func Check(t rapid.TB, holds func(*rapid.T)) {
	t.Helper()
	if err := seed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, holds)
}
