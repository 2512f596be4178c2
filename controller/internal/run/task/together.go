package task

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
)

// These bound one call's items: their number, and the size past which no more are added.
const (
	maxTogether     = 64
	maxTogetherSize = 256 << 10
)

// earlyItem is an item of a loop that is prepared before its turn, to be sent in one call with others.
type earlyItem struct {
	*attempt
	// finalArgs and Item are what the module gets, once any controller half has done its part.
	finalArgs *value.Dict
	remote.Item
	// answer is the item's share of the call's reply.
	answer reply
	// mayHaveRun says that the item must be reported, even if the loop is cut short before it.
	mayHaveRun bool
}

// mayTravelTogether reports whether the host can take the loop's items one after
// another by itself, with nothing for the controller to decide between them.
func (e *execution) mayTravelTogether() bool {
	t := e.Task
	return t.Action.Kind == playbook.Native && t.Action.Traits().Quick && e.oversight == nil &&
		!e.Journal.Started(e.Key.JournalKey(e.Host.Name)) &&
		len(t.Until)+len(t.Loop.BreakWhen) == 0 && !t.Retries.IsSet() && !t.Async.IsSet() &&
		!t.Timeout.IsSet() && e.Config.TaskTimeout == 0
}

// runAhead runs the items from first on in one round trip, as far as they go the
// same way and don't depend on the results of those before them.
func (e *execution) runAhead(ctx context.Context, l *loop, first int) []*earlyItem {
	var items, due []*earlyItem
	for i, size := first, 0; i < len(l.items) && len(due) < maxTogether && size < maxTogetherSize; i++ {
		item := e.prepareEarly(ctx, l, i)
		if item == nil || item.due() && slices.ContainsFunc(due, item.mayReadFrom) {
			l.together = false
			break
		}
		if item.due() {
			if len(due) > 0 && !item.goesWith(due[0].attempt) {
				break
			}
			due = append(due, item)
			size += item.size()
		}
		items = append(items, item)
	}
	e.nextItem = first + len(items)
	if len(due) > 0 {
		e.sendTogether(ctx, due)
	}
	return items
}

// prepareEarly prepares an item before its turn. It returns nil if that can't be done.
func (e *execution) prepareEarly(ctx context.Context, l *loop, i int) *earlyItem {
	defer e.enterItem(l.variables(i), l.data)()
	defer e.enterStep(l.keys[i])()
	item, ready := &earlyItem{}, false
	independent := e.scope.Ahead(e.Task.Register, func() {
		item.attempt = &attempt{execution: e, request: e.prepare()}
		ready = !item.due() || item.pack(ctx)
		item.notices = append(item.notices, e.takeNotices()...)
	})
	if !independent || !ready {
		return nil
	}
	return item
}

// pack works out what the item would send, and reports whether that can go with others.
func (item *earlyItem) pack(ctx context.Context) bool {
	// On the controller itself, templates can see what earlier items do to files.
	route, err := item.findRoute(ctx)
	if err != nil || route.target.IsLocal() || item.Loader.For(item.task.Action, item.args) != item.task.Action {
		return false
	}
	item.finalArgs = item.args
	if half, found := actions.Find(item.task.Action.Name); found {
		t := item.actionTask()
		t.Host = item
		_, err := half(ctx, t)
		// With no content at hand, or with a command to run on it, the work may be long.
		if err != nil || item.Sources == nil || item.finalArgs.Value("validate") != nil ||
			slices.ContainsFunc(item.Sources, func(s remote.Source) bool { return s.Inline == nil }) {
			return false
		}
	}
	item.Args, err = value.ToJSON(item.finalArgs)
	return err == nil
}

// Run stands in for the host, and keeps the call with which a controller half ends.
func (item *earlyItem) Run(_ context.Context, call remote.Call, args *value.Dict) (*value.Dict, error) {
	item.finalArgs = args
	item.Sources = call.Sources
	return value.NewDict(0), nil
}

