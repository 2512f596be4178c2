package system

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

// userTask is what a task wants of an account, and the changes that it takes.
type userTask struct {
	spec.User
	task    *sdk.Task
	now     record // The line of passwd before any change.
	changes []sdk.Change
	said    sdk.Values
}

func planUser(ctx context.Context, t *sdk.Task, a spec.User) (sdk.Plan, error) {
	if !installed(t, "useradd") {
		return sdk.Plan{}, sdk.Decline("the native module needs useradd, from the package shadow or passwd")
	}
	u := &userTask{User: a, task: t}
	if err := errors.Join(checkName("name", a.Name), u.checkPassword()); err != nil {
		return sdk.Plan{}, err
	}
	var err error
	if u.now, err = u.lookUp(ctx); err != nil {
		return sdk.Plan{}, err
	}
	values := sdk.NewValues("name", a.Name, "state", a.State)
	switch exists := u.now != nil; {
	case exists == a.Absent() && t.CheckMode():
		// Earlier tasks may be about to make the groups, so nothing more can be said.
		return sdk.Plan{Changes: []sdk.Change{{}}}, nil
	case a.Absent() && !exists:
		return sdk.Plan{Values: values}, nil
	case a.Absent():
		u.do(newTool(t, "userdel").addIf(a.Force, "-f").addIf(a.Remove, "-r"))
		values.Update(sdk.NewValues("force", a.Force, "remove", a.Remove))
	case exists:
		err = errors.Join(u.modify(ctx), u.planPassword(ctx), u.planKey())
		values.Update(sdk.NewValues("append", a.Append, "move_home", a.MoveHome))
	default:
		err = errors.Join(u.create(ctx), u.planPassword(ctx), u.planKey())
		values.Update(sdk.NewValues("system", a.System, "create_home", a.CreateHome))
	}
	return sdk.Plan{Values: values, Changes: u.changes, After: u.describe}, err
}

func (u *userTask) lookUp(ctx context.Context) (record, error) {
	return findRecord(ctx, u.task, "passwd", fieldName, u.Name)
}

// do plans a command on the user, unless it is one that needs options and has none.
func (u *userTask) do(c *tool) {
	if len(c.argv) > 1 || c.argv[0] == "userdel" {
		c.said = &u.said
		u.changes = append(u.changes, c.add(u.Name).change())
	}
}

func (u *userTask) home() string { return cmp.Or(string(u.Home), u.now.field(fieldHome)) }

func (u *userTask) create(ctx context.Context) error {
	c := newTool(u.task, "useradd").number("-u", "", u.UID).addIf(u.UID != nil && u.NonUnique, "-o").addIf(u.System, "-r").
		number("-K", "UID_MIN=", u.UIDMin).number("-K", "UID_MAX=", u.UIDMax).option("-g", u.Group).option("-d", string(u.Home))
	if u.Group != "" {
		if _, err := findGroup(ctx, u.task, u.Group); err != nil {
			return err
		}
	} else if namesake, err := findRecord(ctx, u.task, "group", fieldName, u.Name); err != nil {
		return err
	} else if namesake != nil {
		c.add("-N") // useradd would fail to make a group of that name.
	}
	groups, err := u.wantedGroups(ctx)
	if err != nil {
		return err
	}
	c.option("-G", groupNames(groups))
	u.addDescription(c)
	if !u.CreateHome {
		u.do(c.add("-M"))
		return nil
	}
	u.makeHomeParent()
	u.do(c.add("-m").option("-k", u.Skeleton).addIf(u.Umask != "", "-K", "UMASK="+u.Umask))
	return nil
}

func (u *userTask) makeHomeParent() {
	if parent := filepath.Dir(filepath.Clean(string(u.Home))); !fileops.Exists(parent) {
		u.changes = append(u.changes, sdk.Change{What: "make " + parent, Apply: func(ctx context.Context) error {
			return fileops.MakeDirs(ctx, parent, nil)
		}})
	}
}

func (u *userTask) addDescription(c *tool) {
	if u.Comment != nil && *u.Comment != u.now.field(fieldComment) {
		c.add("-c", *u.Comment)
	}
	if u.Shell != nil && (u.now == nil || string(*u.Shell) != u.now.field(fieldShell)) {
		c.add("-s", string(*u.Shell))
	}
}

func (u *userTask) modify(ctx context.Context) error {
	c := newTool(u.task, "usermod")
	if differs(u.UID, u.now.field(fieldID)) {
		c.number("-u", "", u.UID).addIf(u.NonUnique, "-o")
	}
	if u.Group != "" {
		group, err := findGroup(ctx, u.task, u.Group)
		if err != nil {
			return err
		}
		c.addIf(group.field(fieldID) != u.now.field(fieldPrimary), "-g", group.field(fieldID))
	}
	if err := u.addMemberships(ctx, c); err != nil {
		return err
	}
	u.addDescription(c)
	if u.home() != u.now.field(fieldHome) {
		if c.add("-d", u.home()).addIf(u.MoveHome, "-m"); u.MoveHome {
			u.makeHomeParent()
		}
	}
	u.do(c)
	if u.CreateHome && u.home() != "" && !fileops.Exists(u.home()) {
		u.changes = append(u.changes, sdk.Change{What: "make " + u.home(), Apply: u.makeHome})
	}
	return nil
}

func (u *userTask) wantedGroups(ctx context.Context) (groups []record, err error) {
	for name := range strings.SplitSeq(strings.Join(u.Groups, ","), ",") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		group, err := findGroup(ctx, u.task, name)
		if err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func groupNames(groups []record) string {
	names := make([]string, len(groups))
	for i, group := range groups {
		names[i] = group.field(fieldName)
	}
	return strings.Join(names, ",")
}

func (u *userTask) addMemberships(ctx context.Context, c *tool) error {
	if u.Groups == nil {
		return nil
	}
	wanted, err := u.wantedGroups(ctx)
	local, localErr := localRecords("group")
	isMember := func(group record) bool { return slices.Contains(strings.Split(group.field(fieldMembers), ","), u.Name) }
	joins := slices.ContainsFunc(wanted, func(group record) bool { return !isMember(group) })
	leaves := !u.Append && slices.ContainsFunc(local, func(group record) bool {
		return isMember(group) && !slices.ContainsFunc(wanted, func(w record) bool { return w.field(fieldName) == group.field(fieldName) })
	})
	if joins || leaves {
		c.addIf(u.Append, "-a").add("-G", groupNames(wanted))
	}
	return errors.Join(err, localErr)
}

func (u *userTask) describe(ctx context.Context, values *sdk.Values) error {
	values.Update(u.said)
	if u.Absent() {
		return nil
	}
	user, err := u.lookUp(ctx)
	if err != nil {
		return err
	}
	if u.Password != nil {
		values.Set("password", "NOT_LOGGING_PASSWORD")
	}
	values.Update(sdk.NewValues("uid", atoi(user.field(fieldID)), "group", atoi(user.field(fieldPrimary)),
		"comment", user.field(fieldComment), "home", user.field(fieldHome), "shell", user.field(fieldShell)))
	if u.Groups != nil {
		values.Set("groups", strings.Join(u.Groups, ","))
	}
	if !u.GenerateSSHKey {
		return nil
	}
	return u.describeKey(ctx, user, values)
}
