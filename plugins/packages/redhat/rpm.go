// Package redhat holds the modules for dnf and rpm.
package redhat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
)

// Modules lists the package's modules.
func Modules() []sdk.Module {
	return []sdk.Module{
		sdk.DefineChecked("dnf", Dnf),
		sdk.Define("yum_repository", planRepository),
		sdk.Define("rpm_key", planKey),
	}
}

// build is one version of a package.
type build struct{ name, epoch, version, release, arch string }

const buildFormat = `%{NAME} %{EPOCH} %{VERSION} %{RELEASE} %{ARCH}\n`

func (b build) String() string {
	epoch := ""
	if b.epoch != "" && b.epoch != "0" {
		epoch = b.epoch + ":"
	}
	return fmt.Sprintf("%s-%s%s-%s.%s", b.name, epoch, b.version, b.release, b.arch)
}

// database is rpm's, in a root.
type database struct {
	task *sdk.Task
	root string
}

// query leaves out the checks of digests and signatures, which take most of rpm's time.
func (db database) query(args ...string) []string {
	return append([]string{"rpm", "--root", db.root, "--query", "--nodigest", "--nosignature", "--queryformat", buildFormat}, args...)
}

func (db database) builds(ctx context.Context, args ...string) (builds []build, _ error) {
	out, err := tool.Query(ctx, db.task, db.query(args...)...)
	for line := range strings.Lines(strings.ReplaceAll(out, "(none)", "")) {
		if f := strings.Split(strings.TrimSuffix(line, "\n"), " "); len(f) == 5 {
			builds = append(builds, build{f[0], f[1], f[2], f[3], f[4]})
		}
	}
	return builds, err
}

// missing returns those of names that no installed package is called, nor provides.
func (db database) missing(ctx context.Context, names []string) ([]string, error) {
	for _, how := range [][]string{{"--"}, {"--whatprovides", "--"}} {
		if len(names) == 0 {
			break
		}
		exit, err := db.task.Run(ctx, sdk.Command{Argv: db.query(slices.Concat(how, names)...), Env: tool.Env()})
		if err != nil {
			return nil, err
		}
		said := string(exit.Stdout) + string(exit.Stderr)
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !slices.ContainsFunc([]string{"package %s is not installed\n", "no package provides %s\n", "file %s: ", "file %s is not owned"},
				func(denial string) bool { return strings.Contains(said, fmt.Sprintf(denial, name)) })
		})
		if len(names) == 0 && exit.Code != 0 {
			return nil, exit.Err("rpm")
		}
	}
	return names, nil
}

// Installed describes each installed package, for package_facts. It is empty on a host without rpm.
func Installed(ctx context.Context, t *sdk.Task) (packages []sdk.Values, _ error) {
	if _, err := t.LookPath("rpm"); err != nil {
		return nil, nil
	}
	builds, err := database{t, "/"}.builds(ctx, "--all")
	for _, b := range builds {
		// Ansible gives every field as text, a missing one too.
		packages = append(packages, sdk.NewValues("name", b.name, "version", b.version, "release", b.release,
			"epoch", cmp.Or(b.epoch, "None"), "arch", cmp.Or(b.arch, "None"), "source", "rpm"))
	}
	return packages, err
}
