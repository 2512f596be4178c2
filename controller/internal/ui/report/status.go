package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// How much of the work in hand a status names.
const (
	statusTasks = 3
	statusHosts = 4
)

// task is what a run has told of one task.
type task struct {
	*eventsv1.TaskStarted
	id   uint32
	play *eventsv1.PlayStarted
	// The tracker's own.
	done    int
	running map[string]*attempt
}

type attempt struct {
	host  string
	since time.Time
	doing string // A retry, in words.
	moved *eventsv1.Progress
}

// tracker has a lock of its own, so that the status stays readable while a printer blocks.
type tracker struct {
	mu     sync.Mutex
	play   *eventsv1.PlayStarted
	tasks  map[uint32]*task
	active map[uint32]*task
	now    func() time.Time // The reader's clock, since a server's may differ.
	// silent leaves the screen to a stdout callback.
	silent bool
}

func newTracker() *tracker {
	return &tracker{tasks: map[uint32]*task{}, active: map[uint32]*task{}, now: time.Now}
}

// note returns the event's task, which is an empty one if it has none.
func (t *tracker) note(e *eventsv1.Event) *task {
	t.mu.Lock()
	defer t.mu.Unlock()
	of := t.tasks[e.GetTask()]
	if of == nil {
		of = &task{TaskStarted: e.GetTaskStarted(), id: e.GetTask(), play: t.play, running: map[string]*attempt{}}
		t.tasks[of.id] = of
	}
	current := of.running[e.GetHost()]
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_PlayStarted:
		t.play = kind.PlayStarted
		clear(t.tasks)
		clear(t.active)
	case *eventsv1.Event_RunEnded:
		clear(t.active)
	case *eventsv1.Event_HostStarted:
		of.running[e.GetHost()] = &attempt{host: e.GetHost(), since: t.now()}
		if !t.silent {
			t.active[of.id] = of
		}
	case *eventsv1.Event_Notice:
		if kind.Notice.GetLevel() == eventsv1.Level_LEVEL_SHOWN_BY {
			t.silent = kind.Notice.GetText() != ""
		}
	case *eventsv1.Event_Progress:
		if current != nil {
			current.moved = kind.Progress
		}
	case *eventsv1.Event_Retry:
		if current != nil {
			current.doing = fmt.Sprintf("attempt %d failed", kind.Retry.GetAttempt())
		}
	case *eventsv1.Event_Included: // An include that succeeds has no result.
		for _, host := range kind.Included.GetHosts() {
			if of.running[host] != nil {
				t.finish(of, host)
			}
		}
	case *eventsv1.Event_Result:
		if kind.Result.Item == nil {
			t.finish(of, e.GetHost())
		}
	}
	return of
}

func (t *tracker) finish(of *task, host string) {
	of.done++
	delete(of.running, host)
	if len(of.running) == 0 {
		of.running = map[string]*attempt{} // A map keeps the room that it once needed.
		delete(t.active, of.id)
	}
}

// Status says which tasks are running and on which hosts, the longest first.
// It names only tasks that some host has been at for at least minimum.
func (r *Reporter) Status(minimum time.Duration) []string {
	t := r.run
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	now, shown := t.now(), 0
	for _, id := range slices.Sorted(maps.Keys(t.active)) {
		of := t.active[id]
		waits := slices.SortedFunc(maps.Values(of.running), longestFirst)
		if now.Sub(waits[0].since) < minimum {
			continue
		}
		total := cmp.Or(int(of.GetHosts()), len(of.play.GetHosts()))
		lines = append(lines, Safe(fmt.Sprintf("... %s: %d of %d hosts done", of.GetName(), of.done, total)))
		for _, a := range waits[:min(len(waits), statusHosts)] {
			lines = append(lines, Safe("...   waiting for "+a.describe(now)))
		}
		if more := len(waits) - statusHosts; more > 0 {
			lines = append(lines, fmt.Sprintf("...   and %d more", more))
		}
		if shown++; shown == statusTasks {
			break
		}
	}
	return lines
}

func (a *attempt) describe(now time.Time) string {
	parts := []string{now.Sub(a.since).Truncate(time.Second).String()}
	if a.doing != "" {
		parts = append(parts, a.doing)
	}
	switch p := a.moved; {
	case p.GetTotal() > 0:
		parts = append(parts, fmt.Sprintf("%s: %s of %s, %d%%", p.GetLabel(), Bytes(p.GetDone()), Bytes(p.GetTotal()), p.GetDone()*100/p.GetTotal()))
	case p != nil:
		parts = append(parts, p.GetLabel()+": "+Bytes(p.GetDone()))
	}
	return fmt.Sprintf("%s (%s)", a.host, strings.Join(parts, ", "))
}

// Bytes writes a size for people.
func Bytes(n int64) string {
	size, unit := float64(n), ""
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size >= 1024 {
			size, unit = size/1024, next
		}
	}
	if unit == "" {
		return fmt.Sprintf("%d B", n)
	}
	return fmt.Sprintf("%.1f %s", size, unit)
}
