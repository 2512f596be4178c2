package agent

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/identity"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

const (
	// maxUnfinished bounds the tasks that run or wait for a plugin.
	maxUnfinished = 4096
	// keepResult is how long an outcome waits for a controller that may not have it.
	keepResult = 3 * time.Minute
	// keepID is how long, at least, an id is remembered after its task. A start
	// is refused at half that age, which leaves the rest for its time in transit.
	keepID = 20 * time.Minute
)

type taskID [16]byte

// table is the agent's memory of tasks, which keeps any from running twice.
type table struct {
	mu         sync.Mutex
	tasks      map[taskID]*task
	spent      [2]map[taskID]struct{} // The newer generation first.
	rotated    time.Time
	unfinished int
	quiet      int           // Calls of countQuiet since a task was seen.
	stirred    chan struct{} // Hears of new tasks.
	arrival    chan struct{} // If set, it is closed at the next new task.
	idle       chan struct{} // Set by drain, and closed when unfinished is 0.
}

func newTable() *table {
	return &table{tasks: map[taskID]*task{}, spent: [2]map[taskID]struct{}{{}, {}}, rotated: time.Now(), stirred: make(chan struct{}, 1)}
}

// attach finds a task and counts a stream on it. If it is unknown and create is
// not nil, it is made, and isNew tells the caller to run it.
func (tb *table) attach(id taskID, create func() *task) (t *task, isNew bool, refusal *agentv1.Refusal) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if t := tb.tasks[id]; t != nil {
		t.streams++
		return t, false, nil
	}
	_, newer := tb.spent[0][id]
	_, older := tb.spent[1][id]
	switch {
	case newer || older || create == nil:
		return nil, false, refuse(agentv1.Reason_REASON_LOST, "the agent no longer holds the task's result")
	case tb.idle != nil:
		return nil, false, refuse(agentv1.Reason_REASON_BUSY, "the agent is stopping")
	case tb.unfinished >= maxUnfinished:
		return nil, false, refuse(agentv1.Reason_REASON_BUSY, "the agent already has %d tasks", maxUnfinished)
	}
	t = create()
	t.streams = 1
	tb.tasks[id] = t
	tb.unfinished++
	tb.quiet = 0
	if tb.arrival != nil {
		close(tb.arrival)
		tb.arrival = nil
	}
	select {
	case tb.stirred <- struct{}{}:
	default:
	}
	return t, true, nil
}

func (tb *table) detach(t *task) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	t.streams--
	t.aloneSince = time.Now()
}

func (tb *table) finish(t *task) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	t.finished, t.aloneSince = true, time.Now()
	if t.released {
		tb.forget(t)
	}
	if tb.unfinished--; tb.unfinished == 0 && tb.idle != nil {
		close(tb.idle)
	}
}

func (tb *table) get(id []byte) *task {
	if len(id) != len(taskID{}) {
		return nil
	}
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return tb.tasks[taskID(id)]
}

// bar returns a task. If there is none, it sees to it that none will start under that id.
func (tb *table) bar(id taskID) *task {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if tb.tasks[id] == nil {
		tb.spent[0][id] = struct{}{}
	}
	return tb.tasks[id]
}

// release forgets the tasks whose outcomes the controller has.
func (tb *table) release(ids [][]byte) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	for _, id := range ids {
		if len(id) != len(taskID{}) {
			continue
		}
		if t := tb.tasks[taskID(id)]; t != nil {
			if t.released = true; t.finished {
				tb.forget(t)
			}
		}
	}
}

// withdraw drops a task that has done nothing, so that its start can be sent again. A cancelled one stays.
func (tb *table) withdraw(t *task) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if t.ctx.Err() == nil {
		delete(tb.tasks, t.id)
	}
}

func (tb *table) forget(t *task) {
	t.spool.Ack(math.MaxUint64)
	delete(tb.tasks, t.id)
	tb.spent[0][t.id] = struct{}{}
}

// expire ends the tasks whose lease has run out, and forgets what nobody will ask for.
func (tb *table) expire(lease time.Duration) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	for _, t := range tb.tasks {
		switch alone := time.Since(t.aloneSince); {
		case t.streams > 0:
		case t.finished && alone > keepResult:
			tb.forget(t)
		case !t.finished && alone > lease && !t.async:
			t.stop(modulev1.Ending_ENDING_ABANDONED)
		}
	}
	if time.Since(tb.rotated) > keepID {
		tb.spent, tb.rotated = [2]map[taskID]struct{}{{}, tb.spent[0]}, time.Now()
	}
}

// countQuiet says how often it has been called since the last task ended, this time included.
func (tb *table) countQuiet() int {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if tb.unfinished == 0 {
		tb.quiet++
	}
	return tb.quiet
}

// working has the callers whose tasks have not finished.
func (tb *table) working() map[*identity.Peer]bool {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	peers := map[*identity.Peer]bool{}
	for _, t := range tb.tasks {
		if !t.finished {
			peers[t.peer] = true
		}
	}
	return peers
}

func (tb *table) all() []*task {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return slices.Collect(maps.Values(tb.tasks))
}

// drain refuses new tasks from now on. The channel is closed when none is running.
func (tb *table) drain() <-chan struct{} {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if tb.idle == nil {
		if tb.idle = make(chan struct{}); tb.unfinished == 0 {
			close(tb.idle)
		}
	}
	return tb.idle
}

func (tb *table) isDraining() bool {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return tb.idle != nil
}
