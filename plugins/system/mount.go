package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

// mountTask is what a task wants of a mount point, and what is there.
type mountTask struct {
	spec.Mount
	task           *sdk.Task
	point, options string
	fstab          table
	mounted        bool
	source         string // What is mounted now.
}

func planMount(ctx context.Context, t *sdk.Task, a spec.Mount) (sdk.Plan, error) {
	m := &mountTask{Mount: a, task: t, point: string(a.Path), options: cmp.Or(a.Opts, "defaults")}
	if !a.Boot && !slices.Contains(strings.Split(m.options, ","), "noauto") {
		m.options += ",noauto"
	}
	if err := errors.Join(checkName("path", m.point), m.inspect(ctx)); err != nil {
		return sdk.Plan{}, err
	}
	changes, err := m.changes(ctx)
	return sdk.Plan{Changes: changes, After: m.describe}, err
}

func (m *mountTask) inspect(ctx context.Context) (err error) {
	if m.fstab, err = readTable(ctx, m.task, m.Fstab, true); err != nil {
		return err
	}
	text, err := os.ReadFile("/proc/self/mounts")
	find := func(point string) {
		for _, row := range rows(string(text), fstabFields) {
			if unescapeField(row[fstabPoint]) == point {
				m.mounted, m.source = true, unescapeField(row[fstabSource])
			}
		}
	}
	// The path is touched only if it must be: a mount whose server is down would hang.
	if find(filepath.Clean(m.point)); !m.mounted {
		resolved, _ := filepath.EvalSymlinks(m.point)
		find(resolved)
	}
	return err
}

func (m *mountTask) changes(ctx context.Context) ([]sdk.Change, error) {
	unmount := pick(m.mounted, []sdk.Change{newTool(m.task, "umount", m.point).change()}, nil)
	switch m.State {
	case "unmounted":
		return unmount, nil
	case "remounted":
		return []sdk.Change{{Apply: m.remount}}, nil
	case "ephemeral":
		if m.mounted && !m.holdsSource() {
			return nil, fmt.Errorf("%s is already mounted at %s; unmount it first", m.source, m.point)
		}
		return []sdk.Change{{Apply: pick(m.mounted, m.remount, m.mount)}}, nil
	}
	entry := []string{string(m.Src), m.point, m.FSType, m.options, m.Dump, m.PassNo}
	remove := strings.HasPrefix(m.State, "absent")
	if !remove && slices.Contains(entry, "") {
		return nil, errors.New("src, fstype, dump and passno can't be empty")
	}
	changes, err := m.fstab.changesTo(ctx, withMount(m.fstab.lines, entry, remove), fileops.Write{
		MakeDirs: true, Safeguards: spec.Safeguards{Backup: m.Backup}, Birth: fileops.Created,
	})
	if changes != nil && m.OptsNoLog {
		changes[0].Diff = nil
	}
	switch {
	case m.State == "absent" && changes != nil:
		// The line outlasts the mount, so that a run which fails to unmount can be repeated.
		changes = slices.Concat(unmount, changes, []sdk.Change{{What: "remove the mount point", Apply: m.removePoint}})
	case m.State == "mounted" && !m.mounted:
		changes = append(changes, m.orRestoreFstab(m.mount))
	case m.State == "mounted" && changes != nil:
		changes = append(changes, m.orRestoreFstab(m.remount))
	}
	return changes, err
}

// orRestoreFstab takes back a line that won't mount, since it could keep the host from booting.
func (m *mountTask) orRestoreFstab(act func(context.Context) error) sdk.Change {
	return sdk.Change{Apply: func(ctx context.Context) error {
		err := act(ctx)
		if err == nil {
			return nil
		}
		return errors.Join(err, writeText(context.WithoutCancel(ctx), m.fstab.File, joinLines(m.fstab.lines), fileops.Write{}))
	}}
}

func (m *mountTask) holdsSource() bool {
	same := func(a, b string) bool {
		first, err := os.Stat(a)
		second, secondErr := os.Stat(b)
		return err == nil && secondErr == nil && os.SameFile(first, second)
	}
	return m.source == string(m.Src) || same(m.source, string(m.Src)) || same(m.point, string(m.Src))
}

func (m *mountTask) command(options string) *tool {
	c := newTool(m.task, "mount").option("-o", options)
	if m.State == "ephemeral" {
		return c.add("-t", m.FSType, "--", string(m.Src), m.point)
	}
	return c.addIf(m.Fstab != "/etc/fstab", "-T", m.Fstab).add(m.point)
}

func (m *mountTask) mount(ctx context.Context) error {
	var made []string
	for dir := filepath.Clean(m.point); !fileops.Exists(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		made = append(made, dir)
	}
	var err error
	if made != nil {
		err = fileops.MakeDirs(ctx, m.point, nil)
	}
	if err == nil {
		err = m.command(pick(m.State == "ephemeral", m.Opts, "")).run(ctx)
	}
	if err != nil {
		for _, dir := range made {
			_ = os.Remove(dir) // The failure to mount is the one to report.
		}
	}
	return err
}

func (m *mountTask) remount(ctx context.Context) error {
	own := m.State != "mounted" && m.options != "defaults" // These options are not in fstab.
	err := m.command("remount" + pick(own, ","+m.options, "")).run(ctx)
	if err == nil || own {
		return err
	}
	if m.mounted { // Some file systems take new options only in a new mount.
		if err := newTool(m.task, "umount", m.point).run(ctx); err != nil {
			return err
		}
	}
	return m.mount(ctx)
}

func (m *mountTask) removePoint(context.Context) error {
	if !filepath.IsAbs(m.point) || !fileops.IsDir(m.point) {
		return nil
	}
	return os.Remove(m.point)
}

func (m *mountTask) describe(_ context.Context, values *sdk.Values) error {
	*values = sdk.NewValues("name", m.point, "opts", pick(m.OptsNoLog, "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER", m.options), "dump", m.Dump,
		"passno", m.PassNo, "fstab", m.Fstab, "boot", pick(m.Boot, "yes", "no"), "backup_file", m.fstab.Backup)
	if m.Src != "" {
		values.Set("src", m.Src)
	}
	if m.FSType != "" {
		values.Set("fstype", m.FSType)
	}
	return nil
}
