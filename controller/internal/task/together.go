package task

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-project/drover/controller/internal/actions"
	"github.com/drover-project/drover/controller/internal/playbook"
	"github.com/drover-project/drover/controller/internal/remote"
	"github.com/drover-project/drover/controller/internal/value"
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

// mayTravelTogether reports whether the host can take the loop's items one after
// another by itself, with nothing for the controller to decide between them.
func (e *execution) mayTravelTogether() bool {
	t := e.Task
	_, hasControllerHalf := actions.Find(t.Action.Name)
	return t.Action.Kind == playbook.Native && t.Action.Spec.Quick && !hasControllerHalf &&
		len(t.Until)+len(t.Loop.BreakWhen) == 0 && !t.Retries.IsSet() && !t.Async.IsSet() &&
		!t.Timeout.IsSet() && e.Config.TaskTimeout == 0
}

// runAhead runs the items from first on in one round trip, as far as they go the
// same way and don't depend on the results of those before them.
func (e *execution) runAhead(ctx context.Context, l *loop, first int) []*attempt {
	var items, sent []*attempt
	var more [][]byte
	for i, size := first, 0; i < len(l.items) && len(sent) < maxTogether && size < maxTogetherSize; i++ {
		a, args := e.beginAhead(ctx, l, i)
		if a == nil {
			l.together = false
			break
		}
		if a.values == nil {
			if len(sent) > 0 && !a.goesWith(sent[0]) {
				break
			}
			sent, more, size = append(sent, a), append(more, args), size+len(args)
		}
		items = append(items, a)
	}
	if len(sent) > 1 {
		lead := sent[0]
		all, err := lead.call(ctx, remote.Call{Module: e.Task.Action.Name, MoreArgs: more[1:]}, lead.args)
		for i, a := range sent {
			a.early, a.user, a.trace = share(all, err, i), lead.user, lead.trace
		}
	}
	return items
}

// beginAhead begins an item before its turn. It returns nil if that can't be done.
func (e *execution) beginAhead(ctx context.Context, l *loop, i int) (a *attempt, args []byte) {
	defer e.enterItem(l.variables(i), l.data)()
	var err error
	independent := e.scope.Ahead(e.Task.Register, func() {
		if a = e.begin(); a.values == nil {
			if _, err = a.findRoute(ctx); err == nil {
				args, err = value.ToJSON(a.args)
			}
		}
	})
	// On the controller itself, templates can see what earlier items do to files.
	if !independent || err != nil || a.route != nil && a.route.target.Local {
		return nil, nil
	}
	return a, args
}

func (a *attempt) goesWith(other *attempt) bool {
	return a.route.target == other.route.target && a.route.user == other.route.user && slices.Equal(a.route.env, other.route.env) &&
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
