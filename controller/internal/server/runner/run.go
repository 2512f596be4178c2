package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/job"
	specs "github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/identity"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	// certificateLife is that of a job's certificate, which is replaced at half of it.
	certificateLife = 30 * time.Minute
	// stopTime is how long a job has to stop its tasks before it is killed.
	stopTime   = 10 * time.Second
	retryPause = 250 * time.Millisecond

	causeDiskFull = "the job was stopped because the disk of the server's database is full, and its last events are missing; " +
		"make room there, check the hosts, then submit it again"
)

// run is one job while it runs.
type run struct {
	*Runner
	claim store.Claim
	log   *zap.Logger
	proc  *process
	link  *job.Link
	files *store.List

	// held ends when the job is no longer this server's.
	held    context.Context
	release context.CancelFunc
	helpers sync.WaitGroup
	renewed atomic.Int64           // When the last good renewal was asked for, on job.Clock.
	stopped atomic.Pointer[string] // Why the job was told to stop.
	// overLimit says which of its limits the job has gone over.
	overLimit      atomic.Pointer[string]
	localAddresses []string // As they were granted at the start.
	// parked says that the job has run nothing, and that the store can queue it again.
	parked   atomic.Bool
	requeued atomic.Bool
	diskFull atomic.Bool
	peeks    sync.Map // The ids of those that the job has yet to answer.

	journal jobJournal

	minted time.Time
	trust  string // As the job last heard it.
}

func newRun(r *Runner, claim store.Claim, log *zap.Logger, claimed int64) *run {
	run := &run{Runner: r, claim: claim, log: log}
	run.held, run.release = context.WithCancel(store.WithRetry(context.Background(), run.persist))
	run.renewed.Store(claimed)
	run.localAddresses = run.caller().LocalAddressesFor(claim.Job)
	return run
}

func (r *run) carryOut(server context.Context, spec *controllerv1.RunSpec) store.Outcome {
	defer r.helpers.Wait()
	defer r.release()
	defer r.journal.close()
	if why := r.forbidden(); why != "" {
		return r.abandon(store.Outcome{State: store.Cancelled, ExitCode: store.ExitCancelled, Cause: why})
	}
	start, err := r.startMessage(spec)
	if err == nil {
		err = r.listFiles(spec)
	}
	if err == nil {
		err = r.openJournal(start)
	}
	if err == nil {
		r.proc, err = r.start(spec.GetFiles())
	}
	if err == nil { // Meanwhile the process enters its sandbox.
		start.Lease, err = r.nextLease()
	}
	if err != nil && r.proc != nil {
		err = errors.Join(err, r.proc.discard())
	}
	if err != nil {
		return r.abandon(store.Outcome{State: store.Failed, ExitCode: 1, Cause: "the job could not be started: " + err.Error()})
	}
	defer func() {
		if err := r.proc.clear(); err != nil {
			r.log.Warn("the job's leftovers were not all removed", zap.Error(err))
		}
	}()
	r.link = job.NewLink(r.proc.conn)
	defer r.link.Finish()
	fed := make(chan struct{}) // Nothing else may be sent amid the bundle.
	r.helpers.Go(func() { defer close(fed); r.feed(start) })
	r.helpers.Go(func() { r.keepLease(fed) })
	r.helpers.Go(func() { r.awaitStop(server, fed) })
	r.helpers.Go(func() { r.passPeeks(fed) })
	stopMeter := r.enforceLimits()

	outcome, err := r.record(spec)
	if err != nil && !errors.Is(err, errNoEnd) {
		r.proc.kill()
	}
	stopMeter()
	how := r.proc.wait()
	switch why := r.stopped.Load(); {
	case err == nil:
		return outcome
	case r.requeued.Load() || r.parked.Load() && (r.diskFull.Load() || r.leaseIsOver()):
		return store.Outcome{State: store.Queued} // If not yet, then by the reaper.
	case r.diskFull.Load():
		return r.abandon(store.Outcome{State: store.Failed, ExitCode: 1, Cause: causeDiskFull})
	case r.overLimit.Load() != nil:
		return r.abandon(store.Outcome{State: store.Failed, ExitCode: 1, Cause: *r.overLimit.Load()})
	case why != nil:
		return r.abandon(store.Outcome{State: store.Cancelled, ExitCode: store.ExitCancelled, Cause: *why})
	case !errors.Is(err, errNoEnd):
		how = err.Error()
	}
	return r.abandon(store.Outcome{State: store.Lost, ExitCode: store.ExitLost, Cause: "the job is lost: its process ended early: " + how})
}

