package actions

import (
	"context"
	"fmt"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/plugins/spec"
)

// timeoutGrace leaves an agent the time to report a timeout before the controller does.
const timeoutGrace = 500 * time.Millisecond

// Perform is the Func of any task. It runs the action's controller half, its module, or Ansible's own.
func Perform(ctx context.Context, t *Task) (Result, error) {
	t = t.as(t.Loader.For(t.Action, t.Args))
	result, err := t.perform(ctx)
	if err != nil {
		return result, err
	}
	return Undeclined(ctx, t, result)
}

// Undeclined returns result, unless it says that a native module has declined the task.
// Ansible's own module then runs in its place.
func Undeclined(ctx context.Context, t *Task, result Result) (Result, error) {
	if t.Action.Spec == nil || !result.Values.Has(spec.DeclinedKey) {
		return result, nil
	}
	original, missing := playbook.Original(t.Loader.Content(), t.Action)
	if missing == nil {
		return t.as(original).perform(ctx)
	}
	const remedy = "; with Ansible on the controller and Python on the host, Ansible's module would run instead"
	result.Values.Delete(spec.DeclinedKey)
	result.Values.Set("msg", value.Str(result.Values.Value("msg"))+remedy)
	return result, nil
}

type resolutionKey struct {
	task *playbook.Task
	name string
}

// resolve finds another action that the task is to run, once for all hosts.
func (t *Task) resolve(name string) (*playbook.Action, error) {
	return Once(t.Shared, resolutionKey{t.Written, name}, func() (*playbook.Action, error) {
		return t.Loader.Resolve(name, t.Written.Collections)
	})
}

// as returns the task with another action.
func (t *Task) as(action *playbook.Action) *Task {
	if action == t.Action {
		return t
	}
	other := *t
	other.Action = action
	other.Name = action.Name
	return &other
}

func (t *Task) perform(ctx context.Context) (Result, error) {
	if t.Action.Kind == playbook.Bridged {
		return t.withinTimeout(ctx, t.Bridged)
	}
	if half, found := Find(t.Action.Traits().Name); found && t.Action.Spec != nil {
		return t.withinTimeout(ctx, half)
	}
	values, err := t.send(ctx, nil)
	return Result{Values: values}, err
}

// withinTimeout applies the task's timeout to what the controller does, such as a pause. The agent times modules.
func (t *Task) withinTimeout(ctx context.Context, action Func) (Result, error) {
	if t.Timeout == 0 {
		return action(ctx, t)
	}
	limited, cancel := context.WithTimeout(ctx, t.Timeout+timeoutGrace)
	defer cancel()
	result, err := action(limited, t)
	if err == nil || limited.Err() == nil || ctx.Err() != nil {
		return result, err
	}
	seconds := int(t.Timeout.Seconds())
	message := fmt.Sprintf("Timed out after %d second(s).", seconds)
	return Result{Values: value.DictOf("changed", false, "timedout", value.DictOf("period", seconds), "msg", message)}, nil
}
