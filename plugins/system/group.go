package system

import (
	"context"
	"strconv"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

func planGroup(ctx context.Context, t *sdk.Task, a spec.Group) (sdk.Plan, error) {
	if !installed(t, "groupadd") {
		return sdk.Plan{}, sdk.Decline("the native module needs groupadd, from the package shadow or passwd")
	}
	if err := checkName("name", a.Name); err != nil {
		return sdk.Plan{}, err
	}
	now, err := findRecord(ctx, t, "group", fieldName, a.Name)
	if err != nil {
		return sdk.Plan{}, err
	}
	var command *tool
	switch {
	case a.Absent() && now != nil:
		command = newTool(t, "groupdel").addIf(a.Force, "-f")
	case a.Absent():
	case now == nil:
		command = newTool(t, "groupadd").number("-g", "", a.GID).addIf(a.NonUnique, "-o").addIf(a.System, "-r").
			number("-K", "GID_MIN=", a.GIDMin).number("-K", "GID_MAX=", a.GIDMax)
	case differs(a.GID, now.field(fieldID)):
		command = newTool(t, "groupmod").number("-g", "", a.GID).addIf(a.NonUnique, "-o")
	}
	var plan sdk.Plan
	if command != nil {
		plan.Changes = []sdk.Change{command.add(a.Name).change()}
	}
	if t.CheckMode() && command != nil && (a.Absent() || now == nil) {
		return plan, nil
	}
	plan.Values = sdk.NewValues("name", a.Name, "state", a.State)
	if a.Absent() {
		return plan, nil
	}
	plan.After = func(ctx context.Context, values *sdk.Values) error {
		group, err := findRecord(ctx, t, "group", fieldName, a.Name)
		values.Update(sdk.NewValues("system", a.System, "gid", atoi(group.field(fieldID))))
		return err
	}
	return plan, nil
}

// differs reports whether a number is wanted, and a field holds another. An empty field is -1.
func differs(want *int, field string) bool { return want != nil && *want != atoi(field) }

func atoi(field string) int {
	n, err := strconv.Atoi(field)
	return pick(err == nil, n, -1)
}

// findGroup finds a group by name or by id.
func findGroup(ctx context.Context, t *sdk.Task, name string) (record, error) {
	group, err := findRecord(ctx, t, "group", pick(atoi(name) >= 0, fieldID, fieldName), name)
	if err == nil && group == nil {
		err = sdk.Fail("Group " + name + " does not exist")
	}
	return group, err
}
