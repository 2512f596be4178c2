package saved

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // For machines that have no zone files.

	cron "github.com/netresearch/go-cron"
)

// minSecondsApart bounds the rate of a line with a field of seconds.
const minSecondsApart = 5

// cronSyntax is crontab's, where a line with both kinds of day runs on either.
const cronSyntax = cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor |
	cron.DowOrDom | cron.StepWildcard | cron.StrictDays

// Cron is a cron line in a time zone.
type Cron struct {
	Line string
	Zone *time.Location

	spec *cron.SpecSchedule
}

// ParseCron takes crontab's five fields, or six with seconds first, or a word such as @daily.
func ParseCron(line string, zone *time.Location) (Cron, error) {
	fields := strings.Fields(line)
	line = strings.Join(fields, " ")
	switch {
	case strings.Contains(line, "="):
		return Cron{}, errors.New("its zone belongs in time_zone")
	case strings.Contains(line, "?"): // Such lines come from programs that order six fields in other ways.
		return Cron{}, errors.New("crontab has no ?")
	case !strings.HasPrefix(line, "@") && len(fields) != 5 && len(fields) != 6:
		return Cron{}, fmt.Errorf("it needs 5 fields, and has %d", len(fields))
	}
	parsed, err := cron.MustNewParser(cronSyntax).WithMaxSearchYears(searchYears).Parse(line)
	if err != nil {
		return Cron{}, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return Cron{}, errors.New("the words are @hourly, @daily, @weekly, @monthly and @yearly")
	}
	if secondsApart(spec.Second) < minSecondsApart {
		return Cron{}, fmt.Errorf("the first of six fields is seconds, and they must be at least %d apart", minSecondsApart)
	}
	spec.Location = zone
	c := Cron{Line: line, Zone: zone, spec: spec}
	if c.Next(time.Now()).IsZero() {
		return Cron{}, errors.New("no day matches it")
	}
	return c, nil
}

// String is the line and its zone.
func (c Cron) String() string { return c.Line + " " + c.Zone.String() }

// searchYears reaches the next 29th of February that is a given day of the week.
const searchYears = 41

// secondsApart gives the least gap in a set of seconds, round the minute too.
func secondsApart(set uint64) int {
	const minute = 1<<60 - 1
	set &= minute
	gap := 1
	for gap < 60 && set&(set<<gap|set>>(60-gap)) == 0 {
		gap++
	}
	return gap
}

// Next gives the first time of the line after t. When clocks go forward, a time that they skip runs once, later
// by the jump. When they go back, a time that comes twice runs the first time, unless the line runs in every hour.
func (c Cron) Next(t time.Time) time.Time {
	const day = 1<<24 - 1
	everyHour := c.spec.Hour&day == day
	next := c.spec.Next(t.In(c.Zone))
	for !everyHour && isRepeated(next) {
		next = c.spec.Next(next)
	}
	return next
}

// isRepeated says whether clocks have shown t's time already, before they were put back.
func isRepeated(t time.Time) bool {
	changed, _ := t.ZoneBounds()
	_, before := changed.Add(-time.Second).Zone()
	_, now := t.Zone()
	return !changed.IsZero() && t.Sub(changed) < time.Duration(before-now)*time.Second
}
