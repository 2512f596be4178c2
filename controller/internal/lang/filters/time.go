package filters

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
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
		c.Unrepeatable()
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

var (
	spacesForm = lazyRegexp(`\s+`)
	formatPart = lazyRegexp(`%.|[^%]+`)
)

func parseTime(c *jinja.Call, s string) (Value, error) {
	format := "%Y-%m-%d %H:%M:%S"
	if err := c.Unpack("format?", &format); err != nil {
		return nil, err
	}
	// Case does not matter, and any run of spaces matches any other, as in openssl's "Jan  2".
	s = strings.ToUpper(spacesForm().ReplaceAllString(s, " "))
	format = formatPart().ReplaceAllStringFunc(spacesForm().ReplaceAllString(format, " "), func(part string) string {
		if part[0] == '%' {
			return part
		}
		return strings.ToUpper(part)
	})
	t, err := timefmt.Parse(s, format)
	if err != nil {
		return nil, err
	}
	directives := strings.ReplaceAll(format, "%%", "")
	// The parser lets 30 February run on into March. Read as a day of January, it stays the 30th.
	if inJanuary, err := timefmt.Parse(s+" 1", format+" %m"); err == nil && strings.Contains(directives, "%d") && inJanuary.Day() != t.Day() {
		return nil, fmt.Errorf("the month in %q has no day %d", s, inJanuary.Day())
	}
	return value.Date{Time: t, HasTime: true, HasZone: strings.Contains(directives, "%z")}, nil
}
