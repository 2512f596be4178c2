package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

const (
	// fileClockLag is how far a file's time of change may be behind the machine's clock.
	fileClockLag = int64(10 * time.Millisecond)
	// maxQuiet is how many of a machine's quiet spans are kept: the longest.
	maxQuiet = 256
)

// quiet is the times, by a machine's own clock, at which the run was changing nothing there.
// A command may change any file, so only a file's time tells its work from somebody else's.
type quiet struct {
	// beforeRun is from the plan until the comparison. It is nil if either did not reach the machine.
	beforeRun *modulev1.Span
	// between holds those that have ended since.
	between []*modulev1.Span
	// since is when the last call ended, or 0 if that is not known. step is the one that made it.
	since int64
	step  string
	// never says that a background job of the run's may be at work at any time.
	never bool
}

// newQuiet takes when the plan first looked at the machine, and when the comparison last did.
func newQuiet(planned, compared int64) *quiet {
	q := &quiet{since: compared}
	if planned > 0 && compared > 0 {
		q.beforeRun = &modulev1.Span{From: planned, To: compared - fileClockLag}
	}
	return q
}

// open is the span that is under way, if there is one. The time between a step's calls is its own, as in a reboot.
func (q *quiet) open(step string) []*modulev1.Span {
	if q.since == 0 || q.never || step == q.step {
		return nil
	}
	return []*modulev1.Span{{From: q.since, To: math.MaxInt64}}
}

// duringRun gives all spans since the comparison.
func (q *quiet) duringRun(step string) []*modulev1.Span {
	return slices.Concat(q.between, q.open(step))
}

// add takes a call that may have changed something. ran is nil if its module did not say when.
func (q *quiet) add(step string, ran *modulev1.Span, background bool) {
	if ran != nil && (ran.GetFrom() < q.since && step != q.step || ran.GetTo() < ran.GetFrom()) { // The clock was set back.
		*q = quiet{never: q.never}
	}
	if end := ran.GetFrom() - fileClockLag; q.open(step) != nil && end > q.since {
		q.between = append(q.between, &modulev1.Span{From: q.since, To: end})
	}
	if len(q.between) > maxQuiet {
		shortest := slices.MinFunc(q.between, func(a, b *modulev1.Span) int {
			return cmp.Compare(a.GetTo()-a.GetFrom(), b.GetTo()-b.GetFrom())
		})
		q.between = slices.DeleteFunc(q.between, func(s *modulev1.Span) bool { return s == shortest })
	}
	q.since = ran.GetTo()
	q.step = step
	q.never = q.never || background
}
