// Package projects follows the git repositories that server.yml names. What it has fetched
// is in the store, so that every replica launches a saved job at the same commit.
package projects

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/server/runner"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Projects is safe for concurrent use.
type Projects struct {
	Store *store.Store
	Log   *zap.Logger
	// Fetch is the runner's.
	Fetch func(context.Context, runner.Fetching) (*controllerv1.Synced, error)
	// Lease is how long a sync stays this server's without a word from it.
	Lease time.Duration

	configs atomic.Pointer[[]Config]
	read    sync.Map // The *revision that was last read, by project.
}

// Project is a project as it is now. Nothing in it may be changed.
type Project struct {
	Config
	State store.Project
	// Revision is the last good one, and File its drover.yml. Without one, Revision is nil and File has no jobs.
	Revision *controllerv1.Revision
	File     *saved.File
}

// revision is a stored one, decoded.
type revision struct {
	id     string
	stored *controllerv1.Revision
	file   *saved.File
}

// Configure replaces the projects, which must have been validated.
func (p *Projects) Configure(configs []Config) { p.configs.Store(&configs) }

// Configs are in the order of server.yml.
func (p *Projects) Configs() []Config {
	if configs := p.configs.Load(); configs != nil {
		return *configs
	}
	return nil
}

// Config finds a project's settings.
func (p *Projects) Config(name string) (Config, bool) {
	configs := p.Configs()
	if i := slices.IndexFunc(configs, func(c Config) bool { return c.Name == name }); i >= 0 {
		return configs[i], true
	}
	return Config{}, false
}

// All gives every project of server.yml.
func (p *Projects) All(ctx context.Context) (all []*Project, err error) {
	for _, config := range p.Configs() {
		project, err := p.load(ctx, config)
		if err != nil {
			return nil, err
		}
		all = append(all, project)
	}
	return all, nil
}

// Get returns store.ErrNotFound if server.yml has no such project.
func (p *Projects) Get(ctx context.Context, name string) (*Project, error) {
	config, ok := p.Config(name)
	if !ok {
		return nil, store.ErrNotFound
	}
	return p.load(ctx, config)
}

func (p *Projects) load(ctx context.Context, config Config) (*Project, error) {
	state, err := p.Store.Project(ctx, config.Name)
	project := &Project{Config: config, File: &saved.File{}}
	if err != nil || state.Source != config.source() {
		return project, err
	}
	project.State = state
	if state.RevisionID == "" {
		return project, nil
	}
	found, err := p.revision(ctx, config.Name, state.RevisionID)
	if errors.Is(err, errUnreadable) {
		project.State.Problem = err.Error()
		return project, nil
	} else if err != nil {
		return nil, err
	}
	project.Revision = found.stored
	project.File = found.file
	return project, nil
}

var errUnreadable = errors.New("this server can't read the stored drover.yml, which another release accepted; sync the project to see why")

func (p *Projects) revision(ctx context.Context, name, id string) (*revision, error) {
	if last, ok := p.read.Load(name); ok && last.(*revision).id == id {
		return last.(*revision), nil
	}
	id, stored, err := p.Store.Revision(ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := saved.Parse(stored.GetDeclarations(), saved.FileName)
	if err != nil {
		return nil, errUnreadable
	}
	found := &revision{id: id, stored: stored, file: file}
	p.read.Store(name, found)
	return found, nil
}

// Sync has some replica fetch the project, and gives it as it is then. With afresh, it fetches even the commit that it has.
func (p *Projects) Sync(ctx context.Context, name string, afresh bool) (*Project, error) {
	asked, err := p.Store.AskSync(ctx, name, afresh)
	if err != nil {
		return nil, err
	}
	return p.await(ctx, name, asked)
}

// AwaitFirst returns once the project has been tried at all, or when ctx ends.
func (p *Projects) AwaitFirst(ctx context.Context, name string) { _, _ = p.await(ctx, name, 1) }

func (p *Projects) await(ctx context.Context, name string, asked int64) (*Project, error) {
	changes := p.Store.Changes.Subscribe(store.ProjectsTopic)
	defer changes.Close()
	for {
		project, err := p.Get(ctx, name)
		if err != nil || project.State.Answered >= asked {
			return project, err
		}
		if err := changes.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// HostChoices gives the hosts that an input can take, unless only a run can know them.
func (p *Project) HostChoices(job, input string) (hosts []string, known bool) {
	for _, choices := range p.Revision.GetHostChoices() {
		if choices.GetJob() == job && choices.GetInput() == input {
			return choices.GetHosts(), true
		}
	}
	return nil, false
}
