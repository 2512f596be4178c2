package system

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

func planSysctl(ctx context.Context, t *sdk.Task, a spec.Sysctl) (sdk.Plan, error) {
	name, value := strings.TrimSpace(a.Name), strings.TrimSpace(a.Value)
	if flag, err := spec.Bool(value); err == nil && value != "" {
		value = pick(flag, "1", "0")
	}
	switch {
	case name == "" || strings.ContainsAny(name, "=\r\n") || strings.Contains(name, "..") || strings.Contains(name, "//"):
		return sdk.Plan{}, fmt.Errorf("%q is not the name of a kernel setting", name)
	case !a.Absent() && (value == "" || strings.ContainsAny(value, "\r\n")):
		return sdk.Plan{}, errors.New("state is present, so value must be given, on one line")
	}
	file, err := readTable(ctx, t, string(a.File), true)
	if err != nil {
		return sdk.Plan{}, err
	}
	var plan sdk.Plan
	live, _ := os.ReadFile(settingPath(name)) // What can't be read is taken to differ.
	stale := !a.Absent() && !sameSetting(string(live), value)
	if stale && a.Set {
		plan.Changes = append(plan.Changes, sdk.Change{What: "set " + name, Apply: func(context.Context) error {
			err := setInKernel(name, value)
			return pick(a.IgnoreErrors && errors.Is(err, fs.ErrNotExist), nil, err)
		}})
	}
	lines, edited := withSetting(file.lines, name, pick(a.Absent(), "", value))
	if edited {
		written, err := file.changesTo(ctx, lines, fileops.Write{})
		if err != nil {
			return sdk.Plan{}, err
		}
		plan.Changes = append(plan.Changes, written...)
	}
	if a.Reload && (edited || stale) {
		plan.Changes = append(plan.Changes, sdk.Change{Apply: func(ctx context.Context) error {
			exit, err := newTool(t, "sysctl").addIf(a.IgnoreErrors, "-e").add("-p", file.Path).try(ctx)
			if exit.Code == 0 && !a.IgnoreErrors && strings.Contains(string(exit.Stderr), "setting key") {
				exit.Code = 1 // Some versions report a value that the kernel refused, and yet succeed.
			}
			return errors.Join(err, exit.Err("sysctl"))
		}})
	}
	return plan, nil
}

// settingPath finds a setting's file. In a dotted name, a slash stands for a dot, as in an interface's name.
func settingPath(name string) string {
	if first := strings.IndexAny(name, "./"); first >= 0 && name[first] == '.' {
		name = strings.NewReplacer(".", "/", "/", ".").Replace(name)
	}
	return "/proc/sys/" + name
}

func setInKernel(name, value string) error {
	file, err := os.OpenFile(settingPath(name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value + "\n")
	return errors.Join(err, file.Close())
}

func sameSetting(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }

// withSetting returns the lines with one value for the name or, if that is empty, with none.
// All settings come back as NAME=VALUE, which is how Ansible leaves them.
func withSetting(lines []string, name, value string) (edited []string, changed bool) {
	placed := value == ""
	changed = !placed
	for _, line := range lines {
		line = strings.TrimSpace(line)
		key, old, isSetting := strings.Cut(line, "=")
		switch key = strings.TrimSpace(key); {
		case !isSetting || isRemark(line) || line[0] == ';':
			edited = append(edited, line)
		case key != name:
			edited = append(edited, key+"="+strings.TrimSpace(old))
		default:
			changed = value == "" || !sameSetting(old, value) // The last line is the one that counts.
			if !placed {
				edited, placed = append(edited, name+"="+value), true
			}
		}
	}
	if !placed {
		edited = append(edited, name+"="+value)
	}
	return edited, changed
}
