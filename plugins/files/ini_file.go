package files

import (
	"context"

	"github.com/drover-project/drover/plugins/files/textedit"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

func planIniFile(ctx context.Context, t *sdk.Task, a spec.IniFile) (sdk.Plan, error) {
	setting := textedit.Setting{
		Section: a.Section, Option: a.Option, Values: oneOrMany(a.Value, a.Values),
		Exclusive: a.Exclusive, AllowNoValue: a.AllowNoValue, NoExtraSpaces: a.NoExtraSpaces,
		IgnoreSpaces: a.IgnoreSpaces, ModifyInactive: a.ModifyInactiveOption,
	}
	if a.Section != nil && *a.Section == "" {
		setting.Section = nil
	}
	if setting.Section == nil && len(a.SectionHasValues) > 0 {
		return sdk.Plan{}, sdk.Fail("section_has_values picks among sections of one name, so it needs section")
	}
	for _, c := range a.SectionHasValues {
		setting.Having = append(setting.Having, textedit.Condition{Option: c.Option, Values: oneOrMany(c.Value, c.Values)})
	}
	edit := setting.Remove
	if a.State == "present" {
		if edit = setting.Ensure; len(setting.Values) == 0 && !a.AllowNoValue {
			return sdk.Plan{}, sdk.Fail("Parameter 'value(s)' must be defined if state=present and allow_no_value=False.")
		}
	}
	file := spec.TextFile{Path: a.Path, Safeguards: spec.Safeguards{Backup: a.Backup}, FileAttrs: a.FileAttrs}
	links := replaceLink
	if a.Follow {
		links = followWholly
	}
	d, err := openDocument(ctx, t, file, links, unless(a.Create, "Destination %s does not exist!"))
	if err != nil {
		return sdk.Plan{}, err
	}
	d.mark = "" // Ansible writes none, and many readers of INI files fail on one.
	edited, message := edit(d.unixText())
	plan, err := d.plan(ctx, edited, message, "backup_file")
	if err != nil {
		return sdk.Plan{}, err
	}
	reportBackup := plan.After
	plan.Values = sdk.NewValues("msg", message, "path", a.Path, "diff", d.blankDiff())
	plan.After = func(ctx context.Context, values *sdk.Values) error {
		values.Update(fileops.Describe(ctx, t, string(a.Path)))
		return reportBackup(ctx, values)
	}
	return plan, nil
}

func oneOrMany(one *string, many []string) []string {
	if one != nil {
		return []string{*one}
	}
	return many
}
