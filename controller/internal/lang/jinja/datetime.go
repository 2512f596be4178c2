package jinja

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Timedelta is Python's timedelta, in microseconds.
type Timedelta int

const (
	second Timedelta = 1e6
	day              = 24 * 60 * 60 * second
)

// TypeName is the name of the Python type.
func (t Timedelta) TypeName() string { return "timedelta" }

// Truth reports whether any time passes.
func (t Timedelta) Truth() bool { return t != 0 }

func (t Timedelta) parts() (days, seconds, microseconds int) {
	rest := (t%day + day) % day
	return int((t - rest) / day), int(rest / second), int(rest % second)
}

func (t Timedelta) String() string {
	days, seconds, microseconds := t.parts()
	text := fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	if microseconds != 0 {
		text += fmt.Sprintf(".%06d", microseconds)
	}
	switch days {
	case 0:
		return text
	case 1, -1:
		return fmt.Sprintf("%d day, %s", days, text)
	}
	return fmt.Sprintf("%d days, %s", days, text)
}

// Attr gives days, seconds, microseconds and total_seconds().
func (t Timedelta) Attr(name string) (Value, bool) {
	days, seconds, microseconds := t.parts()
	total := &function{name, func(c *Call) (Value, error) { return float64(t) / float64(second), c.Unpack() }, Shallow}
	return value.DictOf("days", days, "seconds", seconds, "microseconds", microseconds, "total_seconds", total).Get(name)
}

func sameKind(a, b value.Date) bool { return a.HasTime == b.HasTime && a.HasZone == b.HasZone }

// inZone reads the date's clock as being in zone, unless it has a zone of its own.
func inZone(d value.Date, zone *time.Location) time.Time {
	t := d.Time
	if d.HasZone {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}

func instant(d value.Date) time.Time { return inZone(d, time.UTC) }

func timeArithmetic(operator string, a, b Value) (Value, error) {
	x, xIsDate := a.(value.Date)
	y, yIsDate := b.(value.Date)
	s, sIsDelta := a.(Timedelta)
	t, tIsDelta := b.(Timedelta)
	factor, isNumber := AsFloat(b)
	if operator == "-" {
		t = -t
	}
	adds := operator == "+" || operator == "-"
	switch {
	case xIsDate && yIsDate && operator == "-" && sameKind(x, y):
		return Timedelta(instant(x).UnixMicro() - instant(y).UnixMicro()), nil
	case xIsDate && tIsDelta && adds:
		days, seconds, microseconds := t.parts()
		x.Time = instant(x).AddDate(0, 0, days)
		if x.HasTime {
			x.Time = x.Time.Add(time.Duration(seconds)*time.Second + time.Duration(microseconds)*time.Microsecond)
		}
		return x, nil
	case sIsDelta && tIsDelta && adds:
		return s + t, nil
	case sIsDelta && tIsDelta && operator == "/":
		return Div(int(s), int(t))
	case sIsDelta && tIsDelta && operator == "//":
		return FloorDiv(int(s), int(t))
	case sIsDelta && isNumber && operator == "*":
		return Timedelta(math.RoundToEven(float64(s) * factor)), nil
	case sIsDelta && isNumber && factor != 0 && operator == "/":
		return Timedelta(math.RoundToEven(float64(s) / factor)), nil
	case sIsDelta && isNumber && factor != 0 && operator == "//":
		return Timedelta(math.Floor(float64(s) / factor)), nil
	case sIsDelta && yIsDate && operator == "+", tIsDelta && !sIsDelta && !xIsDate && operator == "*":
		return timeArithmetic(operator, b, a)
	}
	return nil, unsupported(operator, a, b)
}

// Strftime is Python's strftime.
func Strftime(d value.Date, format string) string {
	if !d.HasZone {
		format = strings.NewReplacer("%%", "%%", "%z", "", "%Z", "").Replace(format)
	}
	return timefmt.Format(inZone(d, time.Local), format)
}

func current(c *Call, zone *time.Location) value.Date {
	c.Unrepeatable()
	return value.Date{Time: time.Now().Truncate(time.Microsecond).In(zone), HasTime: true}
}

func now(c *Call) (Value, error) {
	utc, format := false, ""
	if err := c.Unpack("utc?", &utc, "fmt?", &format); err != nil {
		return nil, err
	}
	zone := time.Local
	if utc {
		zone = time.UTC
	}
	d := current(c, zone)
	if format != "" {
		return Strftime(d, format), nil
	}
	return d, nil
}

func dateAttribute(d value.Date, name string) (Value, bool) {
	t := d.Time
	fields := value.DictOf("year", t.Year(), "month", int(t.Month()), "day", t.Day())
	if d.HasTime {
		fields.Update(value.DictOf("hour", t.Hour(), "minute", t.Minute(), "second", t.Second(), "microsecond", t.Nanosecond()/1000))
		if !d.HasZone {
			fields.Set("tzinfo", nil)
		}
	}
	return fields.Get(name)
}

func dateMethod(d value.Date, name string) func(c *Call) (Value, error) {
	t := d.Time
	weekday := (int(t.Weekday()) + 6) % 7
	switch name {
	case "strftime":
		return func(c *Call) (Value, error) {
			var format string
			err := c.Unpack("format", &format)
			return Strftime(d, format), err
		}
	case "isoformat":
		return func(c *Call) (Value, error) { return isoformat(c, d) }
	case "replace":
		return func(c *Call) (Value, error) { return replaceFields(c, d) }
	case "timestamp":
		return gives(float64(inZone(d, time.Local).UnixMicro()) / 1e6)
	case "date":
		return gives(value.Date{Time: time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)})
	case "time":
		_, clock, _ := strings.Cut(value.Date{Time: t, HasTime: true}.ISO(), "T")
		return gives(clock)
	case "astimezone":
		return gives(value.Date{Time: inZone(d, time.Local).Local(), HasTime: true, HasZone: true})
	case "weekday":
		return gives(weekday)
	case "isoweekday":
		return gives(weekday + 1)
	case "isocalendar":
		year, week := t.ISOWeek()
		return gives(value.Tuple{year, week, weekday + 1})
	case "toordinal":
		const unixEpoch = 719163
		days, _, _ := Timedelta(instant(value.Date{Time: t}).UnixMicro()).parts()
		return gives(unixEpoch + days)
	case "ctime":
		return gives(t.Format(time.ANSIC))
	case "timetuple":
		return gives(&namespace{attributes: value.DictOf("tm_year", t.Year(), "tm_mon", int(t.Month()), "tm_mday", t.Day(),
			"tm_hour", t.Hour(), "tm_min", t.Minute(), "tm_sec", t.Second(), "tm_wday", weekday, "tm_yday", t.YearDay())})
	}
	return dateConstructor(name)
}

