package bridge

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/plugins/spec"
)

// Run is the actions.Func of every bridged action. Given a native module's task, it runs Ansible's own module.
func (b *Bridge) Run(ctx context.Context, t *actions.Task) (actions.Result, error) {
	if t.Action.Kind != playbook.Bridged {
		original, err := playbook.Original(b.Content, t.Action)
		if err != nil {
			return actions.Result{}, err
		}
		bridged := *t
		bridged.Action = original
		t = &bridged
	}
	k := vars.Keywords{Renderer: t.Vars}
	async := int(k.Seconds(t.Written.Async, 0).Seconds())
	if k.Err != nil {
		return actions.Result{}, k.Err
	}
	t.Host.DoneRendering()
	if t.Action.ActionPlugin != nil {
		return b.runAction(ctx, t, async)
	}
	values, err := b.runModule(ctx, t, moduleRun{
		name: t.Action.Written, module: t.Action.Module, args: t.Args, check: t.Check, diff: t.Diff, background: async > 0,
	})
	return actions.Result{Values: values}, err
}

// moduleRun is one use of a module, by a task or by its action plugin.
type moduleRun struct {
	name                    string
	module                  *content.Plugin
	args                    *value.Dict
	env                     []string
	check, diff, background bool
}

type payloadKey struct {
	path  string
	utils int
}

func (b *Bridge) runModule(ctx context.Context, t *actions.Task, m moduleRun) (*value.Dict, error) {
	p, err := actions.Once(t.Shared, payloadKey{m.module.Path, len(b.Content.Dirs(content.ModuleUtils))}, func() (*payload, error) {
		return b.pack(context.WithoutCancel(ctx), m.module) // One host's timeout must not fail it for all.
	})
	if err != nil {
		return nil, fmt.Errorf("the module %s can't be used: %w", m.name, err)
	}
	origins := value.NewDict(len(p.Origins))
	for file, origin := range p.Origins {
		origins.Set(file, origin)
	}
	request := value.DictOf("name", m.name,
		"payload", value.DictOf("hash", p.Hash, "style", p.Style, "main", p.Main, "profile", p.Profile, "origins", origins))
	call := remote.Call{Module: spec.BridgedModule, Env: m.env, Sources: []remote.Source{p.source()}}
	if withheld.InJob() && t.Host.Local() {
		call.Env = append(slices.Clip(call.Env), withheld.ForPython())
	}
	run := t.Host.Step
	if m.background {
		storing := request.Clone()
		storing.Set("store_only", true)
		if stored, err := run(ctx, call, storing); err != nil || value.Truth(stored.Value("failed")) {
			return stored, err
		}
		run, call.Sources = t.Host.Run, nil
		call.Env = append(slices.Clip(call.Env), spec.BackgroundVariable+"=1")
	}
	if err := b.chooseInterpreter(t, p, request); err != nil {
		return nil, err
	}
	args, err := b.moduleArgs(t, m, p.Style)
	if err != nil {
		return nil, err
	}
	request.Set("args", args)
	result, err := run(ctx, call, request)
	if err != nil {
		return nil, err
	}
	if err := withheld.Variable(value.Str(result.Value("_drover_withheld"))); err != nil {
		return nil, err
	}
	b.Files.Secrets().AddValue(result.Value("_drover_secrets"))
	result.Delete("_drover_secrets")
	b.annotate(t, m.module, result)
	return result, nil
}

// annotate passes on deprecations, and tells of a crashed module which files it shadows.
func (b *Bridge) annotate(t *actions.Task, module *content.Plugin, result *value.Dict) {
	deprecations, _ := value.Sequence(result.Value("deprecations"))
	for _, each := range deprecations {
		if d, ok := each.(*value.Dict); ok && b.Config.DeprecationWarnings {
			t.Host.Warn("deprecated: " + value.Str(d.Value("msg")))
		}
	}
	if msg, ok := result.Value("msg").(string); ok && result.Has("exception") && value.Truth(result.Value("failed")) &&
		len(module.Shadowed) > 0 && strings.HasPrefix(msg, "the module ") {
		result.Set("msg", (&Error{message: msg, plugin: module.Path, shadowed: module.Shadowed}).Error())
	}
}

// chooseInterpreter follows the #! line, unless ansible_NAME_interpreter replaces it. A plain "python" is discovered.
func (b *Bridge) chooseInterpreter(t *actions.Task, p *payload, request *value.Dict) error {
	if p.binary {
		return nil
	}
	language := filepath.Base(p.shebang[0])
	chosen, err := t.Host.Setting("ansible_"+language+"_interpreter", "")
	if err != nil {
		return err
	}
	if chosen == "" && language == "python" {
		chosen = b.Config.InterpreterPython
	}
	if language == "python" && actions.Discovers(chosen) {
		known, _ := t.Host.Setting(actions.DiscoveredPython, "") // It only saves saying it again.
		request.Update(value.DictOf("discover", true, "report", known == "" && t.Delegate == ""))
		if candidates := t.PythonCandidates(); candidates != nil {
			request.Set("candidates", candidates)
		}
		return nil
	}
	words := p.shebang
	if chosen != "" {
		if words, err = shlex.Split(chosen); err != nil {
			return fmt.Errorf("ansible_%s_interpreter can't be split into words: %w", language, err)
		}
		words = append(words, p.shebang[1:]...)
	}
	request.Set("interpreter", value.ListOf(words))
	return nil
}

// remoteTmp is where modules and action plugins make their temporary folders.
func (b *Bridge) remoteTmp(t *actions.Task) (string, error) {
	return t.Host.Setting("ansible_remote_tmp", b.Config.RemoteTmp)
}

// moduleArgs adds the settings that every module gets.
func (b *Bridge) moduleArgs(t *actions.Task, m moduleRun, style string) (*value.Dict, error) {
	tmp, err := b.remoteTmp(t)
	if err != nil {
		return nil, err
	}
	facility, err := t.Host.Setting("ansible_syslog_facility", b.Config.SyslogFacility)
	if err != nil {
		return nil, err
	}
	args := value.DictOf(
		"_ansible_check_mode", m.check, "_ansible_diff", m.diff, "_ansible_no_log", t.NoLog || b.Config.NoTargetSyslog,
		"_ansible_debug", b.Config.Debug, "_ansible_verbosity", b.Config.Verbosity, "_ansible_module_name", m.name,
		"_ansible_syslog_facility", facility, "_ansible_selinux_special_fs", value.ListOf(b.Config.SELinuxSpecialFS),
		"_ansible_shell_executable", b.Config.Executable, "_ansible_keep_remote_files", false, "_ansible_remote_tmp", tmp,
	)
	if core, err := b.Content.Core(); err == nil {
		args.Set("_ansible_version", core.Version)
	}
	if b.Config.Verbosity >= 3 {
		args.Set("_ansible_tracebacks_for", value.NewList("error"))
	}
	all := m.args.Clone()
	all.Update(args)
	if style == spec.StyleKeyValue {
		return all.Mapped(func(v value.Value) (value.Value, error) { return value.Str(v), nil })
	}
	return all, nil
}
