package debian

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// Modules lists the package's modules.
func Modules() []sdk.Module {
	return []sdk.Module{
		sdk.DefineChecked("apt", Apt),
		sdk.Define("apt_repository", planRepository),
		sdk.Define("deb822_repository", planDeb822),
		sdk.Define("apt_key", planKey),
		sdk.Define("debconf", planDebconf),
		sdk.Define("dpkg_selections", planSelection),
	}
}

// apt is one run of the module.
type apt struct {
	spec.Apt
	task   *sdk.Task
	db     *database
	result sdk.Result
}

// Apt is the apt module.
func Apt(ctx context.Context, t *sdk.Task, args spec.Apt) (sdk.Result, error) {
	a := &apt{Apt: args, task: t}
	err := a.run(ctx)
	return a.result, err
}

func (a *apt) run(ctx context.Context) (err error) {
	if a.Name = tool.Names(a.Name); a.State == "latest" && slices.Contains(a.Name, "*") {
		if len(a.Name) > 1 {
			return errors.New("unable to install additional packages when upgrading all installed packages")
		}
		a.Name, a.Upgrade = nil, "yes"
	}
	if a.Deb != "" && a.State != "present" {
		return errors.New("deb only supports state=present")
	}
	hasWork := len(a.Name) > 0 || a.Upgrade != "no" || a.Deb != ""
	if a.Clean {
		if err := a.aptGet(ctx, "clean"); err != nil {
			return err
		}
		if !hasWork {
			a.result.Changed = true
			a.passOver("clean", map[string]bool{"update_cache": a.wantsRefresh(), "autoclean": a.Autoclean, "autoremove": a.Autoremove})
			return nil
		}
	}
	refreshed, err := a.refresh(ctx)
	if err != nil {
		return err
	}
	cache := sdk.NewValues("cache_updated", refreshed, "cache_update_time", listsTime().Unix())
	if !hasWork && a.wantsRefresh() {
		a.result.Changed = refreshed
		a.result.Values = cache
		a.passOver("update_cache", map[string]bool{"autoclean": a.Autoclean, "autoremove": a.Autoremove, "state: fixed": a.State == "fixed"})
		return nil
	}
	if a.db, err = readDatabase(); err != nil {
		return err
	}
	switch {
	case a.Upgrade != "no":
		return a.upgrade(ctx)
	case a.Deb != "":
		if err := a.task.BeginChange(); err != nil {
			return err
		}
		return a.installFiles(ctx)
	case !hasWork && a.Autoclean:
		a.passOver("autoclean", map[string]bool{"autoremove": a.Autoremove})
		return a.aptGet(ctx, "autoclean")
	case !hasWork && a.Autoremove:
		return a.aptGet(ctx, "autoremove")
	}
	a.passOver("name", map[string]bool{"autoclean": a.Autoclean})
	if a.State == "absent" {
		return a.remove(ctx)
	}
	a.result.Values = cache
	return a.install(ctx)
}

// passOver warns of the parameters that were given, and that Ansible does not act on beside another.
func (a *apt) passOver(beside string, given map[string]bool) {
	for _, name := range tool.Flags(given) {
		a.task.Warn("%s has no effect beside %s, as under Ansible; give it a task of its own", name, beside)
	}
}

func (a *apt) upgrade(ctx context.Context) error {
	a.passOver("upgrade", map[string]bool{"purge": a.Purge, "autoclean": a.Autoclean})
	options := append(a.sourceOptions(), tool.Flags(map[string]bool{"--auto-remove": a.Autoremove})...)
	if a.Upgrade == "dist" || a.Upgrade == "full" {
		return a.aptGet(ctx, "dist-upgrade", options...)
	}
	return a.aptGet(ctx, "upgrade", append(options, "--with-new-pkgs")...)
}

func (a *apt) wantsRefresh() bool {
	return a.UpdateCache || a.CacheValidTime > 0
}

