package task

import (
	"context"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/actions"
)

// attempt is a request on its way to a host. It is the actions.Host of the request's action.
type attempt struct {
	*execution
	*request
	route *route // Found when it is first needed.
	// user and trace are those of the last call.
	user, trace string
	turn        *sync.Mutex // Set during SideBySide.
}

// reply is what came of sending a request once.
type reply struct {
	actions.Result
	// err with no Values is a failure that neither failed_when nor until can undo.
	err error
	// args is what the module got, if that is known to differ from the request's.
	args        *value.Dict
	user, trace string
}

// send runs the request's action once. It changes no variables.
func (a *attempt) send(ctx context.Context) reply {
	if a.glimpse != nil && !a.mayPerform() {
		return reply{err: errForeseen}
	}
	if !actsOnlyByCalls(a.task.Action) {
		defer a.Ahead.Invalidate()
	}
	defer a.beginSending(ctx)()
	return a.reply(actions.Perform(ctx, a.actionTask()))
}

func (a *attempt) reply(result actions.Result, err error) reply {
	return reply{Result: result, err: err, user: a.user, trace: a.trace}
}

func (a *attempt) actionTask() *actions.Task {
	t := &actions.Task{
		Name: a.task.Action.Name, Action: a.task.Action, Pos: a.task.Pos, Written: a.task, Args: a.args, Authored: a.authored,
		Hostname: a.Host.Name, Check: a.check, Diff: a.diff, NoLog: a.noLog, Timeout: a.timeout,
		SearchPath: a.task.SearchPath, Vars: a.renderer, Scope: a.scope, Loader: a.Loader, Host: a, Shared: a.Shared,
	}
	if a.delegate != nil {
		undelegated := *a.request
		undelegated.delegate = nil
		t.Delegate = a.delegate.Name
		t.Own = &attempt{execution: a.execution, request: &undelegated}
	}
	return t
}
