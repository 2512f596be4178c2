package web

import (
	"crypto/sha256"
	"fmt"

	"github.com/drover-project/drover/controller/internal/ui/report"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// How many of a job's distinct diffs the page shows.
const (
	maxDiffs    = 1000
	maxDiffText = 4 << 20
)

// sharedDiff is one change, and the cells that made it.
type sharedDiff struct {
	Text string `json:"text"`
	// Subject is the same for the changes that one task made to one thing, on whichever host.
	Subject string `json:"subject"`
	Cells   []hit  `json:"cells"`
}

// diffGroups gathers each distinct diff of a job once.
type diffGroups struct {
	Diffs []*sharedDiff `json:"diffs"`
	// LeftOut counts the changes that there was no room for.
	LeftOut int `json:"leftOut"`

	// tasks has each task's place, which all the batches of a serial play share.
	tasks map[uint32]string
	known map[[sha256.Size]byte]*sharedDiff
	size  int
}

func (s *Site) diffs(v *visit) error {
	if err := s.searches.Acquire(v.Context(), 1); err != nil {
		return err
	}
	defer s.searches.Release(1)
	groups := &diffGroups{Diffs: []*sharedDiff{}, tasks: map[uint32]string{}, known: map[[sha256.Size]byte]*sharedDiff{}}
	if err := s.scan(v.Context(), v, 0, groups.event); err != nil {
		return err
	}
	return sendJSON(v, groups)
}

func (d *diffGroups) event(g *glance) error {
	if g.isOutput {
		return nil
	}
	e, err := g.decode()
	if task := e.GetTaskStarted(); task != nil {
		d.tasks[e.GetTask()] = fmt.Sprint(place(task.GetPosition()), task.GetCheck())
	}
	for _, diff := range e.GetResult().GetDiffs() {
		d.add(hit{Host: e.GetHost(), Task: e.GetTask()}, diff)
	}
	return err
}

// add compares the lines that changed and those around them. A header may hold the host's name, or a temporary one.
func (d *diffGroups) add(cell hit, diff *eventsv1.Diff) {
	change := report.Unified(&eventsv1.Diff{Before: diff.GetBefore(), After: diff.GetAfter(), Prepared: diff.GetPrepared()}, diffContext)
	if change == "" {
		return
	}
	subject := d.tasks[cell.Task] + " " + report.WithoutHost(diff.GetBeforeHeader(), cell.Host)
	key := sha256.Sum256([]byte(subject + "\x00" + change))
	group := d.known[key]
	if group == nil && (len(d.Diffs) >= maxDiffs || d.size >= maxDiffText) {
		d.LeftOut++
		return
	}
	if group == nil {
		text, _ := clip(block{Text: report.Unified(diff, diffContext)})
		group = &sharedDiff{Text: plain(text), Subject: subject}
		d.known[key] = group
		d.Diffs = append(d.Diffs, group)
		d.size += len(text)
	}
	group.Cells = append(group.Cells, cell)
}
