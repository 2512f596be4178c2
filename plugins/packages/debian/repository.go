package debian

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

const (
	mainSources = "/etc/apt/sources.list"
	sourcesDir  = "/etc/apt/sources.list.d"
)

// sourceFile is a file of one-line sources. Lines that a task does not concern stay as they are.
type sourceFile struct {
	path, before, after string
	existed             bool
}

// parseSource returns a line's source with single spaces, which is empty if it holds none.
func parseSource(line string) (source string, enabled bool) {
	line, disabled := strings.CutPrefix(strings.TrimSpace(line), "#")
	line, _, _ = strings.Cut(line, "#")
	if words := strings.Fields(line); len(words) > 0 && (words[0] == "deb" || words[0] == "deb-src") {
		return strings.Join(words, " "), !disabled
	}
	return "", false
}

// edit replaces each line that holds source, and reports whether there was one.
func (f *sourceFile) edit(source string, enabled bool, replace func(line string) string) (found bool) {
	var edited strings.Builder
	for line := range strings.Lines(f.after) {
		if has, on := parseSource(line); has == source && on == enabled {
			line, found = replace(line), true
		}
		edited.WriteString(line)
	}
	f.after = edited.String()
	return found
}

func readSourceFiles(extra string) (files []*sourceFile, _ error) {
	paths, _ := filepath.Glob(sourcesDir + "/*.list")
	if paths = append([]string{mainSources}, paths...); !slices.Contains(paths, extra) {
		paths = append(paths, extra)
	}
	for _, path := range paths {
		content, err := tool.Read(path)
		if err != nil {
			return nil, err
		}
		files = append(files, &sourceFile{path: path, before: string(content), after: string(content), existed: fileops.Exists(path)})
	}
	return files, nil
}

// addSource leaves a source that is there, enables one that is commented out, or else appends it to home.
func addSource(files []*sourceFile, source, home string) {
	keep := func(line string) string { return line }
	enable := func(line string) string { return strings.TrimLeft(line, "# \t") }
	if slices.ContainsFunc(files, func(f *sourceFile) bool { return f.edit(source, true, keep) }) ||
		slices.ContainsFunc(files, func(f *sourceFile) bool { return f.edit(source, false, enable) }) {
		return
	}
	f := files[slices.IndexFunc(files, func(f *sourceFile) bool { return f.path == home })]
	if f.after != "" && !strings.HasSuffix(f.after, "\n") {
		f.after += "\n"
	}
	f.after += source + "\n"
}

// sourceName names a file after a source's address, without its scheme and any password.
func sourceName(source string) string {
	_, address, _ := strings.Cut(source, " ")
	if strings.HasPrefix(address, "[") {
		_, address, _ = strings.Cut(address, "]")
	}
	address, _, _ = strings.Cut(strings.TrimSpace(address), " ")
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	return underscored(address[strings.LastIndexByte(address, '@')+1:])
}

func underscored(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	}), "_")
}

func planRepository(ctx context.Context, t *sdk.Task, a spec.AptRepository) (plan sdk.Plan, _ error) {
	source, enabled := parseSource(a.Repo)
	name := sourceName(source)
	archive, isPPA := parsePPA(a.Repo, a.Codename)
	if isPPA {
		source, name = archive.source(), underscored(a.Repo+"_"+archive.codename)
	} else if !enabled || len(strings.Fields(source)) < 3 || strings.Contains(strings.TrimSpace(a.Repo), "\n") {
		return plan, sdk.Fail("Invalid repository string: " + a.Repo)
	}
	home := cmp.Or(a.Filename, name) + ".list"
	if !filepath.IsAbs(home) {
		home = filepath.Join(sourcesDir, home)
	}
	files, err := readSourceFiles(home)
	if err != nil {
		return plan, err
	}
	if a.State == "present" {
		addSource(files, source, home)
	} else {
		for _, f := range files {
			f.edit(source, true, func(string) string { return "" })
		}
	}
	files = slices.DeleteFunc(files, func(f *sourceFile) bool { return f.after == f.before })
	if isPPA && a.State == "present" && len(files) > 0 {
		plan.Changes = append(plan.Changes, sdk.Change{What: "add the key of " + a.Repo, Apply: func(ctx context.Context) error {
			return archive.trust(ctx, t, a.ValidateCerts, filepath.Join(trustedDir, name+".gpg"))
		}})
	}
	var added, removed []string
	for _, f := range files {
		changes, err := tool.Write(ctx, t, f.path, []byte(f.after), a.Mode)
		if f.after == "" {
			changes, err = tool.Remove(t, f.path)
			removed = append(removed, f.path)
		} else if f.before == "" {
			added = append(added, f.path)
		}
		if plan.Changes = append(plan.Changes, changes...); err != nil {
			return plan, err
		}
	}
	if a.UpdateCache && len(files) > 0 {
		plan.Changes = append(plan.Changes, sdk.Change{Apply: func(ctx context.Context) error {
			if err := refreshLists(ctx, t, a.AptRetries, defaultLockTimeout); err != nil {
				return errors.Join(err, restore(context.WithoutCancel(ctx), t, files))
			}
			return nil
		}})
	}
	plan.Values = sdk.NewValues("repo", a.Repo, "sources_added", added, "sources_removed", removed, "state", a.State)
	return plan, nil
}

// restore undoes a change after which apt can't refresh its lists, or every later task would fail too.
func restore(ctx context.Context, t *sdk.Task, files []*sourceFile) (err error) {
	for _, f := range files {
		var failure error
		if f.existed {
			failure = writeNow(ctx, t, f.path, []byte(f.before))
		} else {
			failure = os.Remove(f.path)
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("restore %s: %w", f.path, failure))
		}
	}
	return err
}

func writeNow(ctx context.Context, t *sdk.Task, path string, content []byte) error {
	changes, err := tool.Write(ctx, t, path, content, "")
	if err == nil {
		_, err = t.CarryOut(ctx, sdk.Plan{Changes: changes})
	}
	return err
}
