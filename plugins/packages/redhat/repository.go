package redhat

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

func planRepository(ctx context.Context, t *sdk.Task, a spec.YumRepository) (plan sdk.Plan, _ error) {
	if a.Name == "" || strings.ContainsAny(a.Name, "[]\r\n") {
		return plan, fmt.Errorf("%q can't be the id of a repository", a.Name)
	}
	if !fileops.IsDir(string(a.ReposDir)) {
		return plan, sdk.Fail(fmt.Sprintf("Repo directory '%s' does not exist.", a.ReposDir))
	}
	attrs, err := fileops.Resolve(ctx, t, a.FileAttrs)
	if err != nil {
		return plan, err
	}
	path := filepath.Join(string(a.ReposDir), cmp.Or(a.File, a.Name)+".repo")
	file, err := fileops.InspectToEdit(ctx, t, path, true)
	if err != nil {
		return plan, err
	}
	old, err := file.Read()
	if err != nil {
		return plan, err
	}
	var options map[string]string
	if a.State == "present" {
		options = repositoryOptions(a.YumOptions)
	}
	plan.Values = sdk.NewValues("repo", a.Name, "state", a.State)
	switch text, sections := setSection(string(old), a.Name, options); {
	case sections > 0:
		plan.Changes, err = file.ContentOnly().ChangesTo(ctx, []byte(text), fileops.Write{Attrs: attrs, Birth: fileops.Created})
	case text != string(old):
		plan.Changes, err = tool.Remove(t, path)
	}
	return plan, err
}

func repositoryOptions(given spec.YumOptions) map[string]string {
	options := map[string]string{}
	for _, setting := range spec.Settings(given) {
		name, value := setting.Key, spec.Text(setting.Value)
		switch typed := setting.Value.(type) {
		case bool:
			value = map[bool]string{true: "1", false: "0"}[typed]
		case []string:
			if value = strings.Join(typed, " "); name == "baseurl" || name == "gpgkey" {
				value = strings.Join(typed, "\n")
			}
		}
		if name == "description" {
			name = "name"
		}
		options[name] = strings.Join(tool.Names(strings.FieldsFunc(value, func(r rune) bool { return r == '\n' })), "\n")
	}
	return options
}

// setSection gives a section exactly these options, or with nil removes it, and counts the sections that are left.
// The rest of the file stays as it is, and so does a section that already means the same.
func setSection(text, name string, options map[string]string) (_ string, sections int) {
	var edited strings.Builder
	placed := options == nil
	for _, section := range splitSections(text) {
		switch id, isSection := sectionName(section); {
		case !isSection:
			edited.WriteString(section)
			continue
		case id == name && placed:
			continue
		case id == name:
			if placed = true; !maps.Equal(parseOptions(section), options) {
				section = formatSection(name, options)
			}
		}
		edited.WriteString(section)
		sections++
	}
	if placed {
		return edited.String(), sections
	}
	if edited.Len() > 0 && !strings.HasSuffix(edited.String(), "\n") {
		edited.WriteString("\n")
	}
	return edited.String() + formatSection(name, options), sections + 1
}

// splitSections starts with what comes before the first section.
func splitSections(text string) []string {
	sections, start, at := []string{}, 0, 0
	for line := range strings.Lines(text) {
		if _, ok := sectionName(line); ok {
			sections, start = append(sections, text[start:at]), at
		}
		at += len(line)
	}
	return append(sections, text[start:])
}

func sectionName(text string) (string, bool) {
	line, _, _ := strings.Cut(strings.TrimPrefix(text, "\ufeff"), "\n")
	line, opens := strings.CutPrefix(line, "[")
	name, _, closes := strings.Cut(line, "]")
	return name, opens && closes
}

func parseOptions(section string) map[string]string {
	options, name := map[string]string{}, ""
	for _, line := range strings.Split(section, "\n")[1:] {
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case name != "" && (line[0] == ' ' || line[0] == '\t'):
			options[name] = strings.TrimSpace(options[name] + "\n" + trimmed)
		default:
			key, value, _ := strings.Cut(trimmed, "=")
			name = strings.ToLower(strings.TrimSpace(key))
			options[name] = strings.TrimSpace(value)
		}
	}
	return options
}

func formatSection(name string, options map[string]string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "[%s]\n", name)
	for _, key := range slices.Sorted(maps.Keys(options)) {
		fmt.Fprintf(&text, "%s = %s\n", key, strings.ReplaceAll(options[key], "\n", "\n\t"))
	}
	return text.String() + "\n"
}
