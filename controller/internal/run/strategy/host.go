package strategy

import (
	"slices"

	"github.com/drover-project/drover/controller/internal/run/vars"
)

// host is a host of a batch. Run.mu guards its state and its record.
type host struct {
	*vars.Host
	record *record
	// lostIn has what was left of each include around lostAt, by its task's id.
	lostIn map[string][]*inclusion
	state
}

// state is where a host stands in its play. It holds only plain values, and names tasks by id.
type state struct {
	phase   phase
	failure failure
	// missesRescue says that the host is failing for a run_once task of another, whose rescue is for that one alone.
	missesRescue bool
	// skipTo is the id of the task of --start-at-task, until the host has reached it.
	skipTo string
	// lostAt is the id of the task at which the host became unreachable, until it has come back to there.
	lostAt string
	// leaving is the key of the role that end_role has ended, until the host is out of it.
	leaving string
	// roles holds the roles that have run a task, by key.
	roles map[string]roleProgress
	// topics is what has been notified since the last flush, which finds the handlers for it.
	topics []string
	// notified holds the ids of the handlers that are due.
	notified map[string]bool
	// passes counts the times that the host has entered each include and handler, by id.
	passes map[string]int
	// restart, if set, is the position in the journal that a resume goes back to, should the host's failure be final.
	restart *int
}

// phase says whether a host takes the next task.
//
//	running -> failing   a task fails
//	failing -> running   a rescue takes the host, or an always does for its length
//	failing -> failed    neither is left
//	running -> ended     end_host, or the host is unreachable
//	ended   -> behind    clear_host_errors, for one that was unreachable
//	behind  -> running   the other hosts are through the play
type phase int

const (
	running phase = iota
	failing
	ended
	behind
	failed
)

// failure is what stands against a host. It outlasts the always sections that the host still runs.
type failure int

const (
	noFailure failure = iota
	// unrescued is a failure that no rescue awaits.
	unrescued
	// anothers is an unrescued one of another host, which any_errors_fatal has made this host's too.
	anothers
	// cleared is one that clear_host_errors has lifted, so that the host goes on after its always section.
	cleared
)

type roleProgress int

const (
	roleStarted roleProgress = iota + 1
	roleFinished
)

func (s *state) active() bool    { return s.phase == running && s.leaving == "" }
func (s *state) isFailing() bool { return s.phase == failing }

// gone reports whether the host has left ansible_play_hosts.
func (s *state) gone() bool { return s.phase == ended || s.phase == failed || s.failure == unrescued }

// fail sends a running host to its rescue or always section, or out of the play.
func (s *state) fail() {
	if s.phase == running {
		s.phase = failing
	}
	if s.failure == cleared {
		s.failure = noFailure
	}
}

// resume lets a failing host take the tasks of a rescue or an always section.
func (s *state) resume() {
	if s.phase == failing {
		s.phase = running
	}
}

func (s *state) clearFailure() {
	if s.phase == ended && s.lostAt != "" {
		s.phase = behind
	}
	if s.failure == unrescued || s.failure == anothers {
		s.failure = cleared
		s.restart = nil
	}
}

func (s *state) startRole(key string) {
	if s.roles[key] == 0 {
		put(&s.roles, key, roleStarted)
	}
}

// finishRole marks the end of a role's tasks. A role in which every task was skipped has not run.
func (s *state) finishRole(key string) {
	if s.roles[key] == roleStarted && s.lostAt == "" {
		s.roles[key] = roleFinished
	}
	if s.leaving == key {
		s.leaving = ""
	}
}

func (s *state) notify(topic string) {
	if !slices.Contains(s.topics, topic) {
		s.topics = append(s.topics, topic)
	}
}

// enter counts a pass through an include or a handler.
func (s *state) enter(id string) { put(&s.passes, id, s.passes[id]+1) }

// put makes the map at its first use, since most hosts never need it.
func put[V any](m *map[string]V, key string, v V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = v
}
