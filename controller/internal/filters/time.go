package filters

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/drover-project/drover/controller/internal/jinja"
	"github.com/drover-project/drover/controller/internal/value"
)

func timeFilters() filterTable {
	return filterTable{
		"strftime":    onString(formatTime),
		"to_datetime": onString(parseTime),
	}
}

func formatTime(c *jinja.Call, format string) (Value, error) {
	var second Value
	var utc bool
	if err := c.Unpack("second?", &second, "utc?", &utc); err != nil {
		return nil, err
	}
	t := time.Now()
	if second == nil {
		c.Volatile()
	} else if seconds, ok := floatOf(second); ok && math.Abs(seconds) < 1<<55 {
		t = time.Unix(int64(math.Floor(seconds)), 0)
	} else {
		return nil, errors.New("the argument 'second' must be a number of seconds since 1970")
	}
	if utc {
		t = t.In(time.FixedZone("GMT", 0))
	}
	// This is C's strftime, which knows no %f.
	return timefmt.Format(t, strings.NewReplacer("%%", "%%", "%f", "%%f").Replace(format)), nil
}

func parseTime(c *jinja.Call, s string) (Value, error) {
	format := "%Y-%m-%d %H:%M:%S"
	if err := c.Unpack("format?", &format); err != nil {
		return nil, err
	}
	t, err := timefmt.Parse(s, format)
	hasZone := strings.Contains(strings.ReplaceAll(format, "%%", ""), "%z")
	return value.Date{Time: t, HasTime: true, HasZone: hasZone}, err
}
