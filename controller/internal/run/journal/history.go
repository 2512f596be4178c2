package journal

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// history is what earlier processes have done of a run. Once read, it does not change.
type history struct {
	choices *controllerv1.Resume
	steps   map[Key]*Record
	// started holds the tasks that have any record.
	started map[Key]bool
	// mendable holds the tasks that are to run again because they failed, on whichever host.
	mendable map[place]bool
	secrets  map[string]bool
	// byHost is in the order of writing. It holds records that later ones have replaced, too.
	byHost map[string][]*Record
	// rewinds holds, since the last resume, the position that each host goes back to.
	rewinds map[string]int
}

// place is a task, for all hosts and passes.
type place struct {
	play int
	task string
}

func (k Key) place() place { return place{k.Play, k.Task} }

// Resume continues a journal after the records that its store has.
func Resume(id string, store Store, records []byte, choices *controllerv1.Resume) (*Journal, error) {
	h := &history{
		choices: choices, steps: map[Key]*Record{}, started: map[Key]bool{}, mendable: map[place]bool{},
		secrets: map[string]bool{}, byHost: map[string][]*Record{}, rewinds: map[string]int{},
	}
	sequence, started := 0, time.Now()
	for data := range frames(records) {
		r, err := parseRecord(data)
		if err != nil {
			return nil, fmt.Errorf("the journal of %s can't be read: %w", id, err)
		}
		if r.state == opened {
			started, _ = time.Parse(time.RFC3339Nano, r.Title)
		}
		sequence = max(sequence, r.sequence)
		h.add(r)
	}
	h.reopen()
	j := open(id, store, nil, started.Local())
	j.sequence = sequence
	j.history = h
	j.size = len(records)
	return j, nil
}

func (h *history) add(r *Record) {
	switch r.state {
	case opened:
		h.reopen()
	case rewound:
		h.rewind(r.Host, r.sequence)
	case reverted:
		for _, step := range h.byHost[r.Host] {
			if step.whole() == r.Key && step.finished() {
				step.state = failed
				h.rewind(r.Host, step.sequence-1)
			}
		}
	case failedLater:
		if step := h.steps[r.Key]; step != nil {
			step.state = failed
		}
	default:
		if replaced := h.steps[r.Key]; replaced != nil {
			replaced.state = undone
		}
		h.steps[r.Key] = r
		h.started[r.whole()] = true
		h.byHost[r.Host] = append(h.byHost[r.Host], r)
		for _, text := range r.secrets {
			h.secrets[text] = true
		}
	}
}

func (h *history) rewind(host string, position int) {
	if earlier, ok := h.rewinds[host]; !ok || position < earlier {
		h.rewinds[host] = position
	}
}

// reopen marks what is to run again, once a process has ended.
func (h *history) reopen() {
	// What a host ran for all stands if any other host has built on it.
	furthest := 0
	for host, records := range h.byHost {
		if _, goesBack := h.rewinds[host]; host != "" && !goesBack {
			furthest = max(furthest, records[len(records)-1].sequence)
		}
	}
	for host, position := range h.rewinds {
		for _, r := range h.byHost[host] {
			if r.finished() && r.sequence > position && (!r.Shared || r.Failed() || r.sequence > furthest) {
				h.undo(r)
			}
		}
	}
	clear(h.rewinds)
	for _, records := range h.byHost {
		h.undoLastFailure(records)
	}
}

// undoLastFailure undoes what failed in a host's last task. The items of it that succeeded stay done.
func (h *history) undoLastFailure(records []*Record) {
	var last *Record
	for _, r := range slices.Backward(records) {
		if r.state == undone {
			continue
		}
		last = cmp.Or(last, r)
		if r.whole() != last.whole() {
			return
		}
		if r.Failed() || r.Item == ItemsKey && h.mendable[r.place()] {
			h.undo(r)
		}
	}
}

func (h *history) undo(r *Record) {
	if r.Failed() {
		h.mendable[r.place()] = true
	}
	r.state = undone
}

// choice says what the user wants done with a step whose outcome is unknown.
func (h *history) choice(r *Record) (run, chosen bool) {
	run, chosen = h.choices.GetRunUnknown()[r.Host]
	if !chosen {
		run, chosen = h.choices.GetRunUnknown()[""]
	}
	return run, chosen
}

func (j *Journal) past(key Key) *Record {
	if j == nil || j.history == nil {
		return nil
	}
	return j.history.steps[key]
}

// Resumes reports whether the journal continues an earlier process's.
func (j *Journal) Resumes() bool { return j != nil && j.history != nil }

// Finished reports whether a step will be replayed whole.
func (j *Journal) Finished(key Key) bool { return j.past(key).finished() }

// Started reports whether an earlier process came to a task on that host.
func (j *Journal) Started(key Key) bool { return j.Resumes() && j.history.started[key] }

// Undecided refuses to go on while the user has not said what to do about each unknown outcome.
func (j *Journal) Undecided() error {
	hosts := map[string][]string{}
	for _, r := range j.history.steps {
		if _, chosen := j.history.choice(r); r.state == begun && !chosen {
			hosts[r.Title] = append(hosts[r.Title], r.Host)
		}
	}
	var problems []error
	for _, title := range slices.Sorted(maps.Keys(hosts)) {
		problems = append(problems, diag.Errorf(diag.Pos{}, "the outcome of '%s' is unknown on %s: it may have run in full, in part or not at all",
			title, hostList(hosts[title])).
			WithHint("look there, then add --unknown run to run it again, or --unknown skip to take it as done; --unknown HOST=run is for one host"))
	}
	return errors.Join(problems...)
}
