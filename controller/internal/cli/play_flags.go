package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run/engine"
)

// invocation is one `drover play` or `drover run`, as it was typed.
type invocation struct {
	options engine.Options
	project projectFlags
	display displayFlags
	submit  submitFlags
	list    listFlags
	flags   *pflag.FlagSet

	tags, skipTags, modulePath                 []string
	user, connection, becomeUser, becomeMethod string
	forks, timeout, taskTimeout                int
	diff, become, forceHandlers, syntaxCheck   bool
	becomePassword                             string
	askBecomePass                              bool
}

type listFlags struct{ hosts, tasks, tags bool }

// addFlags adds the flags that play and run share.
func (in *invocation) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	in.flags, flags.SortFlags = flags, false
	in.project.add(flags)
	flags.StringArrayVarP(&in.options.ExtraVars, "extra-vars", "e", nil, "set `VARIABLES`: KEY=VALUE, YAML, JSON or @FILE")
	flags.BoolVarP(&in.options.Check, "check", "C", false, "change nothing, and say what would change")
	flags.BoolVarP(&in.diff, "diff", "D", false, "show how files change")
	flags.BoolVar(&in.list.hosts, "list-hosts", false, "only list the hosts that match")
	flags.StringVarP(&in.user, "user", "u", "", "run tasks as this `USER` (default: the agent's default user)")
	flags.BoolVarP(&in.become, "become", "b", false, "run tasks as the become user; an agent needs no sudo or password")
	flags.BoolVarP(&in.askBecomePass, "ask-become-pass", "K", false, "ask for the sudo password of this machine, if a task on it needs one")
	flags.StringVar(&in.becomeUser, "become-user", "", "the `USER` to become (default root)")
	flags.StringVar(&in.becomeMethod, "become-method", "", "")
	flags.StringVarP(&in.connection, "connection", "c", "", "with the `TYPE` local, run every task on this machine")
	flags.IntVarP(&in.forks, "forks", "f", 0, "work on at most this `NUMBER` of hosts at once (default: all)")
	flags.IntVarP(&in.timeout, "timeout", "T", 0, "give each attempt to connect this many `SECONDS` (default 10)")
	flags.StringArrayVarP(&in.modulePath, "module-path", "M", nil, "look for modules in these `FOLDERS` first")
	flags.BoolVar(&in.options.FlushCache, "flush-cache", false, "clear the fact cache first")
	in.display.add(flags)
	in.submit.add(flags)
	addUnusedFlags(flags)
	allowAbbreviations(flags)
}

// addUnusedFlags accepts what concerns only SSH and sudo, so that existing scripts work.
func addUnusedFlags(flags *pflag.FlagSet) {
	flags.Lookup("become-method").Hidden = true
	for _, name := range append(secretFileFlags(), "ssh-common-args", "ssh-extra-args", "scp-extra-args", "sftp-extra-args") {
		flags.String(name, "", "")
		flags.Lookup(name).Hidden = true
	}
	flags.BoolP("ask-pass", "k", false, "")
	flags.Lookup("ask-pass").Hidden = true
}

func secretFileFlags() []string {
	return []string{"private-key", "key-file", "become-password-file", "become-pass-file", "connection-password-file", "conn-pass-file"}
}

// allowAbbreviations takes any start of a flag's name that fits one flag, as Ansible does: --tag, --extra-var.
func allowAbbreviations(flags *pflag.FlagSet) {
	var known []*pflag.Flag
	flags.VisitAll(func(f *pflag.Flag) { known = append(known, f) })
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		var fit *pflag.Flag
		for _, f := range known {
			switch {
			case !strings.HasPrefix(f.Name, name):
			case f.Name == name || fit != nil && fit.Value != f.Value:
				return pflag.NormalizedName(name)
			case fit == nil:
				fit = f
			}
		}
		if fit == nil {
			return pflag.NormalizedName(name)
		}
		return pflag.NormalizedName(fit.Name)
	})
}

// configure lays the flags over the settings, and completes the options from both.
func (in *invocation) configure(cfg *config.Config) error {
	for name, n := range map[string]int{"forks": in.forks, "timeout": in.timeout, "task-timeout": in.taskTimeout} {
		if in.flags.Changed(name) && (n < 0 || n == 0 && name == "forks") {
			return exitWith(exitUsage, fmt.Errorf("--%s can't be %d; give a number above 0", name, n))
		}
	}
	if err := in.display.configure(cfg); err != nil {
		return err
	}
	cfg.Tags, cfg.SkipTags = append(cfg.Tags, splitTags(in.tags)...), append(cfg.SkipTags, splitTags(in.skipTags)...)
	for _, folders := range in.modulePath {
		for _, folder := range slices.Backward(filepath.SplitList(folders)) {
			abs, err := filepath.Abs(source.ExpandUser(folder))
			if err != nil {
				return err
			}
			cfg.ModulePath = slices.Insert(cfg.ModulePath, 0, abs)
		}
	}
	cfg.RemoteUser, cfg.Transport = cmp.Or(in.user, cfg.RemoteUser), cmp.Or(config.ShortName(in.connection), cfg.Transport)
	cfg.BecomeUser, cfg.BecomeMethod = cmp.Or(in.becomeUser, cfg.BecomeUser), cmp.Or(config.ShortName(in.becomeMethod), cfg.BecomeMethod)
	cfg.BecomeAskPass, cfg.BecomePassword = cfg.BecomeAskPass || in.askBecomePass, in.becomePassword
	for _, name := range []string{"become-password-file", "become-pass-file"} {
		cfg.BecomePasswordFile = cmp.Or(in.flags.Lookup(name).Value.String(), cfg.BecomePasswordFile)
	}
	cfg.Forks = cmp.Or(in.forks, cfg.Forks)
	cfg.Timeout = cmp.Or(time.Duration(in.timeout)*time.Second, cfg.Timeout)
	cfg.TaskTimeout = cmp.Or(time.Duration(in.taskTimeout)*time.Second, cfg.TaskTimeout)
	cfg.Diff, cfg.Become, cfg.ForceHandlers = cfg.Diff || in.diff, cfg.Become || in.become, cfg.ForceHandlers || in.forceHandlers

	in.options.Limit = in.project.limit
	in.options.AllValues = in.display.adHoc || in.display.output == "json"
	in.options.AllArgs = in.display.output == "json"
	if !in.flags.Changed("stream") {
		in.options.Stream = (in.display.adHoc || cfg.Verbosity > 0) && !in.display.oneLine
	}
	return in.configureTask(cfg)
}

func (in *invocation) configureTask(cfg *config.Config) error {
	task := in.options.AdHoc
	if task == nil {
		return nil
	}
	task.Module, task.Args = cmp.Or(task.Module, cfg.ModuleName), cmp.Or(task.Args, cfg.ModuleArgs)
	task.Dir = cmp.Or(task.Dir, cfg.PlaybookDir)
	if !in.flags.Changed("poll") {
		task.Poll = int(cfg.PollInterval.Seconds())
	}
	if in.list.hosts {
		task.Module, task.Args = "ping", "" // It is loaded, and never run.
	}
	if task.Args != "" || !slices.Contains([]string{"command", "shell", "raw", "script"}, config.ShortName(task.Module)) {
		return nil
	}
	if ext := filepath.Ext(task.Pattern); ext == ".yml" || ext == ".yaml" {
		return exitWith(exitUsage, errors.New("run takes a host pattern; for a playbook, use: drover play "+task.Pattern))
	}
	return exitWith(exitUsage, errors.New("say what to run, as in -a uptime, or name a module with -m"))
}

func splitTags(lists []string) (tags []string) {
	for tag := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}
