package journal

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// Step is a step under way. It is the jinja.Pinner of all that is rendered for it.
// A nil Step, which a nil Journal gives, records nothing.
type Step struct {
	// Record is filled in by the step's owner.
	Record
	// Past is set if the step must not run: its outcome is there.
	Past *Record

	journal *Journal
	pos     diag.Pos
	// An action may call its host from several goroutines.
	mu      sync.Mutex
	earlier []answer
}

// Step opens a step. Nothing is recorded until it begins or ends.
func (j *Journal) Step(key Key, title string, pos diag.Pos) *Step {
	if j == nil {
		return nil
	}
	s := &Step{Record: Record{Key: key, Title: title}, journal: j, pos: pos}
	past := j.past(key)
	if past == nil {
		return s
	}
	s.earlier = slices.Clone(past.answers)
	switch run, _ := j.history.choice(past); {
	case past.finished():
		s.Past = past
		if j.Rehearsing() && j.history.mendable[key.place()] { // A mend may be to a file that the task reads.
			s.earlier = slices.DeleteFunc(s.earlier, answer.isOfFile)
		}
	case past.state == begun && !run:
		s.Past = &Record{Assumed: true}
		s.Assumed = true
	default: // It runs again with the same random values, but sees the files and the time of now.
		s.earlier = slices.DeleteFunc(s.earlier, func(a answer) bool { return !strings.HasPrefix(a.question, byChance) })
	}
	return s
}

// Replayed reports whether an earlier process has finished the step, and reported it.
func (s *Step) Replayed() bool { return s != nil && s.Past.finished() }

// Recall gives an earlier process's answer to the question, each once and in order, or else what find gives.
func (s *Step) Recall(question string, find func() (value.Value, error)) (value.Value, error) {
	if s == nil {
		return find()
	}
	var v value.Value
	var err error
	switch a := s.take(question); {
	case a.value != "":
		v = Decode(a.value)
	case a.failure != "":
		err = errors.New(a.failure)
	default:
		v, err = find()
	}
	s.keep(question, v, err)
	return v, err
}

func (s *Step) take(question string) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.earlier, func(a answer) bool { return a.question == question })
	if at < 0 {
		return answer{}
	}
	a := s.earlier[at]
	copy(s.earlier[1:], s.earlier[:at])
	s.earlier = s.earlier[1:]
	return a
}

func (s *Step) keep(question string, v value.Value, err error) {
	a := answer{question: question}
	if err == nil {
		if encoded, exact := Encode(v); exact {
			a.value = encoded
		}
	} else if !jinja.IsUndefined(err) {
		a.failure = err.Error()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers = append(s.answers, a)
}

// Begin must come before anything that may change a host. It returns once the steps' records are stored.
func Begin(steps ...*Step) {
	var j *Journal
	for _, s := range steps {
		if s != nil && s.become(begun) {
			j = s.journal
		}
	}
	if j != nil {
		j.storeBegun()
	}
}

// become writes the step's record, unless it says that already.
func (s *Step) become(next state) (written bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == next {
		return false
	}
	hadBegun := s.state == begun
	s.state = next
	s.journal.add(&s.Record, hadBegun)
	return true
}

// Undo says that what the step has sent so far is safe to send again.
func (s *Step) Undo() {
	if s != nil && s.state == begun {
		s.Reply = ""
		s.become(undone)
	}
}

// End records the step. A replayed one is compared with its past instead.
func (s *Step) End(hasFailed bool) {
	switch {
	case s == nil:
	case s.Replayed():
		s.journal.compare(s, hasFailed)
	case hasFailed:
		s.become(failed)
	default:
		s.become(done)
	}
}
