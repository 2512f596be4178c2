package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/sys/proctree"
	"github.com/drover-project/drover/internal/tunnel"
	"github.com/drover-project/drover/internal/wire"
	"github.com/drover-project/drover/plugins/spec"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

const (
	// By default a host gets defaultRetries more tries, as long as they begin within retryBudget of its first failure.
	defaultRetries = 5
	retryBudget    = 8 * time.Second
	firstBackoff   = 100 * time.Millisecond
	maxBackoff     = 5 * time.Second
	// defaultPatience is shorter than an agent's lease. A refused port, which
	// mostly means that the agent is gone, gets a quarter of it.
	defaultPatience = 60 * time.Second
	// stopPatience is how long a cancelled call waits for its processes to end.
	stopPatience = 3 * proctree.Grace
)

// run is one call, across however many streams it takes.
type run struct {
	fleet  *Fleet
	route  dial.Route
	target remote.Target
	call   *remote.Call
	id     []byte
	// sshAgent is the socket of the SSH agent that the task may use, if any.
	sshAgent string
	// sentAt is zero as long as no agent can have started the task.
	sentAt time.Time
	epoch  []byte
	// known says that the agent has answered for the task, and heard that the latest stream did.
	known, heard bool
	// stopping says that the agent has been told to cancel.
	stopping bool
	// announced says that the call's OnSent has heard of it.
	announced bool
	// hurry lets the first try go out before the agent has let a new connection in.
	hurry   bool
	replies collector
}

