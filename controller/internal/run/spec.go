package run

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/controller/internal/run/engine"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Spec is all that a user asks of one run.
type Spec = controllerv1.RunSpec

// Check refuses a spec that does not say what to run.
func Check(spec *Spec) error {
	if (spec.GetTask() == nil) == (len(spec.GetPlaybooks()) == 0) {
		return errors.New("a spec must have either playbooks or a task")
	}
	if spec.GetOrigin() != nil && (spec.GetTask() != nil || spec.GetCheck() || spec.GetPlanning() != nil) {
		return errors.New("only a run of playbooks that is no check and no plan can have an origin, and so be resumed")
	}
	if spec.GetResume() != nil && spec.GetOrigin() == nil {
		return errors.New("a spec that resumes a run must have its origin")
	}
	return nil
}

// Kind names the command that a spec stands for: "play", "run", "plan" or "apply".
func Kind(spec *Spec) string {
	switch {
	case spec.GetTask() != nil:
		return "run"
	case spec.GetPlanning() != nil:
		return "plan"
	case spec.GetPredictions() != nil:
		return "apply"
	}
	return "play"
}

// Settings lays a spec over a copy of the settings.
func Settings(spec *Spec, base *config.Config) (*config.Config, error) {
	cfg := *base
	var modulePaths []string
	for _, folder := range spec.GetModulePaths() {
		abs, err := filepath.Abs(source.ExpandUser(folder))
		if err != nil {
			return nil, err
		}
		modulePaths = append(modulePaths, abs)
	}
	cfg.ModulePath = slices.Concat(modulePaths, cfg.ModulePath)
	cfg.Tags = slices.Concat(cfg.Tags, spec.GetTags())
	cfg.SkipTags = slices.Concat(cfg.SkipTags, spec.GetSkipTags())
	cfg.ForceHandlers = cfg.ForceHandlers || spec.GetForceHandlers()

	cfg.RemoteUser = cmp.Or(spec.GetUser(), cfg.RemoteUser)
	cfg.Become = cfg.Become || spec.GetBecome()
	cfg.BecomeUser = cmp.Or(spec.GetBecomeUser(), cfg.BecomeUser)
	cfg.BecomeUserFlag = spec.GetBecomeUser()
	cfg.BecomeMethod = cmp.Or(config.ShortName(spec.GetBecomeMethod()), cfg.BecomeMethod)
	cfg.Transport = cmp.Or(config.ShortName(spec.GetConnection()), cfg.Transport)
	cfg.SSHCommonArgs = cmp.Or(spec.GetSshCommonArgs(), cfg.SSHCommonArgs)
	cfg.SSHExtraArgs = cmp.Or(spec.GetSshExtraArgs(), cfg.SSHExtraArgs)
	cfg.Forks = cmp.Or(int(spec.GetForks()), cfg.Forks)
	cfg.Timeout = cmp.Or(time.Duration(spec.GetConnectTimeoutSeconds())*time.Second, cfg.Timeout)
	cfg.TaskTimeout = cmp.Or(time.Duration(spec.GetTaskTimeoutSeconds())*time.Second, cfg.TaskTimeout)

	cfg.Diff = cfg.Diff || spec.GetDiff()
	cfg.Verbosity += int(spec.GetVerbosity())
	return &cfg, nil
}

// AdHoc completes a spec's task from the settings. It is nil for a spec of playbooks.
func AdHoc(spec *Spec, cfg *config.Config) *playbook.AdHoc {
	task := spec.GetTask()
	if task == nil {
		return nil
	}
	poll := int(cfg.PollInterval.Seconds())
	if task.PollSeconds != nil {
		poll = int(task.GetPollSeconds())
	}
	return &playbook.AdHoc{
		Pattern: task.GetPattern(),
		Module:  cmp.Or(task.GetModule(), cfg.ModuleName),
		Args:    cmp.Or(task.GetArgs(), cfg.ModuleArgs),
		Dir:     cmp.Or(task.GetPlaybookDir(), cfg.PlaybookDir),
		Async:   int(task.GetBackgroundSeconds()),
		Poll:    poll,
	}
}

// BaseDir is where tasks on the controller's own machine start.
func BaseDir(spec *Spec, cfg *config.Config) string {
	if task := AdHoc(spec, cfg); task != nil {
		return cmp.Or(task.Dir, ".")
	}
	return filepath.Dir(spec.GetPlaybooks()[0])
}

// Open opens a spec's project, with the spec laid over the settings. It keeps warn.
func Open(ctx context.Context, spec *Spec, base *config.Config, known project.KnownHosts, warn func(error)) (*project.Project, error) {
	cfg, err := Settings(spec, base)
	if err != nil {
		return nil, err
	}
	options := project.Options{
		Config: cfg, Sources: spec.GetInventory(), Enrolled: spec.GetEnrolled(), Limit: spec.Limit, Known: known, Warn: warn,
		Playbooks: spec.GetPlaybooks(), ExtraVars: engine.ExtraVarsReader(spec.GetExtraVars()),
	}
	for _, secret := range spec.GetVaultPasswords() {
		options.VaultSecrets = append(options.VaultSecrets, vault.Secret{ID: secret.GetId(), Password: secret.GetPassword()})
	}
	p, err := project.Open(ctx, options)
	if err != nil {
		return p, err
	}
	return p, takeInputs(spec.GetInputs(), p)
}

// EngineOptions is the part of a spec that has no setting. cfg is that of the opened project.
func EngineOptions(spec *Spec, cfg *config.Config) engine.Options {
	task := AdHoc(spec, cfg)
	stream := task != nil || cfg.Verbosity > 0
	if spec.Stream != nil {
		stream = spec.GetStream()
	}
	return engine.Options{
		Playbooks: spec.GetPlaybooks(), AdHoc: task, ExtraVars: spec.GetExtraVars(), Limit: spec.GetLimit(),
		Check: spec.GetCheck(), FlushCache: spec.GetFlushCache(), Step: spec.GetStep(), StartAtTask: spec.GetStartAtTask(),
		Stream: stream, AllValues: task != nil || spec.GetAllValues(),
		AllArgs:   spec.GetAllValues() || spec.GetPlanning() != nil,
		Callbacks: (task == nil || cfg.AdHocCallbacks) && spec.GetPlanning() == nil,
	}
}

// MapPaths replaces each path that a spec names as an input with what change gives for it.
func MapPaths(spec *Spec, change func(string) string) {
	each := func(items []string, mark string) {
		for i, item := range items {
			if mark != "" {
				item = strings.TrimSpace(item)
			}
			if path, ok := strings.CutPrefix(item, mark); ok {
				items[i] = mark + change(path)
			}
		}
	}
	each(spec.GetPlaybooks(), "")
	each(spec.GetInventory(), "")
	each(spec.GetModulePaths(), "")
	each(spec.GetExtraVars(), "@")
	if spec.Limit != nil {
		terms := strings.Split(spec.GetLimit(), ",")
		each(terms, "@")
		spec.Limit = new(strings.Join(terms, ","))
	}
	if task := spec.GetTask(); task != nil {
		task.PlaybookDir = change(task.GetPlaybookDir())
	}
}
