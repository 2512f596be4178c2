package fileops

import (
	"cmp"
	"context"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// Attrs is a task's owner, group, mode, flags and SELinux context, checked and ready to apply.
type Attrs struct {
	task     *sdk.Task
	given    spec.FileAttrs
	mode     safefile.Mode
	uid, gid int // Negative leaves it alone.
	flags    *flagEdit
	// unknown says that, in check mode, the owner or group doesn't exist yet.
	unknown bool
}

// Owners returns a lookup of users and groups, for the length of the task.
func Owners(t *sdk.Task) *safefile.Owners {
	return &safefile.Owners{Getent: func(ctx context.Context, database, key string) string {
		entry, _ := t.Output(ctx, "getent", database, key) // Without getent there are only the local accounts.
		return string(entry)
	}}
}

// Resolve checks the attributes before anything is written. In check mode an unknown
// owner or group is only a warning, since an earlier task may be about to add it.
func Resolve(ctx context.Context, t *sdk.Task, given spec.FileAttrs) (*Attrs, error) {
	if unsafe, _ := spec.Bool(t.Getenv("ANSIBLE_UNSAFE_WRITES")); unsafe && !t.Args().Has("unsafe_writes") {
		given.UnsafeWrites = true
	}
	a := &Attrs{task: t, given: given}
	var err error
	if given.Mode != "" {
		if a.mode, err = safefile.ParseMode(string(given.Mode)); err != nil {
			return nil, err
		}
	}
	if a.flags, err = parseFlags(given.Attributes); err != nil {
		return nil, err
	}
	owners := Owners(t)
	if a.uid, err = a.lookUp(ctx, given.Owner, owners.UserID); err != nil {
		return nil, err
	}
	a.gid, err = a.lookUp(ctx, given.Group, owners.GroupID)
	return a, err
}

func (a *Attrs) lookUp(ctx context.Context, name string, find func(context.Context, string) (int, error)) (int, error) {
	if name == "" {
		return -1, nil
	}
	id, err := find(ctx, name)
	if err != nil && a.task.CheckMode() {
		a.task.Warn("%v; it must exist by this point of a real run", err)
		a.unknown, err = true, nil
	}
	return id, err
}

// WithPerm returns the attributes with exactly these permission bits as their mode.
func (a *Attrs) WithPerm(perm uint32) *Attrs {
	with := *a
	with.mode = safefile.ExactMode(perm)
	return &with
}

// Meta returns the permissions and ownership that the attributes make of a file's current ones.
func (a *Attrs) Meta(now safefile.Meta, isDir bool) safefile.Meta {
	want := now
	if a.uid >= 0 {
		want.UID = a.uid
	}
	if a.gid >= 0 {
		want.GID = a.gid
	}
	if want != now && !isDir {
		want.Perm &^= unix.S_ISUID | unix.S_ISGID // As chown does: they would now grant another's rights.
	}
	want.Perm = a.mode.Apply(want.Perm, isDir)
	return want
}

// Set applies the attributes to path itself, now. It is for a file that a Change has just made.
func (a *Attrs) Set(ctx context.Context, path string) error {
	f, err := Inspect(a.task, path, false)
	if err != nil {
		return err
	}
	changes, err := f.AttrChanges(ctx, a)
	if err != nil || changes == nil {
		return err
	}
	return changes[0].Apply(ctx)
}

// AttrChanges returns the change, if one is needed, that gives an existing file the attributes.
// A link gets only the owner, group and context, and is not followed.
func (f *File) AttrChanges(ctx context.Context, a *Attrs) ([]sdk.Change, error) {
	if f.contentOnly && a != nil {
		return f.linkChanges(ctx, a)
	}
	if !f.Exists() || a == nil {
		return nil, nil
	}
	if err := f.MayTake(a); err != nil {
		return nil, err
	}
	now := safefile.MetaOf(f.Info)
	want := a.Meta(now, f.IsDir())
	if f.IsLink() {
		want.Perm = now.Perm
	}
	if a.namesLabel() {
		now.Label = Label(f.Path)
	}
	var err error
	if want.Label, err = a.relabel(f, now.Label); err != nil {
		return nil, err
	}
	flags, wantFlags, err := a.flags.plan(f)
	if err != nil || want == now && wantFlags == flags && !a.unknown {
		return nil, err
	}
	return []sdk.Change{{
		Diff: func() sdk.Diff {
			before, after := sdk.NewValues("path", f.Path), sdk.NewValues("path", f.Path)
			note := func(key string, was, is any) {
				if was != is {
					before.Set(key, was)
					after.Set(key, is)
				}
			}
			note("owner", now.UID, want.UID)
			note("group", now.GID, want.GID)
			note("mode", Octal(now.Perm), Octal(want.Perm))
			note("secontext", now.Label, want.Label)
			note("attributes", FlagLetters(flags), FlagLetters(wantFlags))
			return sdk.Diff{Before: before, After: after}
		},
		Apply: func(context.Context) error {
			// An immutable file takes no other change, so flags are cleared first and set last.
			kept := flags & wantFlags
			if err := changeFlags(f.Path, flags, kept); err != nil {
				return err
			}
			if want != now {
				if err := safefile.SetMeta(f.Path, want); err != nil {
					return err
				}
			}
			return changeFlags(f.Path, kept, wantFlags)
		},
	}}, nil
}

// Octal writes permission bits as Ansible's results do.
func Octal(perm uint32) string {
	digits := strconv.FormatUint(uint64(perm&safefile.PermBits), 8)
	return "0000"[min(len(digits), 3):] + digits
}

// Describe returns what Ansible's results say of a file: uid, gid, owner, group, mode, state and size.
// It is empty if path leads nowhere.
func Describe(ctx context.Context, t *sdk.Task, path string) sdk.Values {
	f, err := Inspect(t, path, false)
	if err != nil || !f.Exists() || f.IsLink() && !Exists(path) {
		return nil
	}
	meta, owners := safefile.MetaOf(f.Info), Owners(t)
	values := sdk.NewValues(
		"uid", meta.UID, "gid", meta.GID,
		"owner", cmp.Or(owners.UserName(ctx, meta.UID), strconv.Itoa(meta.UID)),
		"group", cmp.Or(owners.GroupName(ctx, meta.GID), strconv.Itoa(meta.GID)),
		"mode", Octal(meta.Perm), "state", f.State(), "size", f.Info.Size())
	if label := Label(path); label != "" {
		values.Set("secontext", label)
	}
	return values
}

// Describing is a Plan's After that adds Describe of path to the result.
func Describing(t *sdk.Task, path string) func(context.Context, *sdk.Values) error {
	return func(ctx context.Context, values *sdk.Values) error {
		values.Update(Describe(ctx, t, path))
		return nil
	}
}

// BeyondMeta reports whether the attributes include flags or an SELinux context, which Meta leaves out.
func (a *Attrs) BeyondMeta() bool {
	return a.flags != nil || a.namesLabel()
}
