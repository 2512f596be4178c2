package debian

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/py/pyglob"
	"github.com/drover-project/drover/internal/webclient"
	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
)

// want is one package of a task: name, name=version or name>=version.
type want struct{ name, relation, version string }

func parseWant(text string) (want, error) {
	if strings.Count(text, "=") > 1 {
		return want{}, fmt.Errorf("invalid package spec: %s", text)
	}
	for _, relation := range []string{">=", "="} {
		if name, version, ok := strings.Cut(text, relation); ok {
			return want{strings.TrimSpace(name), relation, strings.TrimSpace(version)}, nil
		}
	}
	return want{name: text}, nil
}

func (w want) String() string { return w.name + w.relation + w.version }

func (w want) accepts(version string) bool {
	switch w.relation {
	case "=":
		return pyglob.Match(w.version, version)
	case ">=":
		return compareVersions(version, w.version) >= 0
	}
	return true
}

// pick returns the version to install, or nothing if none will do.
func (w want) pick(o *offer) string {
	// A pattern takes the newest that it matches. Otherwise the host's pins decide, if they can.
	if o.candidate != "" && w.relation != "=" && w.accepts(o.candidate) {
		return o.candidate
	}
	if i := slices.IndexFunc(o.versions, w.accepts); i >= 0 && w.relation != "" {
		return o.versions[i]
	}
	return ""
}

// wants reads the task's names, with their wildcards expanded.
func (a *apt) wants(ctx context.Context) (wants []want, _ error) {
	var offered []string
	for _, text := range a.Name {
		w, err := parseWant(text)
		if err != nil {
			return nil, err
		}
		if !pyglob.HasMagic(w.name) {
			wants = append(wants, w)
			continue
		}
		names := matching(w.name, slices.Collect(maps.Keys(a.db.records)))
		if names == nil || a.State != "absent" {
			if offered == nil {
				out, err := tool.Query(ctx, a.task, "apt-cache", "pkgnames")
				if err != nil {
					return nil, err
				}
				offered = strings.Fields(out)
			}
			names = matching(w.name, offered)
		}
		if names == nil {
			return nil, sdk.Fail(fmt.Sprintf("No package(s) matching '%s' available", w.name))
		}
		for _, name := range names {
			wants = append(wants, want{name, w.relation, w.version})
		}
	}
	return wants, nil
}

// matching takes packages of a foreign architecture only for a pattern that names one.
func matching(pattern string, names []string) (found []string) {
	for _, name := range names {
		if strings.Contains(name, ":") == strings.Contains(pattern, ":") && pyglob.Match(pattern, name) {
			found = append(found, name)
		}
	}
	slices.Sort(found)
	return found
}

func (a *apt) install(ctx context.Context) error {
	wants, err := a.wants(ctx)
	if err != nil {
		return err
	}
	if a.State == "build-dep" {
		return a.aptGet(ctx, "build-dep", slices.Concat(a.installOptions(), []string{"--"}, a.Name)...)
	}
	var named, asked []string
	wants = slices.DeleteFunc(wants, func(w want) bool {
		r := a.db.find(w.name)
		named = append(named, w.name)
		settled := r.installed() && w.accepts(r.version()) && a.State != "latest" || a.OnlyUpgrade && !r.hasFiles(false)
		if !settled {
			asked = append(asked, w.name)
		}
		return settled
	})
	offers, err := readOffers(ctx, a.task, a.DefaultRelease, asked)
	if err != nil {
		return err
	}
	var targets []string
	for _, w := range wants {
		target, err := a.target(w, offers[a.db.key(w.name)])
		if err != nil {
			return err
		} else if target != "" {
			targets = append(targets, target)
		}
	}
	if a.State == "fixed" && len(a.Name) == 0 {
		a.task.Warn("state: fixed has no effect without name, as under Ansible")
	}
	// Marking comes first, so that autoremove spares what the task names.
	if err := a.markManual(ctx, named); err != nil || targets == nil {
		return err
	}
	return a.aptGet(ctx, "install", slices.Concat(a.installOptions(), []string{"--"}, targets)...)
}

// target returns what to tell apt-get, which is nothing if the package is as it should be.
func (a *apt) target(w want, o *offer) (string, error) {
	if o == nil {
		return "", sdk.Fail(fmt.Sprintf("No package matching '%s' is available", w.name))
	}
	if o.versions == nil && w.relation == "" {
		if a.State != "latest" && a.db.providers(w.name) != nil {
			return "", nil
		}
		return w.name, nil // apt-get takes the one provider, or lists the several.
	}
	version, r := w.pick(o), a.db.find(w.name)
	switch {
	case r.installed() && w.accepts(r.version()) && compareVersions(version, r.version()) <= 0:
		return "", nil
	case version == "":
		return "", sdk.Fail("no available installation candidate for " + w.String())
	case w.relation == "":
		return w.name, nil
	}
	return w.name + "=" + version, nil
}

