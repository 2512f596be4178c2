package task

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/ahead"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

const (
	// maxForeseen bounds the tasks that one forecast goes through, most of which may make no call.
	maxForeseen = 256
	// maxForeseenItems bounds the loops that a forecast enters, since each forecast renders all the items anew.
	maxForeseenItems = 512
)

// errForeseen takes the place of every reply in a forecast.
var errForeseen = errors.New("the call is only foreseen")

// Outlook is what comes after a job, as far as its strategy can tell.
type Outlook interface {
	// Walk shows the coming tasks to f, in order, until f has ended.
	Walk(f *Foresight)
	// Company says how many hosts are at work, and whether the job's host has to keep step with others.
	Company() (hosts int, inStep bool)
	// Unhindered says that nothing but a failure can keep the host from its next task, or change that task.
	Unhindered() bool
}

// Foresight runs a host's coming tasks on a copy of its variables, with the Runner's Scout, to learn their calls.
type Foresight struct {
	// Loader reads includes for a forecast.
	Loader *playbook.Loader

	ctx      context.Context
	lead     *execution // The job whose call is under way.
	forecast *ahead.Forecast
	host     *vars.Host
	tasks    int
	// sure says that only commands lie behind, of which the agent can tell by itself whether they have failed.
	sure bool
}

// glimpse is one task of a Foresight.
type glimpse struct {
	*Foresight
	early     *jinja.Early
	firstItem int
	// asCommand says that the task may be sent for good.
	asCommand bool
	// due says that the task is known to be run, and offered that the forecast has a call of it.
	due, offered bool
}

// dispatch makes a call of the attempt.
func (a *attempt) dispatch(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	defer a.yield()()
	switch {
	case a.glimpse != nil:
		a.offer(target, call)
		return nil, errForeseen
	case a.Ahead == nil:
		return a.Fleet.Run(ctx, target, call)
	}
	turn := ahead.Turn{Host: a.Host.Name, Task: a.Task}
	if a.Outlook != nil && a.delegate == nil && a.async <= 0 && a.turn == nil && actsOnlyByCalls(a.task.Action) {
		turn.Foresee = a.foresee
		turn.Hosts, turn.InStep = a.Outlook.Company()
	}
	return a.Ahead.Run(ctx, target, call, turn)
}

// actsOnlyByCalls is false for an action that may wait, or change something, on the controller.
func actsOnlyByCalls(action *playbook.Action) bool {
	traits := action.Traits()
	if action.Kind != playbook.Native {
		return action.Kind == playbook.Engine && (traits.Pure || traits.GathersFacts)
	}
	_, hasHalf := actions.Find(traits.Name)
	return !hasHalf || traits.Looks || traits.GathersFacts
}

// foresee goes through the rest of the attempt's loop, and then through the coming tasks.
func (a *attempt) foresee(ctx context.Context, forecast *ahead.Forecast) {
	f := &Foresight{Loader: a.Scout.Loader, ctx: ctx, lead: a.execution, forecast: forecast, host: a.Host.Fork()}
	if a.Task.Loop != nil {
		f.see(a.Task, a.Loops, a.nextItem)
	}
	f.forget(a.Task.Register)
	// In a resumed run, the next command may be one that is done already.
	unhindered := a.Outlook.Unhindered() && !a.Journal.Resumes()
	f.sure = unhindered && mayGoAhead(a.Task) && leavesNothingToJudge(a.Task) && !a.check && !a.disruptive()
	a.Outlook.Walk(f)
}

// beginAhead puts on record that a later task of the same list may be running.
func (e *execution) beginAhead(t *playbook.Task) (undo func()) {
	job := e.Job
	job.Task = t
	job.Key.Task = t.ID
	s := e.OpenStep(job, "")
	journal.Begin(s)
	return s.Undo
}

// mayGoAhead holds for a single command that the strategy does nothing about before it runs.
func mayGoAhead(t *playbook.Task) bool {
	hasKeyword := slices.ContainsFunc([]playbook.Setting{t.DelegateTo, t.RunOnce, t.Throttle, t.Async, t.Retries}, playbook.Setting.IsSet)
	return t.Action.Kind == playbook.Native && t.Action.Traits().Command && !hasKeyword && !t.Handler &&
		t.Loop == nil && len(t.Until) == 0 && !value.IsRaw(t.Title()) && !mayFail(t.AnyErrorsFatal)
}

// leavesNothingToJudge holds for a task that has succeeded if its module says so.
func leavesNothingToJudge(t *playbook.Task) bool {
	return len(t.FailedWhen) == 0 && !t.Notify.IsSet() && !slices.ContainsFunc(t.ChangedWhen, mayFail)
}

