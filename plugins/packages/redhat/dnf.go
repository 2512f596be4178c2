package redhat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// dnf is one run of the module.
type dnf struct {
	spec.Dnf
	task    *sdk.Task
	db      database
	scratch *tool.Scratch
	results []string
	changed bool
}

// Dnf is the dnf module.
func Dnf(ctx context.Context, t *sdk.Task, args spec.Dnf) (sdk.Result, error) {
	if err := needDnf4(t, args.UseBackend); err != nil {
		return sdk.Result{}, err
	}
	// Even a query may refresh dnf's cache.
	if err := t.BeginChange(); err != nil {
		return sdk.Result{}, err
	}
	d := &dnf{Dnf: args, task: t, db: database{t, args.InstallRoot}, scratch: &tool.Scratch{Task: t}}
	defer d.scratch.Close()
	err := d.run(ctx)
	msg := ""
	switch {
	case !d.changed && d.UpdateCache && len(d.Name) == 0:
		msg = "Cache updated"
	case !d.changed:
		msg = "Nothing to do"
	case t.CheckMode():
		msg = "Check mode: No changes made, but would have if not in check mode"
	}
	result := sdk.Result{Changed: d.changed, Values: sdk.NewValues("msg", msg, "rc", 0, "results", d.results)}
	if err != nil {
		result.Values.Set("rc", 1)
	}
	if d.changed && t.DiffMode() {
		result.Diffs = []sdk.Diff{{Prepared: strings.Join(d.results, "\n")}}
	}
	return result, err
}

func needDnf4(t *sdk.Task, backend string) error {
	program, err := t.LookPath("dnf")
	target, _ := filepath.EvalSymlinks(program)
	if backend == "dnf5" || filepath.Base(target) == "dnf5" {
		return tool.NotNative("dnf5")
	} else if err != nil {
		return errors.New("this host has no dnf; the package module uses whichever manager a host has")
	}
	return nil
}

// splitNames takes "a, b" as two, even inside a list.
func splitNames(given []string) []string {
	return slices.DeleteFunc(tool.Names(strings.Split(strings.Join(given, ","), ",")), func(name string) bool { return name == "" })
}

func (d *dnf) run(ctx context.Context) error {
	d.Name = splitNames(d.Name)
	for _, name := range d.Name {
		if strings.HasPrefix(name, "-") {
			return fmt.Errorf("%q is not the name of a package", name)
		} else if strings.Contains(name, " ") && !strings.ContainsAny(name, "@<=>(/") {
			return fmt.Errorf("%q seems to be several packages; give them as a list, or with commas between", name)
		}
	}
	removing := d.State == "absent" || d.State == "removed" || d.State == "" && d.Autoremove
	if d.UpdateCache && !removing && !d.task.CheckMode() {
		if _, err := d.command(ctx, false, "makecache", "--refresh"); err != nil {
			return err
		}
	}
	switch {
	case removing:
		return d.remove(ctx)
	case d.State == "latest" && slices.Equal(d.Name, []string{"*"}):
		return d.upgrade(ctx, nil)
	}
	installed, missing, err := d.sort(ctx)
	if err != nil {
		return err
	}
	if d.State == "latest" {
		// A group or a pattern may be there in part.
		if installed = append(installed, slices.DeleteFunc(slices.Clone(missing), func(name string) bool { return !d.UpdateOnly || !isSet(name) })...); len(installed) > 0 {
			err = d.upgrade(ctx, installed)
		}
		if err != nil || d.UpdateOnly {
			return err
		}
	}
	if missing, err = d.withoutDowngrades(ctx, missing); err != nil || len(missing) == 0 {
		return err
	}
	return d.transact(ctx, "install", append(tool.Flags(map[string]bool{"--best": d.State == "latest" && d.Best == nil && d.NoBest == nil && !d.SkipBroken}), missing...)...)
}

