// Package duration reads lengths of time as people write them in flags and settings.
package duration

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Day is the unit that Parse adds to Go's.
const Day = 24 * time.Hour

// Parse reads a time such as 90d, 12h or 30s. It is never negative.
func Parse(text string) (time.Duration, error) {
	parsed, err := time.ParseDuration(text)
	if number, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		parsed = time.Duration(days) * Day
	}
	if err != nil || parsed < 0 {
		return 0, fmt.Errorf("write a time such as 90d, 12h or 30s, not %q", text)
	}
	return parsed, nil
}
