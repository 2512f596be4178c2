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

// earlyResult is an item's share of a call that several items made together.
type earlyResult struct {
	values *value.Dict
	err    error
}

// passenger is an item that is ready to travel.
type passenger struct {
	*attempt
	// finalArgs and Item are what the module gets, once any controller half has done its part.
	finalArgs *value.Dict
	remote.Item
}

// mayTravelTogether reports whether the host can take the loop's items one after
// another by itself, with nothing for the controller to decide between them.
func (e *execution) mayTravelTogether() bool {
	t := e.Task
	return t.Action.Kind == playbook.Native && t.Action.Spec.Quick &&
		len(t.Until)+len(t.Loop.BreakWhen) == 0 && !t.Retries.IsSet() && !t.Async.IsSet() &&
		!t.Timeout.IsSet() && e.Config.TaskTimeout == 0
}

// runAhead runs the items from first on in one round trip, as far as they go the
// same way and don't depend on the results of those before them.
func (e *execution) runAhead(ctx context.Context, l *loop, first int) []*attempt {
	var items []*attempt
	var sent []*passenger
	for i, size := first, 0; i < len(l.items) && len(sent) < maxTogether && size < maxTogetherSize; i++ {
		p := e.beginAhead(ctx, l, i)
		if p == nil || p.values == nil && slices.ContainsFunc(sent, p.mayReadFrom) {
			l.together = false
			break
		}
		if p.values == nil {
			if len(sent) > 0 && !p.goesWith(sent[0].attempt) {
				break
			}
			sent, size = append(sent, p), size+p.size()
		}
		items = append(items, p.attempt)
	}
	if len(sent) == 0 {
		return items
	}
	lead := sent[0]
	call := remote.Call{Module: e.Task.Action.Name, Sources: lead.Sources}
	for _, p := range sent[1:] {
		call.More = append(call.More, p.Item)
	}
	all, err := lead.call(ctx, call, lead.finalArgs)
	for i, p := range sent {
		p.args, p.early, p.user, p.trace = p.finalArgs, share(all, err, i), lead.user, lead.trace
	}
	return items
}

// beginAhead begins an item before its turn. It returns nil if that can't be done.
func (e *execution) beginAhead(ctx context.Context, l *loop, i int) *passenger {
	defer e.enterItem(l.variables(i), l.data)()
	p, ready := &passenger{}, false
	independent := e.scope.Ahead(e.Task.Register, func() {
		p.attempt = e.begin()
		ready = p.values != nil || p.pack(ctx)
	})
	if !independent || !ready {
		return nil
	}
	return p
}

// pack works out what the item would send, and reports whether that can go with others.
func (p *passenger) pack(ctx context.Context) bool {
	// On the controller itself, templates can see what earlier items do to files.
	if route, err := p.findRoute(ctx); err != nil || route.target.IsLocal() || p.Loader.For(p.task.Action, p.args) != p.task.Action {
		return false
	}
	p.finalArgs = p.args
	var err error
	if action, hasControllerHalf := actions.Find(p.task.Action.Name); hasControllerHalf {
		t := p.actionTask(p.args.Clone())
		t.Host = p
		// With no content at hand, or with a command to run on it, the work may be long.
		if _, err = action(ctx, t); err != nil || p.Sources == nil || p.finalArgs.Value("validate") != nil ||
			slices.ContainsFunc(p.Sources, func(s remote.Source) bool { return s.Inline == nil }) {
			return false
		}
	}
	p.Args, err = value.ToJSON(p.finalArgs)
	return err == nil
}

// Run stands in for the host, and keeps the call with which a controller half ends.
func (p *passenger) Run(_ context.Context, call remote.Call, args *value.Dict) (*value.Dict, error) {
	p.finalArgs, p.Sources = args, call.Sources
	return value.NewDict(0), nil
}

func (p *passenger) size() int {
	size := len(p.Args)
	for _, source := range p.Sources {
		size += len(source.Inline)
	}
	return size
}

// mayReadFrom reports whether p's file on the controller is one that an earlier item
// writes, as it is if the host turns out to be the controller's own machine.
func (p *passenger) mayReadFrom(earlier *passenger) bool {
	src, isText := p.finalArgs.Value("src").(string)
	if !isText || p.Sources == nil {
		return false
	}
	src, dest := filepath.Clean(src)+"/", filepath.Clean(value.Str(earlier.finalArgs.Value("dest")))+"/"
	return strings.HasPrefix(src, dest) || strings.HasPrefix(dest, src)
}

func (a *attempt) goesWith(other *attempt) bool {
	return a.route.target == other.route.target && a.route.user == other.route.user &&
		a.route.become == other.route.become && slices.Equal(a.route.env, other.route.env) &&
		a.check == other.check && a.diff == other.diff && a.noLog == other.noLog
}

// share is item i's part of a call. If the call failed as a whole, so did each item.
func share(all *value.Dict, err error, i int) *earlyResult {
	results, isList := value.Sequence(all.Value("results"))
	switch {
	case err != nil:
		return &earlyResult{err: err}
	case !isList:
		return &earlyResult{values: all.Clone()}
	case i >= len(results):
		return &earlyResult{err: errors.New("this item was not run, because the module crashed on an earlier one")}
	}
	values, err := asResult(results[i])
	return &earlyResult{values, err}
}
