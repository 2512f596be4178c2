package schedules

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/testkit/property"
)

// The server looks at the clock after gaps of any length, around the night when Berlin's clocks go back.
func TestNoTimeRunsTwiceOrLateAndNoneIsMissedByAServerThatIsUp(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	property.Check(t, func(t *rapid.T) {
		line := rapid.SampledFrom([]string{"*/5 * * * * *", "* * * * *", "*/7 * * * *", "59 2 * * *", "0,1 2 * * *"}).Draw(t, "line")
		cron, err := saved.ParseCron(line, berlin)
		if err != nil {
			t.Fatal(err)
		}
		now := time.Date(2027, 10, 31, 0, 57, 0, 0, time.UTC)
		standing := store.Schedule{Due: cron.Next(now)}
		gaps := rapid.OneOf(rapid.IntRange(1, 4), rapid.IntRange(1, 90), rapid.IntRange(1, 100_000))
		for _, gap := range rapid.SliceOfN(gaps, 1, 100).Draw(t, "gaps") {
			now = now.Add(time.Duration(gap) * time.Second)
			runs := 0
			for !standing.Due.After(now) {
				tick, missed := tickAt(now, standing, cron)
				switch {
				case !tick.Next.After(tick.At):
					t.Fatalf("at %s it stands still: %+v", now, tick)
				case missed && gap <= 60, gap < 5 && !tick.At.Equal(standing.Due):
					t.Fatalf("at %s, after %d s, a time was missed: %+v", now, gap, tick)
				case missed:
				case !tick.At.After(standing.Last), tick.At.After(now), now.Sub(tick.At) > grace:
					t.Fatalf("at %s it runs %+v", now, tick)
				default:
					standing.Last = tick.At
					runs++
				}
				standing.Due = tick.Next
			}
			if runs > 1 || !standing.Due.Equal(cron.Next(now)) {
				t.Fatalf("at %s it ran %d times, and is next due at %s", now, runs, standing.Due)
			}
		}
	})
}