// markManual keeps a package that came as a dependency, and is now wanted for itself, from being removed as unused.
func (a *apt) markManual(ctx context.Context, names []string) error {
	automatic, err := a.db.automatic(names)
	if err != nil || automatic == nil || a.task.CheckMode() {
		return err
	}
	if err := a.task.BeginChange(); err != nil {
		return err
	}
	_, err = tool.Query(ctx, a.task, append([]string{"apt-mark", "manual", "--"}, automatic...)...)
	return err
}

func (a *apt) remove(ctx context.Context) error {
	wants, err := a.wants(ctx)
	var targets []string
	for _, w := range wants {
		if r := a.db.find(w.name); r.hasFiles(a.Purge) && w.accepts(r.version()) {
			targets = append(targets, w.name)
		}
	}
	if err != nil || targets == nil {
		return err
	}
	return a.aptGet(ctx, "remove", slices.Concat(tool.Flags(map[string]bool{"--auto-remove": a.Autoremove}), []string{"--"}, targets)...)
}

func (a *apt) installFiles(ctx context.Context) error {
	scratch := &tool.Scratch{Task: a.task}
	defer scratch.Close()
	sources := []string{string(a.Deb)}
	if !tool.IsURL(sources[0]) {
		sources = tool.Names(strings.Split(sources[0], ","))
	}
	var targets, replaced []string
	for _, source := range sources {
		path, err := localDeb(ctx, scratch, source)
		if err != nil {
			return err
		}
		out, err := tool.Query(ctx, a.task, "dpkg-deb", "--field", path, "Package", "Version", "Architecture", "Conflicts", "Replaces")
		if err != nil {
			return fmt.Errorf("Unable to install package: %w", err) //nolint:staticcheck // Ansible's wording.
		}
		control := stanza(out)
		if r := a.db.find(control.field("Package") + ":" + control.field("Architecture")); r.installed() {
			if order := compareVersions(control.field("Version"), r.version()); order == 0 {
				continue
			} else if order < 0 && !a.Force && !a.AllowDowngrade {
				return sdk.Fail("A later version is already installed")
			}
		}
		targets = append(targets, path)
		for _, name := range related(control.field("Replaces")) {
			if slices.Contains(related(control.field("Conflicts")), name) {
				replaced = append(replaced, name)
			}
		}
	}
	if a.result.HasOutput = true; targets == nil {
		return nil
	}
	if a.InstallRecommends == nil {
		a.InstallRecommends = new(false)
	}
	args := slices.Concat(a.installOptions(), []string{"--"}, targets)
	if err := a.refuseRemovals(ctx, args, replaced); err != nil {
		return err
	}
	return a.aptGet(ctx, "install", args...)
}

// related lists the packages that a field such as Conflicts names.
func related(field string) (names []string) {
	for relation := range strings.SplitSeq(field, ",") {
		name, _, _ := strings.Cut(relation, "(")
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

// refuseRemovals fails if apt-get would make room for files by removing a package that they don't replace.
// Ansible gives them to dpkg, which never does.
func (a *apt) refuseRemovals(ctx context.Context, args, replaced []string) error {
	argv := append([]string{"apt-get", "--simulate", "install"}, args...)
	exit, err := a.task.Run(ctx, sdk.Command{Argv: argv, Env: aptEnv()})
	if err != nil {
		return err
	}
	var lost []string
	for line := range strings.Lines(string(exit.Stdout)) {
		words := strings.Fields(line)
		if len(words) < 2 || words[0] != "Remv" && words[0] != "Purg" {
			continue
		}
		name, _, _ := strings.Cut(words[1], ":")
		if !slices.Contains(replaced, name) {
			lost = append(lost, words[1])
		}
	}
	if lost == nil {
		return nil
	}
	return sdk.Fail(fmt.Sprintf("installing %s would remove %s; if that is meant, remove them in a task before this one",
		webclient.Redact(string(a.Deb)), strings.Join(lost, ", ")))
}

// localDeb returns a path that apt-get takes for a file: it is absolute, and ends in .deb.
func localDeb(ctx context.Context, scratch *tool.Scratch, source string) (string, error) {
	if tool.IsURL(source) {
		return scratch.Download(ctx, source, ".deb", true)
	}
	path, err := filepath.Abs(source)
	if _, missing := os.Stat(path); err != nil || missing != nil || strings.HasSuffix(path, ".deb") {
		return path, err
	}
	return scratch.Download(ctx, (&url.URL{Scheme: "file", Path: path}).String(), ".deb", true)
}
