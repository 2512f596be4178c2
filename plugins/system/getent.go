package system

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

const getentNoKey = 2

func planGetent(ctx context.Context, t *sdk.Task, a spec.Getent) (sdk.Plan, error) {
	exit, err := newTool(t, "getent").option("-s", a.Service).add("--", a.Database).addIf(a.Key != "", a.Key).try(ctx)
	if err != nil {
		return sdk.Plan{}, err
	}
	const missing = "One or more supplied key could not be found in the database."
	var plan sdk.Plan
	entries := sdk.Values{}
	switch {
	case exit.Code == getentNoKey && a.FailKey:
		return plan, sdk.Fail(missing)
	case exit.Code == getentNoKey:
		plan.Values.Set("msg", missing)
		entries.Set(a.Key, nil)
	case exit.Code != 0:
		return plan, exit.Err("getent " + a.Database)
	default:
		if a.Split == "" && slices.Contains([]string{"passwd", "shadow", "group", "gshadow"}, a.Database) {
			a.Split = ":"
		}
		entries = groupByKey(string(exit.Stdout), a.Split)
	}
	plan.Values.Set("ansible_facts", sdk.NewValues("getent_"+a.Database, entries))
	return plan, nil
}

// groupByKey gives each key its other fields or, if it has several lines, a list of them.
func groupByKey(text, separator string) sdk.Values {
	entries, found := sdk.Values{}, map[string][][]string{}
	for _, line := range splitLines(text) {
		fields := pick(separator == "", strings.Fields(line), strings.Split(line, separator))
		if len(fields) == 0 {
			continue
		}
		if found[fields[0]] == nil {
			entries = append(entries, spec.Pair{Key: fields[0]})
		}
		found[fields[0]] = append(found[fields[0]], fields[1:])
	}
	for i, entry := range entries {
		lines := found[entry.Key]
		entries[i].Value = pick[any](len(lines) == 1, lines[0], lines)
	}
	return entries
}

// The fields of passwd, group and shadow.
const (
	fieldName, fieldPassword, fieldID                                  = 0, 1, 2
	fieldPrimary, fieldComment, fieldHome, fieldShell                  = 3, 4, 5, 6
	fieldMembers                                                       = 3
	fieldMinDays, fieldMaxDays, fieldWarnDays, fieldInactive, fieldEnd = 3, 4, 5, 6, 7
)

// record is a line of passwd, group or shadow. It is nil if there is no such entry.
type record []string

func (r record) field(i int) string {
	if i >= len(r) {
		return ""
	}
	return r[i]
}

func localRecords(database string) ([]record, error) {
	text, err := os.ReadFile("/etc/" + database)
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	return parseRecords(string(text)), nil
}

func parseRecords(text string) (records []record) {
	for _, line := range splitLines(text) {
		if !isRemark(line) {
			records = append(records, strings.Split(line, ":"))
		}
	}
	return records
}

// findRecord looks in the host's own file, and only then asks the directory services.
func findRecord(ctx context.Context, t *sdk.Task, database string, field int, key string) (record, error) {
	isIt := func(r record) bool { return r.field(field) == key }
	records, err := localRecords(database)
	if err == nil && !slices.ContainsFunc(records, isIt) && installed(t, "getent") {
		var exit sdk.Exit
		exit, err = newTool(t, "getent", "--", database, key).try(ctx)
		records = parseRecords(string(exit.Stdout))
		if len(records) > 0 && strings.EqualFold(records[0].field(field), key) { // A directory may ignore case.
			return records[0], err
		}
	}
	if err != nil {
		return nil, fmt.Errorf("look %s up in %s: %w", key, database, err)
	}
	if i := slices.IndexFunc(records, isIt); i >= 0 {
		return records[i], nil
	}
	return nil, nil
}