func (item *earlyItem) size() int {
	size := len(item.Args)
	for _, source := range item.Sources {
		size += len(source.Inline)
	}
	return size
}

// mayReadFrom reports whether the item's file on the controller is one that an earlier item
// writes, as it is if the host turns out to be the controller's own machine.
func (item *earlyItem) mayReadFrom(earlier *earlyItem) bool {
	src, isText := item.finalArgs.Value("src").(string)
	if !isText || item.Sources == nil {
		return false
	}
	src = filepath.Clean(src) + "/"
	dest := filepath.Clean(value.Str(earlier.finalArgs.Value("dest"))) + "/"
	return strings.HasPrefix(src, dest) || strings.HasPrefix(dest, src)
}

func (a *attempt) goesWith(other *attempt) bool {
	return a.route.target == other.route.target && a.route.user == other.route.user &&
		a.route.become == other.route.become && slices.Equal(a.route.env, other.route.env) &&
		a.check == other.check && a.diff == other.diff && a.noLog == other.noLog
}

// sendTogether sends the items in one call, and gives each its share of the reply.
func (e *execution) sendTogether(ctx context.Context, items []*earlyItem) {
	lead := items[0]
	var shared sharedReply
	call := remote.Call{Module: lead.task.Action.Name, Sources: lead.Sources, Interrupted: shared.interrupted}
	for _, item := range items[1:] {
		call.More = append(call.More, item.Item)
	}
	done, err := e.awaitTurn(ctx, lead.request)
	if err == nil {
		defer done()
		beginTogether(items)
		shared.whole, err = lead.call(ctx, call, lead.finalArgs)
	}
	if results, isList := value.Sequence(shared.whole.Value("results")); isList {
		shared = sharedReply{results: results, complete: true}
	}
	for i, item := range items {
		item.answer = lead.reply(shared.share(i, err))
		item.answer.args = item.finalArgs
		item.mayHaveRun = i < len(shared.results) || !shared.complete && (shared.sent || err == nil)
		item.noteShare()
	}
}

// sharedReply is the answer to a call of several items.
type sharedReply struct {
	// results is those of the first items, and complete says that no further item has run.
	results  []value.Value
	complete bool
	// whole is the result of a call that failed as a whole, or had a single item.
	whole *value.Dict
	// sent says that a call which was cut short may have reached the host.
	sent bool
}

// interrupted takes what the host had said when the call was cut short.
func (s *sharedReply) interrupted(received []byte) {
	s.sent = true
	parsed, err := value.FromJSON(received)
	s.complete = err == nil
	if !s.complete {
		parsed, _ = value.FromJSON(append(slices.Clip(received), "]}"...))
	}
	all, _ := parsed.(*value.Dict)
	results, isList := value.Sequence(all.Value("results"))
	s.results = results
	s.complete = s.complete && isList
}

// share is item i's part of a call that ended with err.
func (s *sharedReply) share(i int, err error) (actions.Result, error) {
	switch {
	case i < len(s.results):
		values, err := asResult(s.results[i])
		return actions.Result{Values: values}, err
	case err != nil:
		return actions.Result{}, err
	case s.complete:
		return actions.Result{}, errors.New("this item was not run, because the module crashed on an earlier one")
	}
	return actions.Result{Values: s.whole.Clone()}, nil
}

// finishEarly judges an item that was prepared, and perhaps sent, before its turn.
func (e *execution) finishEarly(ctx context.Context, item *earlyItem) *result {
	e.renderer.HideWarnings(item.noLog)
	if !item.due() {
		return e.runItem(ctx, item.request)
	}
	answer := item.answer
	if answer.err == nil {
		answer.Result, answer.err = actions.Undeclined(ctx, item.actionTask(), answer.Result)
	}
	item.keepReply(answer, 1)
	r, _ := e.judge(ctx, item.request, answer, 1)
	return e.conclude(r)
}
