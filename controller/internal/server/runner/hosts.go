package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/identity"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const maxHostsAtOnce = 100_000

func (r *recorder) useHosts(use *controllerv1.UseHosts) error {
	if len(use.GetNames()) > maxHostsAtOnce {
		return fmt.Errorf("it has more than the server's limit of %d hosts", maxHostsAtOnce)
	}
	// Agents refuse the job the others, so it must not keep anybody else from them.
	names := slices.DeleteFunc(use.GetNames(), func(name string) bool {
		return identity.ValidateName(name) != nil || !r.claim.Limits.AllowsHost(name)
	})
	slices.Sort(names)
	names = slices.Compact(names)
	select {
	case r.hostsAsked <- struct{}{}:
	default:
		return errors.New("it asked for hosts while it waited for others")
	}
	mayPark := !r.begun
	r.begun = true
	r.helpers.Go(func() {
		var err error
		if use.GetLock() {
			err = r.lock(names, mayPark)
		} else {
			err = r.persist(func(ctx context.Context) error { return r.Store.UseHosts(ctx, r.claim, names) })
		}
		if r.requeued.Load() {
			r.proc.kill()
			return
		}
		reply := &controllerv1.Reply{}
		if err != nil {
			reply.Error = strings.ToValidUTF8(err.Error(), "?")
		}
		<-r.hostsAsked
		r.reply(reply)
	})
	return nil
}

// doubtUnreachable has the server call on a host that the job could not reach. The tally must be locked.
func (r *recorder) doubtUnreachable(e *eventsv1.Event) {
	if result := e.GetResult(); result.GetStatus() == eventsv1.Status_STATUS_UNREACHABLE {
		for _, agent := range r.tally.Agents(cmp.Or(result.GetDelegatedTo(), e.GetHost())) {
			r.Registry.Doubt(agent)
		}
	}
}

// lock waits for the hosts. With mayPark the job has run nothing, so it may start afresh if this server stops meanwhile.
func (r *recorder) lock(names []string, mayPark bool) error {
	changes := r.Store.Changes.Subscribe(store.LocksTopic)
	defer changes.Close()
	told := map[string]bool{}
	for {
		var blockers []store.Blocker
		err := r.persist(func(ctx context.Context) (err error) { blockers, err = r.Store.Lock(ctx, r.claim, names); return err })
		switch {
		case errors.Is(err, store.ErrDeadlock):
			return fmt.Errorf("%s, and waits in turn for a host of this job; run this again when it has ended", r.describe(blockers[0]))
		case err != nil:
			return err
		case len(blockers) == 0:
			r.parked.Store(false)
			return nil
		}
		if mayPark {
			if err := r.park(); err != nil || r.requeued.Load() {
				return err
			}
		}
		// The holder and the head of the queue say enough.
		for _, b := range blockers[:min(len(blockers), 3)] {
			if !told[b.JobID] {
				told[b.JobID] = true
				r.tell(eventsv1.Level_LEVEL_INFO, "waiting: %s", r.describe(b))
			}
		}
		if err := changes.Wait(r.held); err != nil {
			return err
		}
	}
}

func (r *recorder) park() error {
	if !r.parked.Load() {
		if err := r.persist(func(ctx context.Context) error { return r.Store.Park(ctx, r.claim) }); err != nil {
			return err
		}
		r.parked.Store(true)
	}
	if !r.draining.Load() {
		return nil
	}
	r.requeued.Store(true) // Before the write, since the job's events fail from then on.
	err := r.persist(func(ctx context.Context) error { return r.Store.Requeue(ctx, r.claim) })
	if errors.Is(err, store.ErrNotFound) { // It is being cancelled.
		r.requeued.Store(false)
		return nil
	}
	return err
}

func (r *recorder) describe(b store.Blocker) string {
	other, _ := r.Store.Job(r.held, b.JobID)
	return fmt.Sprintf("job %s of %s has %s", b.JobID, other.GetCaller(), report.HostList(b.Hosts))
}
