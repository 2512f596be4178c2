package task

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/lookups"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// loop is a task's items, and how each is presented to it.
type loop struct {
	items              []value.Value
	all                *value.List
	keys               []string // The items' names in the journal.
	data               bool     // The items may have come from a host.
	name, index        string
	extended, allItems bool
	pause              time.Duration
	// together lets items travel in one call, and ahead holds those that have.
	together bool
	ahead    []*earlyItem
}

func (e *execution) runLoop(ctx context.Context) *result {
	whole := newResult(e.bareRequest())
	l, err := e.openLoop()
	if jinja.IsUndefined(err) {
		// A condition such as `list is defined` guards the loop itself.
		if unmet, holds, whenErr := e.scope.All(e.renderer, e.Task.When); !holds && whenErr == nil {
			return skipped(whole.request, unmet)
		}
	}
	if err != nil {
		return e.decideIgnored(whole.fail(err))
	}
	results := value.NewList()
	changed, skipped, stopped := false, true, false
	var failure *result
	var notices loopNotices
	first, end := 0, len(l.items)
	if e.glimpse != nil {
		first, end = e.glimpse.itemsToSee(&l)
	}
	for i := first; i < end; i++ {
		if e.Journal.Rehearsing() && !e.whole.Replayed() && !e.finishedItem(l.keys[i]) {
			continue
		}
		// Items that have been sent already are reported, whatever has happened since.
		if !l.owesReport() {
			if stopped {
				break
			}
			if err := e.awaitItem(ctx, &l, i); err != nil {
				return e.decideIgnored(whole.fail(err))
			}
		}
		item, stop := e.runLoopItem(ctx, &l, i)
		stopped = stopped || stop
		results.Append(notices.takeFrom(item.values))
		changed = changed || item.changed()
		skipped = skipped && item.skipped()
		whole.noLog = whole.noLog || item.noLog
		if item.failed() && (failure == nil || failure.ignored || item.unreachable() && !item.ignored) {
			failure = item
		}
	}
	whole.values = value.DictOf("results", results, "skipped", skipped, "changed", changed)
	notices.addTo(whole.values)
	whole.looped = true
	whole.itemKeys = l.keys
	switch {
	case len(l.items) == 0:
		whole.values.Set("skipped_reason", "No items in the list")
	case failure != nil:
		whole.values.Update(value.DictOf("failed", true, "msg", "One or more items failed"))
		if failure.unreachable() {
			whole.values.Set("unreachable", true)
		}
		whole.err, whole.ignored = failure.cause(), failure.ignored
	case skipped:
		whole.values.Set("msg", "All items skipped")
	default:
		whole.values.Set("msg", "All items completed")
	}
	return whole
}

// owesReport reports whether an item that is still to be judged may have run.
func (l *loop) owesReport() bool {
	return slices.ContainsFunc(l.ahead, func(item *earlyItem) bool { return item.mayHaveRun })
}

// awaitItem waits until item i may be prepared. It fails if the run has been cancelled.
func (e *execution) awaitItem(ctx context.Context, l *loop, i int) error {
	if e.glimpse != nil && e.glimpse.Ended() {
		return errForeseen
	}
	if i > 0 && l.pause > 0 && !e.finishedItem(l.keys[i]) {
		if err := e.Sleep(ctx, l.pause); err != nil {
			return err
		}
	}
	return cmp.Or(ctx.Err(), e.startRendering(ctx))
}

func (e *execution) openLoop() (l loop, err error) {
	defer e.enterStep(journal.ItemsKey)()
	defer e.current.End(false)
	control, k := e.Task.Loop, vars.Keywords{Renderer: e.renderer}
	l.data = !e.scope.Authored(func() { l.items, err = e.loopItems() })
	if err != nil {
		return l, diag.At(control.Items.Pos, err)
	}
	l.keys = e.itemKeys(l.items)
	l.all = value.Freeze(value.NewList(l.items...))
	l.name, l.index = k.Text(control.Var, "item"), k.Text(control.IndexVar, "")
	l.extended, l.allItems = k.Bool(control.Extended, false), k.Bool(control.ExtendedAllItems, true)
	l.pause = k.Seconds(control.Pause, 0)
	l.together = len(l.items) > 1 && l.pause == 0 && e.mayTravelTogether()
	if _, taken := e.scope.Var(l.name); taken {
		e.Events.Warn(control.Items.Pos, "the loop variable '"+l.name+"' is already in use; set loop_var under loop_control to another name")
	}
	return l, k.Err
}