// refresh reports whether the lists changed.
func (a *apt) refresh(ctx context.Context) (bool, error) {
	before := listsTime()
	if !a.wantsRefresh() || a.CacheValidTime > 0 && time.Since(before).Seconds() <= float64(a.CacheValidTime) {
		return false, nil
	}
	if a.task.CheckMode() {
		return true, nil
	}
	if err := a.task.BeginChange(); err != nil {
		return false, err
	}
	err := refreshLists(ctx, a.task, a.AptRetries, a.LockTimeout)
	return !listsTime().Equal(before), err
}

// sourceOptions are those of everything that installs.
func (a *apt) sourceOptions() []string {
	return tool.Flags(map[string]bool{
		"--no-remove":                          a.FailOnAutoremove,
		"--allow-unauthenticated":              a.AllowUnauthenticated,
		"--allow-downgrades":                   a.AllowDowngrade,
		"--target-release=" + a.DefaultRelease: a.DefaultRelease != "",
	})
}

func (a *apt) installOptions() []string {
	named := a.Deb == "" // Files are installed whatever these say.
	return append(a.sourceOptions(), tool.Flags(map[string]bool{
		"--only-upgrade":          named && a.OnlyUpgrade,
		"--auto-remove":           named && a.Autoremove && a.State != "build-dep",
		"--fix-broken":            a.State == "fixed",
		"--install-recommends":    a.InstallRecommends != nil && *a.InstallRecommends,
		"--no-install-recommends": a.InstallRecommends != nil && !*a.InstallRecommends,
	})...)
}

// aptGet runs one verb, or in check mode simulates it, and adds the outcome to the result.
func (a *apt) aptGet(ctx context.Context, verb string, args ...string) error {
	argv := []string{"apt-get", "-y", "-o", fmt.Sprint("DPkg::Lock::Timeout=", a.LockTimeout)}
	for _, option := range tool.Names(strings.Split(a.DpkgOptions, ",")) {
		if option != "" {
			argv = append(argv, "-o", "Dpkg::Options::=--"+option)
		}
	}
	argv = slices.Concat(argv, tool.Flags(map[string]bool{
		"--simulate":                   a.task.CheckMode(),
		"--force-yes":                  a.Force,
		"--allow-change-held-packages": a.AllowChangeHeld && !strings.HasSuffix(verb, "upgrade"),
		"--purge":                      a.Purge && (verb == "remove" || verb == "autoremove"),
	}), []string{verb}, args)
	exit, err := a.transact(ctx, argv)
	if err != nil {
		return err
	}
	a.result.HasOutput = true
	if exit.Code != 0 {
		return sdk.Fail(fmt.Sprintf("'%s' failed: %s", shlex.Join(append([]string{"apt-get", verb}, args...)), exit.Stderr), "rc", exit.Code)
	}
	account, changed := summarise(string(exit.Stdout))
	if a.result.Changed = a.result.Changed || changed; changed && a.task.DiffMode() {
		a.result.Diffs = append(a.result.Diffs, sdk.Diff{Prepared: account})
	}
	if strings.HasSuffix(verb, "upgrade") || verb == "clean" && len(a.Name) == 0 {
		a.result.Values.Set("msg", exit.Stdout)
	}
	return nil
}

func (a *apt) transact(ctx context.Context, argv []string) (exit sdk.Exit, err error) {
	if err := a.task.BeginChange(); err != nil {
		return exit, err
	}
	run := func() (err error) {
		exit, err = tool.Transact(ctx, a.task, sdk.Command{Argv: argv, Env: aptEnv()})
		return err
	}
	if !a.task.CheckMode() {
		if err := awaitLocks(ctx, a.task, a.LockTimeout, dpkgLocks()...); err != nil {
			return exit, err
		}
	}
	if a.PolicyRcD == nil || a.task.CheckMode() {
		err = run()
	} else {
		err = withPolicy(*a.PolicyRcD, run)
	}
	return exit, err
}
