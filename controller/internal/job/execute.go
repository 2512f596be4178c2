package job

import (
	"context"
	"os"
	"path/filepath"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/job/bundle"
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
	if cfg.FactCaching == "jsonfile" {
		j.Collect(cfg.FactCachingConnection)
	}
	known := j.home()
	agents := dial.NewNetwork(known)
	agents.OwnServer = j.tunnel
	hosts := &jobFleet{job: j, known: known, lock: spec.GetTask() == nil && !spec.GetCheck()}
	run.Execute(ctx, spec, run.Runtime{
		Config: cfg,
		Known:  KnownHosts(j.GetHosts(), j.GetLab()),
		Connect: func(dir string) (_ remote.Fleet, disconnect func()) {
			hosts.dir = dir
			hosts.Fleet, disconnect = connect(agents, dir, warn)
			return hosts, disconnect
		},
		Warn: warn,
		Deps: engine.Deps{
			Events: j.Emit, Prompter: j, Reserve: hosts.reserve, Collect: j.Collect, Keep: j.Keep, Tails: &j.tails,
		},
	})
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
