package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sys/account"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

func planCron(ctx context.Context, t *sdk.Task, a spec.Cron) (sdk.Plan, error) {
	entry, err := cronEntry(a)
	if err != nil {
		return sdk.Plan{}, err
	}
	open := pick(a.CronFile == "", openUserCrontab, openCronFile)
	stored, err := open(ctx, t, a)
	if err != nil {
		return sdk.Plan{}, err
	}
	tab := crontab(splitLines(stored.text))
	before := joinLines(tab)
	if a.Env {
		tab, err = tab.withVariable(a.Name, entry, a.InsertAfter, a.InsertBefore)
	} else {
		tab = tab.withJob(a.Name, entry)
	}
	if err != nil {
		return sdk.Plan{}, err
	}
	plan := sdk.Plan{Values: sdk.NewValues("jobs", tab.jobs(), "envs", tab.variables())}
	if a.CronFile != "" {
		plan.Values.Set("cron_file", a.CronFile)
	}
	text := joinLines(tab)
	if text == stored.text || text == before && a.Absent() {
		return plan, nil
	}
	if a.CronFile != "" && strings.TrimSpace(text) == "" {
		plan.Values = sdk.NewValues("cron_file", a.CronFile, "state", "absent")
	}
	if a.Backup && !t.CheckMode() {
		if err := t.BeginChange(); err != nil {
			return sdk.Plan{}, err
		}
		backup, err := keepCopy(stored.text)
		if err != nil {
			return sdk.Plan{}, fmt.Errorf("make a backup: %w", err)
		}
		plan.Values.Set("backup_file", backup)
	}
	plan.Changes = []sdk.Change{{
		Diff: func() sdk.Diff {
			return sdk.Diff{Before: stored.text, After: text, BeforeHeader: stored.title, AfterHeader: stored.title}
		},
		Apply: func(ctx context.Context) error { return stored.save(ctx, text) },
	}}
	return plan, nil
}

// cronEntry returns the line that the task wants, which is empty if it wants none.
func cronEntry(a spec.Cron) (string, error) {
	schedule := strings.Join([]string{a.Minute, a.Hour, a.Day, a.Month, a.Weekday}, " ")
	switch {
	case a.Name == "" || strings.ContainsAny(a.Name, "\r\n") || a.Env && strings.ContainsAny(a.Name, " ="):
		return "", fmt.Errorf("%q can't be the name of a cron job or variable", a.Name)
	case a.SpecialTime != "" && schedule != "* * * * *":
		return "", errors.New("give either special_time, or minute, hour, day, month and weekday")
	case a.Absent():
		return "", nil
	case a.Job == nil:
		return "", errors.New("state is present but job is missing")
	case !a.Env && a.InsertAfter+a.InsertBefore != "":
		return "", errors.New("insertafter and insertbefore need env=true")
	case !a.Env && a.CronFile != "" && a.User == "":
		return "", errors.New("a job in a cron_file needs user")
	case a.SpecialTime != "":
		schedule = "@" + a.SpecialTime
	}
	job := strings.Trim(*a.Job, "\r\n")
	entry := pick(a.Disabled, "#", "") + schedule + " " + pick(a.CronFile != "", a.User+" ", "") + job
	if a.Env {
		entry = a.Name + `="` + job + `"`
	}
	if strings.ContainsAny(entry, "\r\n") {
		return "", errors.New("a crontab has one line for each entry, and this one holds a line break; put the commands in a script")
	}
	return entry, nil
}

// storedCrontab is a crontab's text, and the way to replace it.
type storedCrontab struct {
	title, text string
	save        func(ctx context.Context, text string) error
}

func openUserCrontab(ctx context.Context, t *sdk.Task, a spec.Cron) (storedCrontab, error) {
	command := func(arg string) *tool { // Only root may use -u, even with its own name.
		c := newTool(t, "crontab").addIf(a.User != "" && a.User != account.Current().Name, "-u", a.User).add(arg)
		c.env = []string{"LC_ALL=C"}
		return c
	}
	if err := fileops.TakeTurn(ctx, t, "/"); err != nil { // Only crontab knows where the file is.
		return storedCrontab{}, err
	}
	exit, err := command("-l").try(ctx)
	// A crontab that can't be read must not be taken for an empty one, and overwritten.
	if err == nil && !slices.ContainsFunc([]string{"no crontab", "No such file", "unknown"}, func(cause string) bool {
		return bytes.Contains(exit.Stderr, []byte(cause))
	}) {
		err = exit.Err("crontab -l")
	}
	return storedCrontab{
		title: strings.TrimSpace("crontab " + a.User), text: string(exit.Stdout),
		save: func(ctx context.Context, text string) error { return command("-").input(text).run(ctx) },
	}, err
}

func openCronFile(ctx context.Context, t *sdk.Task, a spec.Cron) (storedCrontab, error) {
	path := filepath.Clean(string(a.CronFile))
	if !filepath.IsAbs(path) {
		path = filepath.Join("/etc/cron.d", path)
	}
	if path == "/etc/crontab" {
		return storedCrontab{}, errors.New("/etc/crontab belongs to the system; name a file in /etc/cron.d instead")
	}
	if strings.Contains(filepath.Base(path), ".") {
		t.Warn("some crons pass over %s, for the dot in its name", path)
	}
	file, err := fileops.InspectToEdit(ctx, t, path, true)
	if err != nil {
		return storedCrontab{}, err
	}
	content, err := file.Read()
	return storedCrontab{title: path, text: string(content), save: func(ctx context.Context, text string) error {
		if strings.TrimSpace(text) == "" {
			return os.Remove(path)
		}
		attrs, err := fileops.Resolve(ctx, t, spec.FileAttrs{})
		if err != nil {
			return err
		}
		if !file.Exists() { // Whatever the umask: cron passes over a file that its group may write.
			attrs = attrs.WithPerm(safefile.CreatedPerm(filepath.Dir(path), 0o022))
		}
		return writeText(ctx, file, text, fileops.Write{Attrs: attrs})
	}}, err
}

func keepCopy(text string) (string, error) {
	file, err := os.CreateTemp("", "crontab")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	return file.Name(), errors.Join(err, file.Close())
}
