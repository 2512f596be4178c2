package journal

import "time"

const (
	// gatherFor is how long a task's first host waits for the others, so that they share one Append.
	gatherFor = 3 * time.Millisecond
	// costlyFlushAfter takes the place of flushAfter, so that the ends of a task's hosts go with the next task's beginnings.
	costlyFlushAfter = 100 * time.Millisecond
)

// CostlyStore is a Store whose every Append takes about as long as a task, as a commit does.
type CostlyStore interface {
	Store
	Costly()
}

// gathering is the hosts that have set out on one task together. Journal.mu guards it.
type gathering struct {
	expected int
	// arrived holds those that have begun the task, or have ended it without.
	arrived map[string]bool
	// over is closed once all have, or once the first has waited for long enough. It is nil while nobody waits.
	over chan struct{}
}

// Expect says that this many hosts are setting out on a task at once.
func (j *Journal) Expect(hosts int) {
	if j == nil || !j.costly {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.gathering.end()
	j.gathering = gathering{expected: hosts, arrived: map[string]bool{}}
}

func (g *gathering) see(r *Record) {
	if g.expected == 0 || r.state != begun && r.Item != "" {
		return
	}
	g.arrived[r.Host] = true
	if len(g.arrived) >= g.expected {
		g.end()
	}
}

func (g *gathering) end() {
	if g.over != nil {
		close(g.over)
	}
	*g = gathering{}
}

// storeBegun is flush, after a short wait for the hosts that are expected.
func (j *Journal) storeBegun() {
	j.mu.Lock()
	defer j.mu.Unlock()
	size, g := j.size, &j.gathering
	if g.expected > 0 && g.over == nil {
		over := make(chan struct{})
		g.over = over
		late := time.AfterFunc(gatherFor, func() {
			j.mu.Lock()
			defer j.mu.Unlock()
			if g.over == over {
				g.end()
			}
		})
		defer late.Stop()
	}
	if g.over != nil {
		j.await(g.over)
	}
	j.storeUpTo(size)
}
