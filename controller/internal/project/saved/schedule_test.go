package saved

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/internal/testkit/property"
)

func cronIn(t rapid.TB, line, zone string) Cron {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	c, err := ParseCron(line, location)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTheTimesOfACronLine(t *testing.T) {
	const layout = "2006-01-02 15:04:05 -07"
	for _, c := range []struct {
		name, line, zone, from string
		want                   []string
	}{
		{"a skipped time runs an hour later", "30 2 * * *", "Europe/Berlin", "2027-03-27 12:00:00 +01",
			[]string{"2027-03-28 03:30:00 +02", "2027-03-29 02:30:00 +02"}},
		{"skipped times run once", "0,30 2 * * *", "Europe/Berlin", "2027-03-27 12:00:00 +01",
			[]string{"2027-03-28 03:00:00 +02", "2027-03-29 02:00:00 +02"}},
		{"a skipped midnight", "@daily", "America/Havana", "2027-03-13 12:00:00 -05",
			[]string{"2027-03-14 01:00:00 -04", "2027-03-15 00:00:00 -04"}},
		{"a repeated time runs once", "30 2 * * *", "Europe/Berlin", "2027-10-30 12:00:00 +02",
			[]string{"2027-10-31 02:30:00 +02", "2027-11-01 02:30:00 +01"}},
		{"also for a server that starts in the repeated hour", "30 2 * * *", "Europe/Berlin", "2027-10-31 02:10:00 +01",
			[]string{"2027-11-01 02:30:00 +01"}},
		{"an hourly line runs in both", "30 * * * *", "Europe/Berlin", "2027-10-31 02:00:00 +02",
			[]string{"2027-10-31 02:30:00 +02", "2027-10-31 02:30:00 +01", "2027-10-31 03:30:00 +01"}},
		{"either kind of day", "0 0 13 * fri", "UTC", "2027-01-07 00:00:00 +00",
			[]string{"2027-01-08 00:00:00 +00", "2027-01-13 00:00:00 +00"}},
		{"7 is Sunday", " 0  0 * * 7 ", "UTC", "2027-01-01 00:00:00 +00", []string{"2027-01-03 00:00:00 +00"}},
		{"a leap day", "0 0 29 2 *", "UTC", "2096-03-01 00:00:00 +00", []string{"2104-02-29 00:00:00 +00"}},
		{"seconds", "*/20 0 3 * * *", "UTC", "2027-01-01 03:00:20 +00", []string{"2027-01-01 03:00:40 +00", "2027-01-02 03:00:00 +00"}},
	} {
		now, err := time.Parse(layout, c.from)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for range c.want {
			now = cronIn(t, c.line, c.zone).Next(now)
			got = append(got, now.Format(layout))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", c.name, got)
		}
	}
}

func TestADailyLineRunsOnceOnEachDayAroundAChangeOfTheClocks(t *testing.T) {
	zones := []string{"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Pacific/Chatham"}
	property.Check(t, func(t *rapid.T) {
		hour := rapid.IntRange(0, 4).Draw(t, "hour")
		minute := rapid.IntRange(0, 59).Draw(t, "minute")
		c := cronIn(t, fmt.Sprintf("%d %d * * *", minute, hour), rapid.SampledFrom(zones).Draw(t, "zone"))
		_, change := time.Date(2027, time.Month(rapid.IntRange(1, 60).Draw(t, "month")), 1, 0, 0, 0, 0, c.Zone).ZoneBounds()
		now := time.Date(change.Year(), change.Month(), change.Day()-2, 12, 0, 0, 0, c.Zone)
		for range 4 {
			next := c.Next(now)
			tomorrow := time.Date(now.Year(), now.Month(), now.Day()+1, 12, 0, 0, 0, c.Zone)
			late := next.Hour()*60 + next.Minute() - hour*60 - minute
			if next.YearDay() != tomorrow.YearDay() || late < 0 || late > 60 || late > 0 && next.Sub(change).Abs() > time.Hour {
				t.Fatalf("after %s comes %s", now, next)
			}
			// It makes no difference when the server looks.
			between := now.Add(time.Duration(rapid.Int64Range(0, int64(next.Sub(now))-1).Draw(t, "wait")))
			if again := c.Next(between); !again.Equal(next) {
				t.Fatalf("after %s comes %s, but after %s comes %s", now, next, between, again)
			}
			now = next
		}
	})
}

const scheduledJobs = `
jobs:
  site: {playbook: site.yml, inputs: {size: {type: number, default: 1}, key: {type: secret, required: false}}}
  look: {playbook: site.yml, check: true}
  ask: {playbook: site.yml, inputs: {key: {type: secret, required: true}}}
`

func TestASchedule(t *testing.T) {
	file, err := Parse([]byte(`schedules:
  nightly: {job: site, cron: 30 3 * * *, time_zone: Asia/Tokyo, inputs: {size: 3}}
  look: {job: look, cron: "@hourly"}`+scheduledJobs), FileName)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range file.Schedules {
		got = append(got, fmt.Sprintln(s.Name, s.Job.Name, s.Cron.Line, s.Cron.Zone, s.Check, s.Inputs))
	}
	if !slices.Equal(got, []string{"nightly site 30 3 * * * Asia/Tokyo false map[size:3]\n", "look look @hourly UTC true map[]\n"}) {
		t.Errorf("got %q", got)
	}
}

func TestABadScheduleIsRefused(t *testing.T) {
	for schedule, want := range map[string]string{
		`{job: site}`:                                             "has no cron line",
		`{cron: "@daily"}`:                                        "has no job",
		`{job: sight, cron: "@daily"}`:                            `no job "sight"`,
		`{job: site, cron: */5 * * * *}`:                          "in quotes",
		`{job: site, cron: "0 3 * *"}`:                            "needs 5 fields, and has 4",
		`{job: site, cron: "0 24 * * *"}`:                         "not a cron line",
		`{job: site, cron: "0 0 30 2 *"}`:                         "never occurs",
		`{job: site, cron: "0 3 * * ? *"}`:                        "crontab has no ?",
		`{job: site, cron: "* * * * * *"}`:                        "at least 5 apart",
		`{job: site, cron: "1,58 * * * * *"}`:                     "at least 5 apart",
		`{job: site, cron: "@every 1s"}`:                          "the words are",
		`{job: site, cron: "TZ=UTC 0 3 * * *"}`:                   "belongs in time_zone",
		`{job: site, cron: "@daily", time_zone: Berlin}`:          `no time zone "Berlin"`,
		`{job: site, cron: "@daily", time_zone: Local}`:           `no time zone "Local"`,
		`{job: site, cron: "@daily", timezone: UTC}`:              `no key "timezone"`,
		`{job: look, cron: "@daily", check: false}`:               "always a check",
		`{job: site, cron: "@daily", inputs: {size: big}}`:        "size must be a number",
		`{job: site, cron: "@daily", inputs: {other: 1}}`:         `no input "other"`,
		`{job: site, cron: "@daily", inputs: {key: hunter2-abc}}`: "can't give the secret input key",
		`{job: ask, cron: "@daily"}`:                              "can't give the secret input key",
	} {
		_, err := Parse([]byte("schedules:\n  x: "+schedule+scheduledJobs), FileName)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), FileName+":2:") {
			t.Errorf("%s: %v", schedule, err)
		}
	}
}