func mayFail(flag playbook.Setting) bool {
	_, isBool := flag.Value.(bool)
	return flag.IsSet() && !isBool
}

// Ended reports whether there is no use in showing f more tasks.
func (f *Foresight) Ended() bool { return f.tasks >= maxForeseen || f.forecast.Ended() }

// End says that what comes next can't be known.
func (f *Foresight) End() { f.forecast.End() }

// Doubt says that more than a failure may keep the host from the tasks that follow.
func (f *Foresight) Doubt() { f.sure = false }

// See goes through a task, and returns what it includes.
func (f *Foresight) See(t *playbook.Task, loops []vars.Layer) []Include {
	includes := f.see(t, loops, 0)
	f.forget(t.Register)
	return includes
}

func (f *Foresight) see(t *playbook.Task, loops []vars.Layer, firstItem int) []Include {
	f.tasks++
	ctx, early := jinja.WithEarly(f.ctx)
	g := &glimpse{Foresight: f, early: early, firstItem: firstItem, asCommand: f.sure && mayGoAhead(t)}
	f.sure = false
	// A task that is passed over here is at worst a call that nobody foresaw.
	if t.DelegateTo.IsSet() || t.RunOnce.IsSet() || t.Action.Kind == playbook.Templated {
		f.doWithout(t)
		return nil
	}
	// Other hosts' variables move on meanwhile, and reading them may run a vars plugin.
	loops = append(slices.Clip(loops), vars.Layer{Vars: value.DictOf("hostvars", jinja.Unknown{})})
	e := f.lead.Scout.newExecution(Job{Task: t, Play: f.lead.Play, Host: f.host, Loops: loops})
	e.glimpse = g
	defer e.releaseAll()
	last := e.execute(ctx)
	switch {
	case g.due && !g.offered && t.Action.Kind != playbook.Engine && last.failed():
		f.End() // Its call will have a forecast of its own.
		return nil
	case early.Unsure() || last.failed():
		f.doWithout(t)
		return nil
	case last.skipped():
		return nil
	}
	for _, learned := range e.outcome.Learned {
		f.host.Set(learned.Set, learned.Authored...)
		f.host.Include(learned.Included)
	}
	return e.outcome.Includes
}

// doWithout goes on past a task whose outcome is unknown, unless it may decide which tasks follow.
func (f *Foresight) doWithout(t *playbook.Task) {
	switch traits := t.Action.Traits(); {
	case t.Action.Kind == playbook.Native || t.Action.Kind == playbook.Bridged || traits.Prints:
	case traits.SetsVariables:
		for name := range t.Args.All() {
			f.forget(value.Str(name))
		}
	default:
		f.End()
	}
}

func (f *Foresight) forget(variable string) {
	if variable != "" {
		f.host.Set(value.DictOf(variable, jinja.Unknown{}))
	}
}

// mayPerform reports whether the attempt's action can be run for a forecast, and else ends the forecast.
func (a *attempt) mayPerform() bool {
	action := a.Loader.For(a.task.Action, a.args)
	traits := action.Traits()
	if action.Kind == playbook.Native && traits.Looks && a.async <= 0 || action.Kind == playbook.Engine && traits.Pure {
		return !a.glimpse.Ended()
	}
	a.glimpse.End()
	return false
}

// offer hands the forecast a call.
func (a *attempt) offer(target remote.Target, call *remote.Call) {
	g := a.glimpse
	g.offered = true
	switch {
	case g.early.Unsure():
		g.End()
	case g.asCommand && !a.check && !a.disruptive():
		g.forecast.Command(target, call, a.Task, func() func() { return g.lead.beginAhead(a.Task) })
		g.sure = leavesNothingToJudge(a.Task)
	default:
		g.forecast.Look(target, call)
	}
}

// noteDue says that the task's conditions hold. Outside a forecast g is nil.
func (g *glimpse) noteDue() {
	if g != nil && !g.early.Unsure() {
		g.due = true
	}
}

// itemsToSee gives the part of a loop that a forecast goes through.
func (g *glimpse) itemsToSee(l *loop) (first, end int) {
	if l.pause > 0 || len(l.items) > maxForeseenItems {
		g.End()
		return 0, 0
	}
	return g.firstItem, len(l.items)
}

// NoHosts is the Fleet of a Scout.
type NoHosts struct{}

// Run implements remote.Fleet.
func (NoHosts) Run(context.Context, remote.Target, *remote.Call) (*remote.Reply, error) {
	return nil, errForeseen
}

// AwaitRoom implements remote.Fleet.
func (NoHosts) AwaitRoom(context.Context) {}

// Reset implements remote.Fleet.
func (NoHosts) Reset(remote.Target) {}

// Settle implements remote.Fleet.
func (NoHosts) Settle() []remote.Lockout { return nil }
