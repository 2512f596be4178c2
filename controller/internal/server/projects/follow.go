package projects

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/server/runner"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// syncsAtOnce is how many projects one server fetches at a time.
const syncsAtOnce = 8

// Follow syncs each project when it is due or asked for, until ctx ends.
func (p *Projects) Follow(ctx context.Context) {
	changes := p.Store.Changes.Subscribe(store.ProjectsTopic)
	defer changes.Close()
	var syncs sync.WaitGroup
	defer syncs.Wait()
	free := semaphore.NewWeighted(syncsAtOnce)
	greeted := map[string]string{} // The source of each project, as this server last asked for it.
	for ok := true; ok; ok = changes.Wait(ctx) == nil {
		for _, config := range p.Configs() {
			// After an error of the database, which other chores report, the next look is a second away.
			if greeted[config.Name] != config.source() {
				if _, err := p.Store.AskSync(ctx, config.Name, false); err != nil {
					continue
				}
				greeted[config.Name] = config.source()
			}
			seen, err := p.Store.Project(ctx, config.Name)
			if err != nil || !config.isDue(seen) || !free.TryAcquire(1) {
				continue
			}
			claim, err := p.Store.ClaimSync(ctx, config.Name, seen, p.Lease)
			if err != nil {
				free.Release(1)
				continue
			}
			syncs.Go(func() {
				defer free.Release(1)
				p.syncAndLog(ctx, config, claim)
			})
		}
	}
}

func (c Config) isDue(state store.Project) bool {
	interval, _ := c.pollInterval()
	if interval == 0 && (state.Unreachable || state.Tried == "") { // No push may come to have it tried again.
		interval = defaultPoll
	}
	return !state.Syncing && (state.Asked > state.Answered || interval > 0 && state.Age >= interval)
}

func (p *Projects) syncAndLog(server context.Context, config Config, claim store.SyncClaim) {
	ctx, stop := context.WithCancel(server)
	var renewing sync.WaitGroup
	renewing.Go(func() { p.keepClaim(ctx, claim, stop) })
	ended, revision, err := p.sync(ctx, config, claim)
	stop()
	renewing.Wait()
	if err == nil {
		err = p.Store.EndSync(server, ended, revision)
	}
	log := p.Log.With(zap.String("project", config.Name))
	switch {
	case server.Err() != nil:
		last, cancel := context.WithTimeout(context.WithoutCancel(server), time.Second)
		defer cancel()
		_ = p.Store.RenewSync(last, claim, 0) // It lapses by itself too.
	case err != nil:
		log.Error("the server failed to sync a project", zap.Error(err))
	case revision != nil:
		log.Info("project synced", zap.String("commit", revision.GetCommit()))
	case ended.Problem != "" && ended.Problem != claim.Problem:
		log.Warn("the project has a problem", zap.String("problem", ended.Problem))
	}
}

func (p *Projects) keepClaim(ctx context.Context, claim store.SyncClaim, lost func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(p.Lease / 9):
		}
		if errors.Is(p.Store.RenewSync(ctx, claim, p.Lease), store.ErrNotHeld) {
			lost()
		}
	}
}

// sync gives the claim with the project's new state, and a revision if there is a new good one.
func (p *Projects) sync(ctx context.Context, config Config, claim store.SyncClaim) (store.SyncClaim, *controllerv1.Revision, error) {
	if claim.Afresh || claim.Source != config.source() {
		claim.Tried = ""
	}
	synced, err := p.fetch(ctx, config, claim.Tried)
	if err != nil {
		return claim, nil, err
	}
	revision, problem := synced.GetRevision(), synced.GetProblem()
	if revision != nil {
		if _, err := saved.Parse(revision.GetDeclarations(), saved.FileName); err != nil { // The fetching process is not trusted.
			revision, problem = nil, err.Error()
		}
	}
	wasUnreachable := claim.Unreachable
	claim.Source = config.source()
	claim.Unreachable = synced.GetCommit() == ""
	switch {
	case claim.Unreachable && claim.Problem != "" && !wasUnreachable: // The tried commit's own problem must be found again.
		claim.Tried = ""
		claim.Problem = problem
	case claim.Unreachable:
		claim.Problem = problem
	case problem != "":
		claim.Tried = synced.GetCommit()
		claim.Problem = "the commit " + ShortCommit(synced.GetCommit()) + " is not used: " + problem
	case revision != nil || wasUnreachable:
		claim.Tried = synced.GetCommit()
		claim.Problem = ""
	}
	if synced.GetPassing() {
		claim.Tried = ""
	}
	return claim, revision, nil
}

// ShortCommit is a commit as messages name it.
func ShortCommit(commit string) string { return commit[:min(len(commit), 12)] }

// fetch lets the process reach what server.yml names, and gives it no secrets but those for the repository.
func (p *Projects) fetch(ctx context.Context, config Config, known string) (*controllerv1.Synced, error) {
	address, addressErr := config.address()
	key, keyErr := p.secret(ctx, config, DeployKey)
	token, tokenErr := p.secret(ctx, config, GitToken)
	err := errors.Join(addressErr, keyErr, tokenErr)
	if errors.Is(err, store.ErrOtherRepository) {
		return &controllerv1.Synced{Problem: err.Error()}, nil
	} else if err != nil {
		return nil, err
	}
	fetching := runner.Fetching{
		Owner:          store.ProjectOwner(config.Name),
		LocalAddresses: slices.Concat(config.LocalAddresses, loopbacksOf(address)),
		Sync: &controllerv1.Sync{
			Git: config.Git, Branch: config.Branch, KnownCommit: known, KnownHosts: config.KnownHosts, DeployKey: key, GitToken: token,
		},
	}
	if address.Scheme == "file" {
		fetching.Path = address.Path
	}
	return p.Fetch(ctx, fetching)
}