// leaseIsOver says whether the job's process has stopped for want of a renewal.
func (r *run) leaseIsOver() bool { return job.Clock() >= r.leaseEnd() }

// leaseEnd is a little before another server may give the job up.
func (r *run) leaseEnd() int64 { return r.renewed.Load() + int64(r.Lease*5/6) }

func (r *run) abandon(outcome store.Outcome) store.Outcome {
	r.journal.close()
	if err := r.persist(func(ctx context.Context) error { return r.Store.Abandon(ctx, r.claim, outcome) }); err != nil {
		return store.Outcome{State: store.Lost, ExitCode: store.ExitLost, Cause: err.Error()} // As the reaper will record it.
	}
	return outcome
}

// persist tries a write again for as long as the job's lease lasts, which sees it through a database's restart.
func (r *run) persist(write func(context.Context) error) error {
	for warned := false; ; warned = true {
		left := r.Lease - time.Duration(job.Clock()-r.renewed.Load())
		ctx, cancel := context.WithTimeout(r.held, max(left, retryPause))
		err := write(ctx)
		cancel()
		if store.IsFull(err) {
			r.diskFull.Store(true)
		}
		if err == nil || left <= 0 || r.held.Err() != nil || store.Final(err) {
			return err
		}
		if !warned {
			r.log.Warn("the database failed; trying again", zap.Error(err))
		}
		time.Sleep(retryPause)
	}
}

func (r *run) startMessage(spec *controllerv1.RunSpec) (*controllerv1.Start, error) {
	var hosts []*controllerv1.Host
	if err := r.persist(func(ctx context.Context) (err error) { hosts, err = r.Registry.Hosts(ctx); return err }); err != nil {
		return nil, err
	}
	start := &controllerv1.Start{Spec: spec, Lab: r.Lab}
	for _, host := range hosts {
		if r.claim.Limits.AllowsHost(host.GetName()) {
			start.Hosts = append(start.Hosts, host)
		} else {
			start.OtherAgents = append(start.OtherAgents, &controllerv1.Host{
				Name: host.GetName(), Address: host.GetAddress(), Port: host.GetPort(), Via: host.GetVia(), DialsOutTo: host.GetDialsOutTo(),
			})
		}
	}
	return start, nil
}

// nextLease renews the job's right to work, and its certificate when that is due.
func (r *run) nextLease() (*controllerv1.Lease, error) {
	lease := &controllerv1.Lease{Until: r.leaseEnd()}
	trust := string(r.Registry.CA.Trust().Bundle())
	if time.Since(r.minted) < certificateLife/2 && trust == r.trust {
		return lease, nil
	}
	id := identity.ID{Role: identity.RoleJob, Name: r.claim.GetId()}
	minted, err := r.Registry.CA.Mint(identity.Grant{ID: id, Limits: r.claim.Limits, Life: certificateLife})
	if err != nil {
		return lease, fmt.Errorf("make the job's certificate: %w", err)
	}
	r.minted, r.trust = time.Now(), trust
	lease.Credentials, err = minted.Bundle()
	return lease, err
}

