package task

import (
	"context"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/plugins/spec"
)

// perform runs the task's action and, if a native module declines the host, Ansible's own in its place.
func (a *attempt) perform(ctx context.Context, t *actions.Task) (*value.Dict, error) {
	values, err := a.performOnce(ctx, t)
	if err != nil || values == nil || t.Action.Spec == nil || !values.Has(spec.DeclinedKey) {
		return values, err
	}
	values.Delete(spec.DeclinedKey)
	original, missing := playbook.Original(a.Loader.Content(), t.Action)
	if missing != nil {
		values.Set("msg", value.Str(values.Value("msg"))+"; with Ansible on the controller and Python on the host, Ansible's module would run instead")
		return values, nil //nolint:nilerr // The module's own failure says more.
	}
	t.Action, a.early = original, nil
	return a.performOnce(ctx, t)
}