func (e *execution) loopItems() ([]value.Value, error) {
	control := e.Task.Loop
	if control.Lookup != "" {
		terms := e.renderer.Lazily(e.scope, control.Items.Value)
		list, isList := value.Sequence(terms)
		if !isList {
			list = []value.Value{terms}
		}
		return e.renderer.Lookup(control.Lookup, list, lookups.LoopOptions(control.Lookup, e.Task.Action.Name), control.Items.Pos)
	}
	v, err := e.renderer.Resolve(control.Items.Value)
	items, isList := value.Sequence(v)
	if err == nil && !isList {
		return nil, diag.Errorf(control.Items.Pos, "loop needs a list, but got a value of type %s", value.TypeName(v)).
			WithHint("use dict2items for a dict, and query() in place of lookup()")
	}
	return items, err
}

func (e *execution) runLoopItem(ctx context.Context, l *loop, i int) (item *result, stop bool) {
	start := time.Now()
	variables := l.variables(i)
	if len(l.ahead) == 0 && l.together {
		l.ahead = e.runAhead(ctx, l, i)
	}
	defer e.enterItem(variables, l.data)()
	includes := len(e.outcome.Includes)
	defer e.enterStep(l.keys[i])()
	defer func() { e.record(ctx, e.current, item) }()
	if len(l.ahead) > 0 {
		e.current = l.ahead[0].step
		item = e.finishEarly(ctx, l.ahead[0])
		l.ahead = l.ahead[1:]
	} else {
		e.nextItem = i + 1
		item = e.runItem(ctx, e.prepare())
	}
	item.values.Update(variables)
	if e.Task.Register != "" {
		e.own.Set(e.Task.Register, item.values) // The next item sees it, even if this one was skipped.
	}

	k := vars.Keywords{Renderer: e.renderer}
	label := "(censored due to no_log)"
	// As in Ansible, an include hides its item if no_log is a template, whatever that comes to.
	mayHide := len(e.outcome.Includes) > includes && value.IsRaw(e.Task.NoLog.Value)
	if !item.noLog && !mayHide {
		label = k.Text(e.Task.Loop.Label, value.Str(l.items[i]))
	}
	if k.Err != nil && !item.failed() {
		e.decideIgnored(item.fail(k.Err))
	}
	if breakWhen := e.Task.Loop.BreakWhen; len(breakWhen) > 0 {
		var err error
		if _, stop, err = e.scope.All(e.renderer, breakWhen); err != nil {
			e.decideIgnored(item.fail(err))
			stop = true
		}
	}
	if len(e.outcome.Includes) > includes {
		include := &e.outcome.Includes[includes]
		include.Loop, include.Label = vars.Layer{Label: "the loop of an include", Vars: variables, Data: l.data}, &label
		return item, stop
	}
	item.cancelled = ctx.Err() != nil && item.failed()
	event := e.describe(item, time.Since(start))
	event.Item = &label
	e.emit(&eventsv1.Event{Kind: &eventsv1.Event_Result{Result: event}})
	// Each further item would wait for the same dead host again.
	return item, stop || item.unreachable() && item.delegate == nil && !item.ignored
}

func (e *execution) enterItem(variables *value.Dict, data bool) (leave func()) {
	e.item = variables
	return e.scope.Push(variables, data)
}

func (l *loop) variables(i int) *value.Dict {
	variables := value.DictOf(l.name, l.items[i], "ansible_loop_var", l.name)
	if l.index != "" {
		variables.Set(l.index, i)
		variables.Set("ansible_index_var", l.index)
	}
	if l.extended {
		size := len(l.items)
		about := value.DictOf("index", i+1, "index0", i, "first", i == 0, "last", i == size-1,
			"length", size, "revindex", size-i, "revindex0", size-i-1)
		if l.allItems {
			about.Set("allitems", l.all)
		}
		if i < size-1 {
			about.Set("nextitem", l.items[i+1])
		}
		if i > 0 {
			about.Set("previtem", l.items[i-1])
		}
		variables.Set("ansible_loop", about)
	}
	return value.Freeze(variables)
}
