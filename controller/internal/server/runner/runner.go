// Package runner is a server's side of running jobs: it claims each, starts its
// process apart from the keys and from other jobs, and stores what it reports.
package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/job/overlay"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/registry"
	"github.com/drover-project/drover/controller/internal/server/store"
)

// Options say how jobs run.
type Options struct {
	// Name tells this life of this server from every other.
	Name string
	// Lease is how long a job stays this server's without a word from it.
	Lease time.Duration
	// WorkDir gets a folder for each job.
	WorkDir string
	// FirstUID starts the range of UIDs from which a root server gives each job its own.
	FirstUID, UIDs int
	// Landlock, Readable and Hidden are for job.Sandbox.
	Landlock         bool
	Readable, Hidden []string
	Lab              bool
	Limits           Limits
	Trees            *overlay.Cache
	// Started and Ended, if set, hear of each job.
	Started func()
	Ended   func(store.Outcome, time.Duration)
}

// Runner is safe for concurrent use.
type Runner struct {
	Options
	Store    *store.Store
	Registry *registry.Registry
	Policy   *access.Policy
	Log      *zap.Logger
	// ServeTunnel connects a job to the agents that dial out, until the job closes its socket.
	ServeTunnel func(net.Conn)

	draining atomic.Bool
	spare    spare
}

// Drain puts the jobs that only wait for hosts back in the queue, so that none starts its work as the server stops.
func (r *Runner) Drain() {
	r.draining.Store(true)
	r.spare.stop()
	r.Store.Changes.Wake(store.LocksTopic)
}

// NeedsLandlock says how this process can keep jobs apart, or why it can't.
func NeedsLandlock() (bool, error) {
	if os.Geteuid() == 0 && job.CanHaveView() {
		return false, nil
	}
	return true, job.CheckLandlock()
}

// CheckSession says why a job would not be confined just now. A lab's hosts are this machine, and confine nothing.
func CheckSession(lab bool) error {
	if lab || os.Geteuid() == 0 {
		return nil
	}
	return job.CheckSession()
}

// Run runs a queued job to its end, and does nothing for one that has been claimed
// before. Ending ctx cancels the job. After an error the job may still be queued.
func (r *Runner) Run(ctx context.Context, id string) error {
	asked := job.Clock()
	claim, spec, err := r.Store.Claim(context.WithoutCancel(ctx), id, r.Name+"/"+rand.Text()[:8], r.Lease)
	if errors.Is(err, store.ErrNotHeld) {
		return nil
	} else if err != nil {
		return err
	}
	log := r.Log.With(zap.String("job", id))
	log.Info("job started", zap.String("caller", claim.GetCaller()), zap.String("rule", claim.GetRule()),
		zap.String("title", claim.GetTitle()), zap.String("revision", claim.GetRevision()))
	if r.Started != nil {
		r.Started()
	}
	run := newRun(r, claim, log, asked)
	outcome := run.carryOut(ctx, spec)
	defer r.startSpare(run.proc) // Any sooner, and it would slow this job.
	log.Info("job ended", zap.Stringer("state", outcome.State), zap.Int32("exit_code", outcome.ExitCode), zap.String("cause", outcome.Cause))
	if r.Ended != nil {
		r.Ended(outcome, time.Duration(job.Clock()-asked))
	}
	return nil
}

// Reap marks the jobs of servers that have died as lost. With all, that is every job that is running.
func (r *Runner) Reap(ctx context.Context, all bool) error {
	lost, err := r.Store.MarkLost(ctx, all)
	for _, id := range lost {
		r.Log.Warn("job lost", zap.String("job", id))
	}
	return err
}