// Run implements remote.Fleet.
func (f *Fleet) Run(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	route, err := f.options.Dialer.Route(target)
	if err != nil {
		return nil, err
	}
	if call.BeforeReboot {
		if err := f.settleBeforeBoot(route); err != nil {
			return nil, err
		}
	}
	r := &run{fleet: f, route: route, target: target, call: call, id: make([]byte, 16), replies: collector{call: call}}
	_, _ = rand.Read(r.id) // It never fails.
	r.sshAgent = sshAgentSocket(target.SSHAgent)
	r.hurry = isHarmless(call)
	defer r.reportInterruption()
	var began time.Time
	for failures := 0; ctx.Err() == nil; {
		r.heard = false
		reply, err := r.attempt(ctx)
		if err == nil {
			return reply, nil
		}
		if errors.Is(err, remote.ErrNotRun) {
			return nil, err
		}
		if ctx.Err() != nil || r.missedItsPlace() {
			break
		}
		failure := *remote.AsError(err)
		failure.Host = target.Name
		if r.heard || failures == 0 {
			failures, began = 0, time.Now()
		}
		if failures++; !r.mayRetry(target, &failure, failures, time.Since(began)) {
			return nil, r.giveUp(&failure)
		}
		wait := backoff(failures)
		if call.Watcher != nil {
			call.Watcher.Retry(failures, wait, &failure)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	if r.missedItsPlace() {
		return nil, remote.ErrNotRun
	}
	r.stopRemotely()
	return nil, ctx.Err()
}

// missedItsPlace holds for a call that was to follow another, and did not get there. It is never tried again.
func (r *run) missedItsPlace() bool { return r.call.After != nil && r.sentAt.IsZero() }

// reportInterruption passes on what is known of a task that may have started, and did not return.
func (r *run) reportInterruption() {
	if r.call.Interrupted == nil || r.sentAt.IsZero() || r.replies.returned {
		return
	}
	if r.replies.ended {
		r.call.Interrupted(r.replies.beforeEnd.join())
	} else {
		r.call.Interrupted(r.replies.result.join())
	}
}

func (r *run) mayRetry(target remote.Target, failure *remote.Error, failures int, spent time.Duration) bool {
	patience := r.fleet.options.Patience
	if tunnel.Is(failure, tunnel.Refused) {
		patience /= 4
	}
	switch {
	case failure.Class != remote.Transient, r.call.Copy: // A copy resumes by itself, from what has arrived.
		return false
	case !r.sentAt.IsZero() && spent < patience:
		return true
	case target.Retries >= 0:
		return failures <= target.Retries
	default:
		return r.sentAt.IsZero() && failures <= defaultRetries && spent < retryBudget
	}
}

// giveUp returns the final error. Once a task may have started, no failure to reach it says that it didn't.
func (r *run) giveUp(failure *remote.Error) *remote.Error {
	if r.sentAt.IsZero() || r.call.Copy || failure.Class == remote.Lost || failure.Class == remote.Failed {
		return failure
	}
	unknown := lost(fmt.Errorf("the link was cut during the task, and then: %w", failure.Err))
	unknown.Host = failure.Host
	return unknown
}

// backoff doubles, with jitter so that many hosts don't come back in step.
func backoff(failures int) time.Duration {
	wait := min(firstBackoff<<min(failures-1, 10), maxBackoff)
	return (wait*3/4 + mathrand.N(wait/2)).Round(time.Millisecond)
}

// attempt follows the task on one connection.
func (r *run) attempt(ctx context.Context) (*remote.Reply, error) {
	for {
		hurried := r.hurry
		r.hurry = false
		c, reused, err := r.connection(ctx, hurried)
		if err != nil {
			return nil, err
		}
		for _, warning := range c.warnings {
			r.warnOnce(warning)
		}
		reply, err := r.follow(ctx, c)
		if err != nil && hurried && !r.known {
			if refusal := c.link.Admitted(ctx); refusal != nil && ctx.Err() == nil {
				r.sentAt = time.Time{}
				err = refusal
			}
		}
		var failure *remote.Error
		broken := errors.As(err, &failure) && (failure.Class == remote.Transient || failure.Class == remote.Identity)
		if broken {
			r.fleet.retire(c)
		}
		r.fleet.release(c)
		// A connection that went stale while idle is no failure of the host.
		if !broken || !reused || !r.sentAt.IsZero() || ctx.Err() != nil {
			return reply, err
		}
	}
}

func (r *run) connection(ctx context.Context, hurried bool) (c *conn, reused bool, err error) {
	if hurried {
		return r.fleet.connect(ctx, r.route, true)
	}
	return r.fleet.acquire(ctx, r.route)
}

// isHarmless holds for a call that may as well run twice, and so needs no proof that a cut connection never started it.
func isHarmless(call *remote.Call) bool {
	module, native := spec.Lookup(call.Module)
	return call.Look || native && module.GathersFacts && call.Async == 0
}

func (r *run) warnOnce(warning string) {
	if warning == "" || r.call.Watcher == nil || r.call.After != nil {
		return
	}
	if _, told := r.fleet.warned.LoadOrStore(warning, true); !told {
		r.call.Watcher.Warn(warning)
	}
}

// opening makes a stream's first request. Only after a cut does that take a round trip.
func (r *run) opening(ctx context.Context, c *conn) (*agentv1.RunRequest, error) {
	if r.known {
		return &agentv1.RunRequest{Attach: &agentv1.Attach{Id: r.id, Epoch: r.epoch, Offset: r.replies.count}}, nil
	}
	start := &agentv1.Start{
		Protocol: wire.ProtocolFor(r.call.Become.Dir), Dir: r.call.Become.Dir, Id: r.id, User: r.call.User, Task: taskOf(r.call),
		TimeoutMs: milliseconds(r.call.Timeout), AsyncMs: milliseconds(r.call.Async), AsyncDir: r.call.AsyncDir,
		OpenFiles: uint64(max(r.call.OpenFiles, 0)), GuardFirewall: r.call.Origin != nil, After: r.call.After,
	}
	if r.sshAgent != "" {
		start.SshAgent = r.lenderID()
	}
	if become := r.call.Become; become.Set {
		start.Become = &agentv1.Become{From: become.From, Su: become.Su, KeepEnv: become.KeepEnv, GoHome: become.GoHome}
	}
	if r.sentAt.IsZero() {
		r.fleet.mu.Lock()
		defer r.fleet.mu.Unlock()
		r.epoch = c.epoch
		start.Epoch = c.epoch
		if r.call.After == nil { // The agent must still know the task that is followed.
			start.Release, c.finished = c.finished, nil
		}
		return &agentv1.RunRequest{Start: start}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, dial.Timeout(r.target))
	defer cancel()
	hello, err := c.client.Hello(ctx, &agentv1.HelloRequest{})
	if err != nil {
		return nil, r.route.CallFailure(err)
	}
	age := milliseconds(time.Since(r.sentAt))
	if r.epoch == nil && hello.GetUptimeMs() > age+age/1000 { // Two clocks never run quite alike.
		r.epoch = hello.GetEpoch()
	}
	if len(r.epoch) == 0 || !bytes.Equal(r.epoch, hello.GetEpoch()) {
		return nil, lost(errors.New("the agent restarted during the task"))
	}
	start.Epoch, start.AgeMs = r.epoch, age
	return &agentv1.RunRequest{Start: start}, nil
}

// milliseconds rounds up, so that a short limit doesn't become none.
func milliseconds(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

func taskOf(call *remote.Call) *modulev1.Task {
	task := &modulev1.Task{Module: call.Module, Args: call.Args, Sources: sourcesOf(call.Sources), Check: call.Check, Diff: call.Diff, NoLog: call.NoLog}
	task.Watch = call.Watch
	task.Look = call.Look
	for _, entry := range call.Env {
		task.Env = append(task.Env, []byte(entry))
	}
	for _, item := range call.More {
		task.More = append(task.More, &modulev1.Item{Args: item.Args, Sources: sourcesOf(item.Sources)})
	}
	return task
}

func sourcesOf(sources []remote.Source) (described []*modulev1.Source) {
	for _, source := range sources {
		if source.Inline != nil {
			source.Size = int64(len(source.Inline))
		}
		described = append(described, &modulev1.Source{Size: source.Size, Inline: source.Inline})
	}
	return described
}

// stopRemotely makes one try at cancelling a task that no stream is following.
func (r *run) stopRemotely() {
	if r.sentAt.IsZero() || r.stopping {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), proctree.Grace)
	defer cancel()
	c, _, err := r.fleet.acquire(ctx, r.route)
	if err == nil {
		defer r.fleet.release(c)
		_, err = c.client.Cancel(ctx, &agentv1.CancelRequest{Id: r.id})
	}
	if err != nil && r.call.Watcher != nil {
		r.call.Watcher.Warn("the host could not be told to stop; its agent ends the task when the task's lease runs out")
	}
}
