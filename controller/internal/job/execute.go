package job

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/plan"
	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/internal/diag"
)

// Connect gives the way to hosts: agents reaches the enrolled ones. Tasks on this machine start in dir.
type Connect func(agents dial.Transport, dir string, warn func(error)) (hosts remote.Fleet, disconnect func())

// execute runs the job's spec, with the server in place of a terminal.
func (j *Job) execute(ctx context.Context, connect Connect) {
	early := emit.New(j.Emit, nil)
	warn := func(err error) { early.Warn(diag.Pos{}, err.Error()) }
	spec := j.GetSpec()
	run.MapPaths(spec, j.Path)
	cfg, err := j.loadConfig()
	if err != nil {
		run.Refuse(ctx, j.Emit, err)
		return
	}
	known := j.home()
	agents := dial.NewNetwork(known)
	agents.OwnServer = j.tunnel
	hosts := &jobFleet{job: j, known: known, lock: spec.GetTask() == nil && !spec.GetCheck() && spec.GetPlanning() == nil}
	j.run(ctx, run.Runtime{
		Config: cfg,
		Known:  KnownHosts(j.GetHosts(), j.GetLab()),
		Connect: func(dir string) (_ remote.Fleet, disconnect func()) {
			hosts.dir = dir
			hosts.Fleet, disconnect = connect(agents, dir, warn)
			return hosts, disconnect
		},
		Warn: warn,
		Deps: engine.Deps{
			Prompter: j, Reserve: hosts.reserve, Tails: &j.tails, Journal: j.journal,
		},
	})
}

// run runs the spec in the job's copy, and keeps its plan if it makes one.
func (j *Job) run(ctx context.Context, rt run.Runtime) {
	if rt.Config.FactCaching == "jsonfile" {
		j.Collect(rt.Config.FactCachingConnection)
	}
	rt.Deps.Events = j.Emit
	rt.Deps.Collect = j.Collect
	rt.Deps.Keep = j.Keep
	_, j.planned = plan.Execute(ctx, j.GetSpec(), rt, j.Dir)
	for _, t := range j.planned.GetReview().GetTasks() {
		if at := t.GetPosition(); at != nil {
			at.File = strings.TrimPrefix(strings.TrimPrefix(at.GetFile(), j.root), string(j.GetSpec().GetDir())+"/")
		}
		for _, text := range []*string{&t.Diff, &t.Args, &t.Unpredicted, t.Item} {
			if text != nil {
				j.asOnClient(text)
			}
		}
	}
}

// loadConfig reads the client's settings, and points their paths at the job's copies.
func (j *Job) loadConfig() (*config.Config, error) {
	if file := os.Getenv("ANSIBLE_CONFIG"); file != "" {
		if err := os.Setenv("ANSIBLE_CONFIG", j.Path(file)); err != nil {
			return nil, err
		}
	}
	cfg, err := project.LoadConfig(func(error) {}) // The client has shown these warnings.
	if err != nil {
		return nil, err
	}
	paths, _ := cfg.Paths()
	for _, path := range paths {
		if bundle.Installed(*path) {
			j.guard.installed = append(j.guard.installed, filepath.Clean(*path))
		} else {
			*path = j.Path(*path)
		}
	}
	return cfg, nil
}
