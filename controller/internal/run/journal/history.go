package journal

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	// unknown holds, by host and in order, a record of each task whose outcome is unknown.
	unknown map[string][]*Record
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
	h.listUnknown()
	j := open(id, store, nil, started.Local())
	j.sequence = sequence
	j.history = h
	j.size += len(records)
	j.stored = len(records)
	for _, r := range h.steps {
		if run, _ := h.choice(r); r.state == begun && run { // The choice holds even if this process does not get that far.
			again := *r
			again.state = undone
			j.write(&again)
		}
	}
	return j, nil
}

func (h *history) listUnknown() {
	h.unknown = map[string][]*Record{}
	for host, records := range h.byHost {
		for _, r := range records {
			if r.state == begun && h.rank(r) < 0 {
				h.unknown[host] = append(h.unknown[host], r)
			}
		}
	}
}

// rank is the place of a step's task among those of its host that are unknown, or -1.
func (h *history) rank(r *Record) int {
	return slices.IndexFunc(h.unknown[r.Host], func(other *Record) bool { return other.whole() == r.whole() })
}

func (h *history) add(r *Record) {
	switch r.state {
	case opened:
		h.reopen()
	case rewound:
		h.rewind(r.Host, r.sequence)
	case reverted:
		h.revert(r.Key)
	case failedLater:
		if step := h.steps[r.Key]; step != nil {
			step.state = failed
		}
	default:
		for _, text := range r.secrets {
			h.secrets[text] = true
		}
		if replaced := h.steps[r.Key]; replaced != nil {
			if replaced.state == begun && r.state == begun { // A command that was sent ahead keeps its place.
				*replaced = *r
				return
			}
			r.hadBegun = replaced.state == begun
			replaced.state = undone
		}
		h.steps[r.Key] = r
		h.started[r.whole()] = true
		h.byHost[r.Host] = append(h.byHost[r.Host], r)
	}
}

// revert takes a host back to a task. Whether the later ones that may have changed it run again is for the user to say.
func (h *history) revert(task Key) {
	isLater := false
	for _, step := range h.byHost[task.Host] {
		switch {
		case !step.finished():
		case step.whole() == task:
			step.state = failed
			h.rewind(task.Host, step.sequence-1)
			isLater = true
		case isLater && step.hadBegun && !step.Shared && !step.Failed():
			step.state = begun
			step.doubted = true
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
	for _, name := range []string{r.Host, ""} {
		if run, chosen = h.choices.GetRunUnknown()[name]; chosen {
			return run || h.rank(r) >= max(1, int(h.choices.GetSkipCount()[name])), true
		}
	}
	return false, false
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
	hosts, several, doubted := map[string][]string{}, map[string]bool{}, map[string]bool{}
	for host, records := range j.history.unknown {
		if _, chosen := j.history.choice(records[0]); chosen {
			continue
		}
		var titles []string
		for _, r := range records {
			titles = append(titles, "'"+r.Title+"'")
		}
		tasks := strings.Join(titles, ", then ")
		hosts[tasks] = append(hosts[tasks], host)
		several[tasks] = len(titles) > 1
		doubted[tasks] = records[0].doubted
	}
	var problems []error
	for _, tasks := range slices.Sorted(maps.Keys(hosts)) {
		hint := "look there, then add --unknown run to run it again, or --unknown skip to take it as done"
		if several[tasks] {
			hint = "look there, then add --unknown run to run them all, --unknown skip to take the first as done and run the rest, " +
				"or --unknown skip:N to take the first N as done"
		}
		why := "it may have run in full, in part or not at all"
		if doubted[tasks] {
			why = "it has run, but the firewall's rules were put back since"
		}
		problems = append(problems, diag.Errorf(diag.Pos{}, "the outcome of %s is unknown on %s: %s",
			tasks, hostList(hosts[tasks]), why).WithHint("%s; --unknown HOST=run is for one host", hint))
	}
	return errors.Join(problems...)
}