// isSet reports whether only dnf can tell which packages a name stands for.
func isSet(name string) bool { return strings.HasPrefix(name, "@") || strings.ContainsAny(name, "*?[") }

func isFile(name string) bool { return strings.HasSuffix(name, ".rpm") || tool.IsURL(name) }

// sort tells the names that are installed from the rest. It asks rpm where it can, which starts far sooner than dnf.
func (d *dnf) sort(ctx context.Context) (installed, missing []string, _ error) {
	var plain []string
	files := map[string]string{}
	for _, name := range d.Name {
		switch {
		case isFile(name):
			path, held, err := d.openFile(ctx, name)
			if err != nil {
				return nil, nil, err
			}
			plain, files[held.String()] = append(plain, held.String()), path
		case isSet(name):
			missing = append(missing, name)
		case strings.ContainsAny(name, "<=>"):
			exit, err := d.command(ctx, false, "repoquery", "--quiet", "--installed", "--whatprovides", name)
			if err != nil {
				return nil, nil, err
			}
			if strings.TrimSpace(string(exit.Stdout)) == "" {
				missing = append(missing, name)
			} else {
				installed = append(installed, name)
			}
		default:
			plain = append(plain, name)
		}
	}
	absent, err := d.db.missing(ctx, plain)
	for _, name := range plain {
		path, fromFile := files[name]
		switch {
		case !slices.Contains(absent, name):
			installed = append(installed, name)
		case fromFile:
			missing = append(missing, path)
		default:
			missing = append(missing, name)
		}
	}
	return installed, missing, err
}

func (d *dnf) openFile(ctx context.Context, source string) (path string, held build, err error) {
	if path = source; tool.IsURL(source) {
		if path, err = d.scratch.Download(ctx, source, ".rpm", d.ValidateCerts); err != nil {
			return "", held, err
		}
	}
	builds, err := d.db.builds(ctx, "--package", "--nomanifest", "--", path)
	if err != nil || len(builds) != 1 {
		return "", held, cmp.Or(err, fmt.Errorf("%s is not one package", path))
	}
	return path, builds[0], nil
}

// withoutDowngrades leaves out the versions of which a newer is installed, as dnf itself would go back to them.
func (d *dnf) withoutDowngrades(ctx context.Context, names []string) ([]string, error) {
	if d.AllowDowngrade || !slices.ContainsFunc(names, func(name string) bool { return isFile(name) || strings.ContainsAny(name, "<=") || hasVersion(name) }) {
		return names, nil
	}
	steps, err := d.foresee(ctx, "install", names...)
	for _, s := range steps {
		if s.action != "Downgrading" {
			continue
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			if isFile(name) {
				_, held, _ := d.openFile(ctx, name)
				return held.name == s.name
			}
			rest, ok := strings.CutPrefix(name, s.name)
			return ok && (hasVersion(rest[:min(2, len(rest))]) || strings.IndexAny(rest, " <=") == 0)
		})
	}
	return names, err
}

func hasVersion(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "-")[1:], func(part string) bool { return strings.IndexAny(part, "0123456789") == 0 })
}

func (d *dnf) upgrade(ctx context.Context, names []string) error {
	verb := "upgrade"
	if d.Security || d.Bugfix {
		verb = "upgrade-minimal"
	}
	return d.transact(ctx, verb, append(tool.Flags(map[string]bool{"--security": d.Security, "--bugfix": d.Bugfix}), names...)...)
}

func (d *dnf) remove(ctx context.Context) error {
	installed, missing, err := d.sort(ctx)
	for _, name := range missing {
		if isSet(name) {
			installed = append(installed, name)
		} else {
			d.results = append(d.results, "No match for argument: "+name)
		}
	}
	if err == nil && len(installed) > 0 {
		err = d.transact(ctx, "remove", installed...)
	}
	if err == nil && d.Autoremove {
		err = d.transact(ctx, "autoremove")
	}
	return err
}
