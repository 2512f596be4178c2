package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// profileRows is how many tasks, and how many hosts, a profile lists.
const profileRows = 15

// profile tells where a run's time went.
type profile struct {
	print      func([]byte)
	opts       Options
	start, end time.Time
	tasks      map[uint32]*timing
	hosts      map[string]*timing
}

// timing is a task with its slowest host, or a host with its slowest task.
type timing struct {
	name, slowest string
	start         time.Time
	total, worst  time.Duration
}

func newProfile(out Printer, opts Options) *profile {
	p := &profile{print: out.Print, opts: opts, tasks: map[uint32]*timing{}, hosts: map[string]*timing{}}
	if opts.JSON {
		p.print = out.PrintErr
	}
	return p
}

func (p *profile) event(e *eventsv1.Event, of *task) {
	if p.end = e.GetTime().AsTime(); p.start.IsZero() {
		p.start = p.end
	}
	if e.GetTaskStarted() != nil {
		p.tasks[of.id] = &timing{name: of.GetName(), start: p.end}
	}
	r, ofTask := e.GetResult(), p.tasks[of.id]
	if r == nil || r.Item != nil || ofTask == nil {
		return
	}
	if p.hosts[e.GetHost()] == nil {
		p.hosts[e.GetHost()] = &timing{name: e.GetHost()}
	}
	ofHost, took := p.hosts[e.GetHost()], r.GetDuration().AsDuration()
	ofTask.total = p.end.Sub(ofTask.start)
	ofHost.total += took
	ofTask.note(e.GetHost(), took)
	ofHost.note(of.GetName(), took)
}

func (t *timing) note(name string, took time.Duration) {
	if took >= t.worst {
		t.slowest, t.worst = name, took
	}
}

func (p *profile) close() error {
	if len(p.tasks) == 0 {
		return nil
	}
	out := page{colored: p.opts.Color}
	out.banner("PROFILE", p.opts.Width)
	out.linef(plain, "%9.3fs  in all", p.end.Sub(p.start).Seconds())
	out.timings("Tasks, from start to last host:", slices.Collect(maps.Values(p.tasks)))
	out.timings("Hosts, by time spent in tasks:", slices.Collect(maps.Values(p.hosts)))
	p.print(out.buf)
	return nil
}

func (p *page) timings(title string, rows []*timing) {
	slices.SortFunc(rows, func(a, b *timing) int { return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.name, b.name)) })
	p.line(plain, title)
	for _, row := range rows[:min(len(rows), profileRows)] {
		if row.slowest != "" {
			p.linef(plain, "%9.3fs  %s (slowest: %s, %.3fs)", row.total.Seconds(), row.name, row.slowest, row.worst.Seconds())
		}
	}
}
