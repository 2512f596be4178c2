package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
)

// invocation is one `drover play` or `drover run`, as it was typed.
type invocation struct {
	spec    run.Spec
	project projectFlags
	display displayFlags
	submit  submitFlags
	list    listFlags
	flags   *pflag.FlagSet
	resumed *journal.File // Set for `drover resume` of a local run.

	// These flags reach the spec through completeSpec.
	tags, skipTags, modulePath []string
	poll                       uint32
	stream                     bool

	syntaxCheck, askBecomePass, noJournal bool
	becomePassword                        string
}

type listFlags struct{ hosts, tasks, tags bool }

// addFlags adds the flags that play and run share.
func (in *invocation) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	in.flags, flags.SortFlags = flags, false
	in.project.add(flags)
	flags.StringArrayVarP(&in.spec.ExtraVars, "extra-vars", "e", nil, "set `VARIABLES`: KEY=VALUE, YAML, JSON or @FILE")
	flags.BoolVarP(&in.spec.Check, "check", "C", false, "change nothing, and say what would change")
	flags.BoolVar(&in.display.exitCode, "exit-code", false, "with --check: exit with 10 if anything would change")
	flags.BoolVarP(&in.spec.Diff, "diff", "D", false, "show how files change")
	flags.BoolVar(&in.list.hosts, "list-hosts", false, "only list the hosts that match")
	flags.StringVarP(&in.spec.User, "user", "u", "", "run tasks as this `USER` (default: the agent's default user)")
	flags.BoolVarP(&in.spec.Become, "become", "b", false, "run tasks as the become user; an agent needs no sudo or password")
	flags.BoolVarP(&in.askBecomePass, "ask-become-pass", "K", false, "ask for the sudo password of this machine, if a task on it needs one")
	flags.StringVar(&in.spec.BecomeUser, "become-user", "", "the `USER` to become (default root)")
	flags.StringVar(&in.spec.BecomeMethod, "become-method", "", "")
	flags.Lookup("become-method").Hidden = true
	flags.StringVarP(&in.spec.Connection, "connection", "c", "", "the `TYPE` of connection: local for this machine, or docker, podman, buildah or chroot")
	flags.StringVar(&in.spec.SshCommonArgs, "ssh-common-args", "", "ssh's `OPTIONS`, of which ForwardAgent and a proxy count")
	flags.StringVar(&in.spec.SshExtraArgs, "ssh-extra-args", "", "more such `OPTIONS`")
	flags.Uint32VarP(&in.spec.Forks, "forks", "f", 0, "work on at most this `NUMBER` of hosts at once (default: all)")
	flags.Uint32VarP(&in.spec.ConnectTimeoutSeconds, "timeout", "T", 0, "give each attempt to connect this many `SECONDS` (default 10)")
	flags.StringArrayVarP(&in.modulePath, "module-path", "M", nil, "look for modules in these `FOLDERS` first")
	flags.BoolVar(&in.spec.FlushCache, "flush-cache", false, "clear the fact cache first")
	in.display.add(flags)
	in.submit.add(flags)
	addUnusedFlags(flags)
	allowAbbreviations(flags)
}

// addUnusedFlags accepts what concerns only SSH and sudo, so that existing scripts work.
func addUnusedFlags(flags *pflag.FlagSet) {
	for _, name := range append(secretFileFlags(), "scp-extra-args", "sftp-extra-args") {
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
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Name != "enrolled" { // No slip may widen a run, and --e stays --extra-vars.
			known = append(known, f)
		}
	})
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

// completeSpec adds the flags that are not read straight into the spec.
func (in *invocation) completeSpec() error {
	if in.flags.Changed("forks") && in.spec.GetForks() == 0 {
		return exitWith(exitUsage, errors.New("--forks can't be 0; give a number above 0"))
	}
	if err := in.display.check(); err != nil {
		return err
	}
	if in.display.exitCode && (!in.spec.GetCheck() || in.submit.detach) {
		return exitWith(exitUsage, errors.New("--exit-code needs --check, and can't go with --detach, which waits for no results"))
	}
	spec := &in.spec
	spec.Inventory = in.project.sources
	spec.Enrolled = in.project.enrolled
	spec.Limit = in.project.givenLimit()
	spec.Tags = splitTags(in.tags)
	spec.SkipTags = splitTags(in.skipTags)
	for _, folders := range in.modulePath {
		spec.ModulePaths = append(filepath.SplitList(folders), spec.ModulePaths...)
	}
	if in.flags.Changed("poll") {
		spec.Task.PollSeconds = &in.poll
	}
	spec.Verbosity = uint32(in.display.verbosity)
	spec.AllValues = in.display.output == "json"
	if in.flags.Changed("stream") {
		spec.Stream = &in.stream
	} else if in.display.oneLine || in.display.group {
		spec.Stream = new(false)
	}
	return nil
}

// configureSudo sets what only tasks on this machine need, and so is no part of the spec.
func (in *invocation) configureSudo(ctx context.Context, cfg *config.Config) error {
	cfg.BecomeAskPass = cfg.BecomeAskPass || in.askBecomePass
	cfg.BecomePassword = in.becomePassword
	for _, name := range []string{"become-password-file", "become-pass-file"} {
		cfg.BecomePasswordFile = cmp.Or(in.flags.Lookup(name).Value.String(), cfg.BecomePasswordFile)
	}
	if cfg.BecomePasswordFile != "-" || cfg.BecomePassword != "" {
		return nil
	}
	line, err := pipedLine(ctx)
	cfg.BecomePassword = strings.TrimSpace(line)
	cfg.BecomePasswordFile = ""
	if errors.Is(err, terminal.ErrNoTerminal) {
		return nil // Only sudo on this machine needs one.
	}
	return err
}

// checkTask refuses a task that lacks its command.
func (in *invocation) checkTask(cfg *config.Config) error {
	task := run.AdHoc(&in.spec, cfg)
	if task == nil || task.Args != "" || !slices.Contains([]string{"command", "shell", "raw", "script"}, config.ShortName(task.Module)) {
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
