// Package strategy decides which task runs next, and on which hosts. It walks a
// play's tree with a set of hosts: all of a batch in step for the linear
// strategy, or each host by itself for the free one.
package strategy

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/task"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Run is what lasts from play to play. Set its fields before first use.
type Run struct {
	*task.Runner
	Tags playbook.Tags
	// StartAt, until a task matches it, skips tasks.
	StartAt string
	// Step asks before each task.
	Step bool

	lastTask atomic.Uint32
	plays    int
	played   bool
	// playsBegun is plays, but for one that was refused before its first batch.
	playsBegun int

	// mu guards the records, and all that the hosts of a batch share.
	mu      sync.Mutex
	records map[string]*record
}

// record is how a host has fared.
type record struct {
	recap               *eventsv1.HostRecap
	failed, unreachable bool
	// stopped says that the run ended in the host's batch, and waiting that it ended before that.
	stopped, waiting bool
	pending          []string // The names of the handlers that it has not had.
}

func (r *record) out() bool { return r.failed || r.unreachable }

func (r *Run) record(host string) *record {
	if r.records == nil {
		r.records = map[string]*record{}
	}
	if r.records[host] == nil {
		r.records[host] = &record{}
	}
	return r.records[host]
}

// counts returns a host's line of the recap, which it has once a task has run for it.
func (r *record) counts(host string) *eventsv1.HostRecap {
	if r.recap == nil {
		r.recap = &eventsv1.HostRecap{Host: host}
	}
	return r.recap
}

// Summary is how the hosts stand after the plays so far.
type Summary struct {
	Recap               []*eventsv1.HostRecap
	Failed, Unreachable []string
	Played              bool
}

// Summary must not be called while a play runs.
func (r *Run) Summary() Summary {
	summary := Summary{Played: r.played}
	for _, host := range slices.Sorted(maps.Keys(r.records)) {
		record := r.records[host]
		if record.recap != nil {
			summary.Recap = append(summary.Recap, record.recap)
		}
		if record.unreachable {
			summary.Unreachable = append(summary.Unreachable, host)
		} else if record.failed {
			summary.Failed = append(summary.Failed, host)
		}
	}
	return summary
}
