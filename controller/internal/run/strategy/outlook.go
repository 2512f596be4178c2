package strategy

import (
	"context"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// coming is the steps that are left if nothing fails: the rest of one list, then of the lists around it.
type coming struct {
	steps []playbook.Step
	loops []vars.Layer
	// inclusion, if set, gives the steps and the hosts that take them.
	inclusion *inclusion
	then      *coming
}

// before returns the frame of what comes just before steps.
func (at frame) before(steps []playbook.Step) frame {
	at.coming = &coming{steps: steps, loops: at.loops, then: at.coming}
	return at
}

// afterEach returns what comes after each of a task's inclusions.
func afterEach(inclusions []*inclusion, at frame) []*coming {
	after := make([]*coming, len(inclusions))
	next := at.coming
	for i, in := range slices.Backward(inclusions) {
		after[i] = next
		next = &coming{inclusion: in, loops: in.frame(at).loops, then: next}
	}
	return after
}

// outlook is the task.Outlook of a host at a task.
type outlook struct {
	b *batch
	d *dispatch
	h *host
}

// outlookOf is nil where the next task does not follow from the playbook.
func (b *batch) outlookOf(d *dispatch, h *host) task.Outlook {
	if b.Ahead == nil || d.task.Handler || h.skipTo != "" {
		return nil
	}
	return &outlook{b, d, h}
}

func (o *outlook) Company() (hosts int, inStep bool) {
	return len(o.b.hosts), !o.b.free && o.d.hosts > 1
}

func (o *outlook) Unhindered() bool {
	b := o.b
	alone := len(b.hosts) == 1 || b.free && b.forks == nil
	// The name of a vars file may depend on what a command registers.
	return alone && !slices.ContainsFunc(b.source.VarsFiles, func(file playbook.Setting) bool { return value.IsRaw(file.Value) })
}

func (o *outlook) Walk(f *task.Foresight) {
	for next := o.d.at.coming; next != nil && !f.Ended(); next = next.then {
		if in := next.inclusion; in == nil {
			o.walk(f, next.steps, next.loops)
		} else if slices.Contains(in.hosts, o.h) {
			o.walkIncluded(f, in.included, next.loops)
		}
		f.Doubt()
	}
}

func (o *outlook) walk(f *task.Foresight, steps []playbook.Step, loops []vars.Layer) {
	for _, step := range steps {
		if f.Ended() {
			return
		}
		switch step := step.(type) {
		case *playbook.Block:
			f.Doubt()
			if !o.hasRun(step.Role) {
				o.walk(f, step.Body, loops)
				o.walk(f, step.Always, loops)
			}
		case *playbook.Task:
			o.walkTask(f, step, loops)
		}
	}
}

func (o *outlook) hasRun(role *playbook.Role) bool {
	if role == nil || role.AllowDuplicates {
		return false
	}
	o.b.mu.Lock()
	defer o.b.mu.Unlock()
	return o.h.roles[role.Key] == roleFinished
}

func (o *outlook) walkTask(f *task.Foresight, t *playbook.Task, loops []vars.Layer) {
	// Any other meta task ends the forecast, unless it will be skipped.
	if t.Action.Is(playbook.Meta) {
		f.Doubt()
		if verb := t.Args.Value(playbook.RawParams); verb == "flush_handlers" || verb == "noop" {
			return
		}
	}
	for _, include := range f.See(t, loops) {
		included, err := f.Loader.Include(t, include.Args)
		if err != nil {
			f.End()
			return
		}
		in := &inclusion{Include: include, included: included}
		o.walkIncluded(f, included, in.frame(frame{loops: loops}).loops)
	}
}

func (o *outlook) walkIncluded(f *task.Foresight, included *playbook.Included, loops []vars.Layer) {
	f.Doubt()
	steps, err := f.Loader.Filter(included.Steps, o.b.Tags)
	if err != nil {
		f.End()
	}
	o.walk(f, steps, loops)
}

// reportSentAhead accounts for the commands that have run before their turn, on hosts that stop short of them.
func (b *batch) reportSentAhead(ctx context.Context, at frame, hosts []*host) {
	if b.Ahead == nil {
		return
	}
	at.coming = nil
	for _, h := range hosts {
		b.mu.Lock()
		unreachable := h.record.unreachable
		b.mu.Unlock()
		for command := range b.Ahead.Unclaimed(h.Name, unreachable) {
			t := command.Task.(*playbook.Task)
			if active := b.those([]*host{h}, (*host).active); len(active) > 0 {
				b.dispatch(context.WithoutCancel(ctx), &dispatch{task: t, at: at, stopped: command.Stopped}, active)
			} else {
				b.Events.Warn(t.Pos, "this command had been sent ahead to "+h.Name+", and may have run there")
			}
		}
	}
}