// feed sends the job its spec, with its files and their content unless they are shared.
func (r *run) feed(start *controllerv1.Start) {
	if r.proc.tree != nil {
		start.Spec = specs.WithoutFiles(start.GetSpec())
	}
	err := r.link.Send(&controllerv1.ToJob{Kind: &controllerv1.ToJob_Start{Start: start}})
	if err == nil && r.proc.tree == nil {
		err = r.Store.ReadFiles(r.held, r.claim.FilesOwner(), start.GetSpec().GetFiles(), func(part []byte) error {
			return r.link.Send(&controllerv1.ToJob{Kind: &controllerv1.ToJob_Data{Data: part}})
		})
	}
	if err == nil {
		err = r.feedJournal()
	}
	if err != nil {
		r.log.Warn("the job did not get its files", zap.Error(err))
		_ = r.proc.conn.Close()
	}
}

func (r *run) keepLease(fed <-chan struct{}) {
	for {
		select {
		case <-r.held.Done():
			return
		case <-time.After(r.Lease / 9):
		}
		var asked int64
		if err := r.persist(func(ctx context.Context) error { asked = job.Clock(); return r.Store.Renew(ctx, r.claim, r.Lease) }); err != nil {
			_ = r.proc.conn.Close() // The job stops its tasks when its socket closes.
			return
		}
		r.renewed.Store(asked)
		select {
		case <-fed:
			lease, err := r.nextLease()
			if err != nil {
				r.log.Warn("the job keeps its old certificate", zap.Error(err))
			}
			_ = r.link.Send(&controllerv1.ToJob{Kind: &controllerv1.ToJob_Lease{Lease: lease}})
		default:
		}
	}
}

// awaitStop passes on a cancellation, by a caller, for a loss of rights or because the server is stopping.
func (r *run) awaitStop(server context.Context, fed <-chan struct{}) {
	topic := store.ControlTopic(r.claim.GetId())
	changes := r.Store.Changes.Subscribe(topic)
	defer changes.Close()
	defer context.AfterFunc(server, func() { r.Store.Changes.Wake(topic) })()
	why := "cancelled because the server stopped"
	for server.Err() == nil {
		if by, _ := r.Store.CancelledBy(r.held, r.claim.GetId()); by != "" {
			why = "cancelled by " + by
			break
		}
		if cause := r.forbidden(); cause != "" {
			why = cause
			break
		}
		if cause := r.overLimit.Load(); cause != nil {
			why = *cause
			break
		}
		if changes.Wait(r.held) != nil {
			return
		}
	}
	r.stopped.Store(&why)
	late := time.AfterFunc(stopTime, r.proc.kill)
	defer late.Stop()
	<-fed
	_ = r.link.Send(&controllerv1.ToJob{Kind: &controllerv1.ToJob_Cancel{Cancel: true}})
	<-r.held.Done()
}

// caller gives whoever submitted the job, by the rules of the moment.
func (r *run) caller() *access.Caller {
	var proof access.Proof
	if json.Unmarshal([]byte(r.claim.Proof), &proof) != nil {
		return nil
	}
	return r.Policy.ForProof(proof)
}

// forbidden says why the job's caller may run it no longer, if so. Agents can't tell: they see only the job's own certificate.
func (r *run) forbidden() (cause string) {
	caller := r.caller()
	granted := caller.LocalAddressesFor(r.claim.Job)
	takenAway := func(address string) bool { return !slices.Contains(granted, address) }
	switch {
	case r.Registry.CA.Trust().Revokes(r.claim.Serial):
		return "cancelled because its caller's certificate is revoked"
	case !caller.CoversJob(r.claim.Job):
		return "cancelled because the server's rules no longer give its caller all the hosts and users that the rule " + r.claim.GetRule() + " did"
	case takenAway(job.AllLocalAddresses) && slices.ContainsFunc(r.localAddresses, takenAway):
		return "cancelled because the server's rules no longer give its caller all the local_addresses that it started with"
	}
	return ""
}
