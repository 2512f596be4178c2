package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/diag"
)

// review is how the steps that were replayed compare with their records. Journal.mu guards it.
type review struct {
	differences []*difference

	// Only a rehearsal keeps the rest.
	replayed map[*Record]bool
	// passedOver holds, by host, the first task that it came to and had not finished.
	passedOver map[string]*Step
	// players holds the hosts of each play that was reached.
	players map[int]map[string]bool
}

// difference is one way in which a task is not as it was when some hosts finished it.
type difference struct {
	finding
	hosts []string
}

type finding struct {
	pos         diag.Pos
	title, what string
	// shifted says that another task may have the finished one's place, so that no record can be trusted to fit.
	shifted bool
	// mended says that this is the task that failed.
	mended bool
}

// Rehearsal gives a journal that records nothing. A walk with it replays only the steps that
// are finished, so that a difference is found before any host is touched.
func (j *Journal) Rehearsal() *Journal {
	rehearsal := open(j.id, nil, nil, j.started)
	rehearsal.history = j.history
	rehearsal.review = review{replayed: map[*Record]bool{}, passedOver: map[string]*Step{}, players: map[int]map[string]bool{}}
	return rehearsal
}

// Rehearsing reports whether the journal came from Rehearsal.
func (j *Journal) Rehearsing() bool { return j != nil && j.review.replayed != nil }

// PassOver says that a rehearsal has come to a task that is still to run. The host can have finished none after it.
func (s *Step) PassOver() {
	j := s.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.review.passedOver[s.Host] = cmp.Or(j.review.passedOver[s.Host], s)
	for _, r := range j.history.unknown[s.Host] { // Else the wrong task would be skipped, and this one would run again.
		if run, chosen := j.history.choice(r); chosen && !run && r.whole() == s.Key && r.Title != s.Title {
			j.review.add(s.Host, finding{pos: s.pos, title: r.Title, what: "is to be skipped, but has given its place to '" + s.Title + "'", shifted: true})
		}
	}
}

// Play tells a rehearsal of a play's hosts. One that the user has taken out of the play is not missed.
func (j *Journal) Play(index int, hosts []string) {
	if !j.Rehearsing() {
		return
	}
	j.review.players[index] = map[string]bool{}
	for _, host := range hosts {
		j.review.players[index][host] = true
	}
}

func (j *Journal) compare(s *Step, hasFailed bool) {
	past := s.Past
	j.mu.Lock()
	defer j.mu.Unlock()
	j.positions[s.Host] = max(j.positions[s.Host], past.sequence)
	if j.Rehearsing() {
		j.review.replayed[past] = true
	}
	if before := j.review.passedOver[s.Host]; before != nil {
		if !past.Shared {
			j.review.add(s.Host, finding{pos: before.pos, title: before.Title, what: "is new, and comes before tasks that have finished"})
		}
		return
	}
	f := finding{pos: s.pos, title: past.Title, shifted: s.Title != past.Title}
	switch {
	case s.Request != past.Request && f.shifted:
		f.what = "has given its place to '" + s.Title + "' since it finished"
	case s.Request != past.Request:
		f.what = "would now have other arguments, conditions or items than when it finished"
	case s.Environment != past.Environment:
		f.what = "would now have another environment than when it finished"
	case s.Content != past.Content:
		f.what = "would now send other content than when it finished"
	case hasFailed && !past.Failed():
		f.what = "would now fail, though it has finished"
	default:
		return
	}
	f.mended = !f.shifted && j.history.mendable[s.place()]
	j.review.add(s.Host, f)
}

func (r *review) add(host string, f finding) {
	at := slices.IndexFunc(r.differences, func(d *difference) bool { return d.finding == f })
	if at < 0 {
		at = len(r.differences)
		r.differences = append(r.differences, &difference{finding: f})
	}
	r.differences[at].hosts = append(r.differences[at].hosts, host)
}

// EndRehearsal notes, for each host, the first finished task that the walk did not come to.
func (j *Journal) EndRehearsal() {
	var missed []*Record
	for host, records := range j.history.byHost {
		at := slices.IndexFunc(records, func(r *Record) bool {
			players, reached := j.review.players[r.Play]
			return host != "" && r.Item == "" && r.finished() && !j.review.replayed[r] && (players[host] || !reached)
		})
		if at >= 0 {
			missed = append(missed, records[at])
		}
	}
	slices.SortFunc(missed, func(a, b *Record) int { return a.sequence - b.sequence })
	for _, r := range missed {
		j.review.add(r.Host, finding{title: r.Title, what: "would no longer be reached, though it has finished"})
	}
}

const mendedHint = "resume would leave what has finished there in its form from before the mend; if that will do, add --keep-finished, " +
	"and else start anew with drover play"

// Differences gives those that the run may go on with as warnings, and the first few others as its error.
func (j *Journal) Differences() (warnings []*diag.Error, err error) {
	const listed = 10
	if !j.Resumes() {
		return nil, nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	var problems []error
	for _, d := range j.review.differences {
		text := fmt.Sprintf("'%s' %s on %s", d.title, d.what, hostList(d.hosts))
		switch {
		case d.shifted:
			problems = append(problems, diag.Errorf(d.pos, "%s", text).WithHint("put the finished tasks back in their places, or start anew with drover play"))
		case j.history.choices.GetKeepFinished():
			warnings = append(warnings, diag.Errorf(d.pos, "%s; what has finished does not run again", text))
		case d.mended:
			problems = append(problems, diag.Errorf(d.pos, "%s", text).WithHint("%s", mendedHint))
		default:
			problems = append(problems, diag.Errorf(d.pos, "%s", text).
				WithHint("undo the change, or start anew with drover play; --keep-finished goes on, and leaves finished tasks as they ran"))
		}
	}
	return warnings, errors.Join(problems[:min(len(problems), listed)]...)
}

func hostList(hosts []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(hosts))), ", ")
}