// dateConstructor finds the class methods of datetime, which templates reach through now().
func dateConstructor(name string) func(c *Call) (Value, error) {
	zone := time.Local
	if strings.HasPrefix(name, "utc") {
		zone = time.UTC
	}
	switch name {
	case "now", "utcnow", "today":
		return func(c *Call) (Value, error) { return current(c, zone), c.Unpack() }
	case "fromtimestamp", "utcfromtimestamp":
		return func(c *Call) (Value, error) {
			var seconds float64
			err := c.Unpack("timestamp", &seconds)
			return value.Date{Time: time.UnixMicro(int64(math.RoundToEven(seconds * 1e6))).In(zone), HasTime: true}, err
		}
	case "strptime":
		return func(c *Call) (Value, error) {
			var text, format Value
			if err := c.Unpack("text", &text, "format", &format); err != nil {
				return nil, err
			}
			parse, err := c.Filter("to_datetime", []Value{format}, nil)
			if err != nil {
				return nil, err
			}
			return parse(text)
		}
	}
	return nil
}

// gives makes a method that takes no arguments.
func gives(v Value) func(c *Call) (Value, error) {
	return func(c *Call) (Value, error) { return v, c.Unpack() }
}

func isoformat(c *Call, d value.Date) (Value, error) {
	separator, precision := "T", "auto"
	if err := c.Unpack("sep?", &separator, "timespec?", &precision); err != nil || precision == "auto" {
		return d.Format(separator), err
	}
	layout, ok := map[string]string{"hours": "15", "minutes": "15:04", "seconds": time.TimeOnly,
		"milliseconds": "15:04:05.000", "microseconds": "15:04:05.000000"}[precision]
	if !ok {
		return nil, fmt.Errorf("unknown timespec '%s'", precision)
	}
	if d.HasZone {
		layout += "-07:00"
	}
	return d.Time.Format(time.DateOnly) + separator + d.Time.Format(layout), nil
}

func replaceFields(c *Call, d value.Date) (Value, error) {
	fields := func(t time.Time) [7]int {
		return [...]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond() / 1000}
	}
	f := fields(d.Time)
	var zone Value = d.HasZone
	if err := c.Unpack("year?", &f[0], "month?", &f[1], "day?", &f[2], "hour?", &f[3], "minute?", &f[4],
		"second?", &f[5], "microsecond?", &f[6], "tzinfo?", &zone); err != nil {
		return nil, err
	}
	d.Time = time.Date(f[0], time.Month(f[1]), f[2], f[3], f[4], f[5], f[6]*1000, instant(d).Location())
	if d.HasZone = d.HasZone && zone != nil; fields(d.Time) != f {
		return nil, errors.New("there is no such date or time")
	}
	return d, nil
}
