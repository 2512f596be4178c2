// Package journal records a run as it goes, so that another process can continue it.
//
// To resume, the engine walks the playbooks again from the top. A step that has a record gets
// its reply and its lookups from there, which rebuilds variables, includes and pending handlers
// without reaching a host. A step that has none runs.
package journal

import (
	"fmt"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/secret"
)

const (
	// MaxSize bounds a journal's records. A run that writes more goes on without one.
	MaxSize = 256 << 20
	// Life is how long a journal lasts after its last record.
	Life = 7 * 24 * time.Hour
	// flushAfter is how long a record may wait for others, unless it must be stored before a call goes out.
	flushAfter = 10 * time.Millisecond
)

// Store keeps a journal's records. It gets one call at a time.
type Store interface {
	// Append returns once the records would outlast this process. It must not keep them.
	Append(records []byte) error
	// Discard removes the journal.
	Discard()
}

// Journal is one run's. It is safe for concurrent use, and a nil Journal records nothing.
type Journal struct {
	id      string
	store   Store    // Nil in a rehearsal.
	costly  bool     // The store is a CostlyStore.
	history *history // Nil unless the run is resumed.
	secrets *secret.Set
	started time.Time

	mu sync.Mutex
	// storing is closed at the end of the Append that is under way. It is nil if there is none.
	storing        chan struct{}
	pending, spare []byte
	timer          *time.Timer
	// size counts the bytes of all records, and stored those that the store has.
	size, stored int
	sequence     int
	// positions holds the sequence number of each host's latest step, written or replayed.
	positions map[string]int
	broken    error
	// owed is the size after the last record that ended a step which had begun.
	owed      int
	gathering gathering
	review    review
}

// New starts the journal of a run. With an error from its store's making, it only remembers why the run has none.
func New(id string, store Store, err error) *Journal {
	return open(id, store, err, time.Now())
}

func open(id string, store Store, err error, started time.Time) *Journal {
	first := &Record{state: opened, Title: started.Format(time.RFC3339Nano)}
	pending := first.appendTo(nil)
	_, costly := store.(CostlyStore)
	return &Journal{
		id: id, store: store, costly: costly, broken: err, started: started,
		pending: pending, size: len(pending), positions: map[string]int{},
	}
}

// UseSecrets gives the run's set the secrets of the steps so far, and has later records name theirs.
func (j *Journal) UseSecrets(secrets *secret.Set) {
	if j == nil {
		return
	}
	j.secrets = secrets
	if j.history != nil {
		for text := range j.history.secrets {
			secrets.Add(text)
		}
	}
}

// write adds a record. It is stored by the next flush, which comes soon.
func (j *Journal) write(r *Record) { j.add(r, false) }

func (j *Journal) add(r *Record, hadBegun bool) {
	if j.store == nil {
		return
	}
	if !j.secrets.Empty() {
		r.secrets = j.secrets.Within(r.Reply)
		for _, a := range r.answers {
			r.secrets = append(r.secrets, j.secrets.Within(a.value+a.failure)...)
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.broken != nil {
		return
	}
	if r.state != rewound {
		j.sequence++
		r.sequence = j.sequence
	}
	if r.finished() {
		j.positions[r.Host] = r.sequence
	}
	before := len(j.pending)
	j.pending = r.appendTo(j.pending)
	j.size += len(j.pending) - before
	if hadBegun {
		j.owed = j.size
	}
	j.gathering.see(r)
	switch {
	case j.timer != nil:
	case j.costly:
		j.timer = time.AfterFunc(costlyFlushAfter, j.flush)
	default:
		j.timer = time.AfterFunc(flushAfter, j.flush)
	}
}

// Settle comes before a wait that Begin does not, so that a kill during it leaves no finished step unknown.
func (j *Journal) Settle() {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.storeUpTo(j.owed)
}

// flush stores all that has been written.
func (j *Journal) flush() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.storeUpTo(j.size)
}

// storeUpTo returns once that many bytes are stored. Hosts that come during an Append share the next one, and wait for no later one.
// The caller holds mu.
func (j *Journal) storeUpTo(size int) {
	for j.stored < size && j.broken == nil {
		if j.storing == nil {
			j.storePending()
		} else {
			j.await(j.storing)
		}
	}
}

// await lets go of mu meanwhile.
func (j *Journal) await(done <-chan struct{}) {
	j.mu.Unlock()
	<-done
	j.mu.Lock()
}

func (j *Journal) storePending() {
	j.storing = make(chan struct{})
	records, size := j.pending, j.size
	j.pending = j.spare[:0]
	j.stopTimer()
	j.mu.Unlock()
	var err error
	if size > MaxSize {
		err = fmt.Errorf("its journal went over the limit of %d MiB", MaxSize>>20)
	} else {
		err = j.store.Append(records)
	}
	if err != nil {
		j.store.Discard() // With later steps missing, a resume would run them again.
	}
	j.mu.Lock()
	j.spare = records
	j.stored = size
	j.broken = err
	close(j.storing)
	j.storing = nil
}

func (j *Journal) stopTimer() {
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
}

// Close ends the journal. Unless the run has succeeded, it gives the id to resume it by, or why there is none.
// With nothing to resume, it gives neither.
func (j *Journal) Close(succeeded bool) (id string, err error) {
	if j == nil {
		return "", nil
	}
	if !succeeded {
		j.flush()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.storing != nil {
		j.await(j.storing)
	}
	j.stopTimer()
	j.pending = nil
	j.stored = j.size // So that a timer which has just fired stores nothing.
	switch {
	case j.broken != nil:
		return "", j.broken
	case succeeded || j.sequence == 0 && j.history == nil:
		j.store.Discard()
		return "", nil
	}
	return j.id, nil
}

// Position stands for all that a host has finished so far.
func (j *Journal) Position(host string) int {
	if j == nil {
		return 0
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.positions[host]
}

// Rewind has a resume run again all that the host has done since a position.
func (j *Journal) Rewind(host string, position int) {
	if j != nil {
		j.write(&Record{Key: Key{Host: host}, state: rewound, sequence: position})
	}
}

// Revert has a resume take the host back to a task that it has finished, but whose effect did not last.
func (j *Journal) Revert(key Key) {
	if j != nil {
		j.write(&Record{Key: key, state: reverted})
	}
}

// Fail says that a task has failed after its step ended. It reports whether that is a replayed failure.
func (j *Journal) Fail(key Key) (replayed bool) {
	if past := j.past(key); past != nil && past.Failed() {
		return true
	}
	if j != nil {
		j.write(&Record{Key: key, state: failedLater})
	}
	return false
}
