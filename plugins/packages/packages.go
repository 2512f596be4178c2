// Package packages is the plugin whose modules manage software and where it comes from.
package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/facts"
	"github.com/drover-project/drover/plugins/packages/debian"
	"github.com/drover-project/drover/plugins/packages/pip"
	"github.com/drover-project/drover/plugins/packages/redhat"
	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// Modules lists the plugin's modules.
func Modules() []sdk.Module {
	return slices.Concat(debian.Modules(), redhat.Modules(), []sdk.Module{
		sdk.DefineChecked("package", runPackage),
		sdk.Define("package_facts", planFacts),
		pip.Module(),
	})
}

// runPackage picks the manager on the host, which spares the round trip for facts.
func runPackage(ctx context.Context, t *sdk.Task, args sdk.Values) (sdk.Result, error) {
	manager, _ := args.Get("use").(string)
	if manager == "" || manager == "auto" {
		manager = facts.PackageManager()
	}
	args = slices.DeleteFunc(slices.Clone(args), func(arg spec.Pair) bool { return arg.Key == "use" })
	switch strings.TrimPrefix(strings.TrimPrefix(manager, "ansible.builtin."), "ansible.legacy.") {
	case "apt":
		return runAs(ctx, t, "apt", args, debian.Apt)
	case "dnf", "dnf4", "yum":
		return runAs(ctx, t, "dnf", args, redhat.Dnf)
	case "unknown":
		return sdk.Result{}, sdk.Fail("Could not detect a package manager; name its module with use")
	}
	return sdk.Result{}, tool.NotNative(manager)
}

func runAs[A any](ctx context.Context, t *sdk.Task, name string, given sdk.Values, run func(context.Context, *sdk.Task, A) (sdk.Result, error)) (sdk.Result, error) {
	var args A
	if err := (&spec.Decoding{Module: name, ExpandPath: t.ExpandPath}).Decode(given, &args); err != nil {
		return sdk.Result{}, err
	}
	return run(ctx, t, args)
}

func planFacts(ctx context.Context, t *sdk.Task, a spec.PackageFacts) (sdk.Plan, error) {
	managers, err := managersToAsk(a.Manager)
	if err != nil {
		return sdk.Plan{}, err
	}
	packages := map[string][]sdk.Values{}
	for _, manager := range managers {
		list := debian.Installed
		if manager == "rpm" {
			list = redhat.Installed
		}
		installed, err := list(ctx, t)
		if err != nil {
			return sdk.Plan{}, fmt.Errorf("list the packages of %s: %w", manager, err)
		}
		for _, p := range installed {
			name := p.Get("name").(string)
			packages[name] = append(packages[name], p)
		}
		if len(packages) > 0 && a.Strategy == "first" {
			break
		}
	}
	if len(packages) > 0 {
		return sdk.Plan{Values: sdk.NewValues("ansible_facts", sdk.NewValues("packages", packages))}, nil
	}
	if own := facts.PackageManager(); slices.Contains(otherManagers(), own) && slices.Contains(a.Manager, "auto") {
		return sdk.Plan{}, tool.NotNative(own)
	}
	return sdk.Plan{}, sdk.Fail("Could not detect a supported package manager from the following list: " + strings.Join(managers, ", "))
}

func otherManagers() []string {
	return []string{"apk", "openbsd_pkg", "pacman", "pkg", "pkg5", "pkg_info", "pkgng", "portage"}
}

func managersToAsk(given []string) (managers []string, _ error) {
	for _, name := range tool.Names(given) {
		var meant []string
		switch name = strings.ToLower(name); {
		case name == "auto" && facts.PackageManager() == "apt":
			meant = []string{"apt", "rpm"}
		case name == "auto":
			meant = []string{"rpm", "apt"}
		case name == "apt":
			meant = []string{"apt"}
		case slices.Contains([]string{"rpm", "dnf", "dnf5", "yum", "zypper"}, name):
			meant = []string{"rpm"}
		case slices.Contains(otherManagers(), name):
			return nil, tool.NotNative(name)
		default:
			return nil, sdk.Fail("Unsupported package managers requested: " + name)
		}
		for _, manager := range meant {
			if !slices.Contains(managers, manager) {
				managers = append(managers, manager)
			}
		}
	}
	return managers, nil
}
