package task

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/plugins/spec"
)

// step is the journal's step for a task or an item, with what decides how it is recorded.
type step struct {
	*journal.Step
	// called says that a call has gone out, and touched that one may have changed the host.
	called, touched atomic.Bool
}

// settleAsUndone says that all calls so far have ended, and that the step may be sent again.
func (s *step) settleAsUndone() {
	s.touched.Store(false)
	s.Undo()
}

// JournalKey is the key of a host's step for the whole task.
func (k Key) JournalKey(host string) journal.Key {
	return journal.Key{Host: host, Play: k.Play, Task: k.Task, Pass: k.Pass}
}

// OpenStep opens the journal's step for a job, or for an item of its loop.
func (r *Runner) OpenStep(job Job, item string) *journal.Step {
	if r.Journal == nil {
		return nil
	}
	key := job.Key.JournalKey(job.Host.Name)
	key.Item = item
	s := r.Journal.Step(key, job.Task.Label(value.Str(job.Task.Title())), job.Task.Pos)
	s.Shared = job.ForAll
	return s
}

// enterStep has later rendering and requests belong to a new step.
func (e *execution) enterStep(item string) (leave func()) {
	around := e.current
	e.current = &step{Step: e.OpenStep(e.Job, item)}
	return func() { e.current = around }
}

// stepPinner hands what is rendered to the execution's current step.
type stepPinner struct {
	*journal.Step
	e *execution
}

func (p stepPinner) Pin(d jinja.Draw, live func() (jinja.Drawn, error)) (jinja.Drawn, error) {
	return p.e.current.Pin(d, live)
}

// executeRecorded is executeOverseen as a step of the Runner's Journal, if it has one.
func (e *execution) executeRecorded(ctx context.Context) *result {
	if e.whole.Step == nil {
		return e.executeOverseen(ctx)
	}
	last := e.executeOverseen(jinja.WithPinner(ctx, stepPinner{e.whole.Step, e}))
	e.record(ctx, &e.whole, last)
	e.outcome.Replayed = e.whole.Replayed() && (e.whole.Past.Failed() || !last.failed() || last.ignored)
	return last
}

// itemKeys names a loop's items by their values, so that mending one leaves the records of the others in force.
func (e *execution) itemKeys(items []value.Value) []string {
	keys := make([]string, len(items))
	if e.Journal == nil {
		return keys
	}
	seen := make(map[string]int, len(items))
	for i, item := range items {
		digest := journal.Digest(item)
		keys[i] = digest + strconv.Itoa(seen[digest])
		seen[digest]++
	}
	return keys
}

// finishedItem reports whether an earlier process has finished the item of that key.
func (e *execution) finishedItem(item string) bool {
	key := e.Key.JournalKey(e.Host.Name)
	key.Item = item
	return e.Journal.Finished(key)
}

// record ends a step with its result.
func (e *execution) record(ctx context.Context, s *step, r *result) {
	if s.Step == nil || r == nil { // There is no result after a crash.
		return
	}
	cut := (ctx.Err() != nil || e.Stopped) && r.failed()
	switch {
	case s.touched.Load() && (cut || r.unreachable() && !r.ignored):
		return // The outcome stays unknown.
	case cut:
		s.Undo()
		return
	}
	s.Request = requestDigest(r)
	s.GaveUp = r.gaveUp
	if s.Replayed() && (s.Past.Assumed || r.task.Action.Traits().Prints && s.Title == s.Past.Title) {
		s.Request = s.Past.Request
	}
	s.End(r.failed() && !r.ignored)
}

// requestDigest is equal for two requests that ask the same of a host.
func requestDigest(r *result) string {
	req, t := r.request, r.task
	switch {
	case r.looped:
		return journal.Digest(t.Action.FQCN, value.ListOf(r.itemKeys))
	case req.unmet != nil:
		return "skipped"
	case req.err != nil:
		return "refused"
	}
	args := req.args
	if t.Loop != nil && t.Action.Traits().SetsVariables {
		args = t.Args // A variable that grows with each item would be read whole each time.
	}
	var delegate value.Value
	if req.delegate != nil {
		delegate = req.delegate.Name
	}
	return journal.Digest(t.Action.FQCN, args, delegate, req.check, t.Register, t.Become.Value, t.BecomeUser.Value, t.RemoteUser.Value)
}

// contentDigest is equal for equal files, whenever they were written. It is empty for a call that offers none.
func contentDigest(sources []remote.Source) string {
	if len(sources) == 0 {
		return ""
	}
	manifest, err := filetree.Decode(sources[0].Inline)
	if err != nil {
		return ""
	}
	var files []value.Value
	for _, entry := range manifest.Entries {
		files = append(files, entry.Path, entry.Target)
		if entry.Digest != nil {
			files = append(files, string(entry.Digest[:]))
		} else if entry.Kind == filetree.File {
			files = append(files, int(entry.Size), int(entry.Modified))
		}
	}
	return journal.Digest(files...)
}

func (s *step) noteEnvironment(env []string) {
	if s.Step != nil && len(env) > 0 {
		s.Environment = journal.Digest(value.ListOf(env))
	}
}

// runRecorded runs a call, once the journal says that it may have.
func (a *attempt) runRecorded(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	s := a.step
	if s.Step == nil {
		return a.dispatch(ctx, target, call)
	}
	if !s.called.Swap(true) {
		s.Content = contentDigest(call.Sources)
	}
	if module, native := spec.Lookup(call.Module); native && module.ReadOnly || !a.mayChange() {
		return a.dispatch(ctx, target, call)
	}
	journal.Begin(s.Step)
	interrupted, inner := false, call.Interrupted
	call.Interrupted = func(received []byte) {
		interrupted = true
		if inner != nil {
			inner(received)
		}
	}
	reply, err := a.dispatch(ctx, target, call)
	if err == nil || interrupted && remote.AsError(err).Class != remote.Denied {
		s.touched.Store(true)
	}
	return reply, err
}

func (req *request) mayChange() bool { return !req.check && !req.task.Action.Traits().ReadOnly }

// reachesOut reports whether the action asks a host or a person. The others are simply done again in a replay.
func (req *request) reachesOut() bool {
	action := req.task.Action
	return action.Kind != playbook.Engine || action.Traits().WaitsForHost || action.Traits().Prompts
}

// beginTogether is journal.Begin for the items of one call.
func beginTogether(items []*earlyItem) {
	var steps []*journal.Step
	for _, item := range items {
		if s := item.step; s.Step != nil {
			s.called.Store(true)
			s.Content = contentDigest(item.Sources)
			if item.mayChange() {
				steps = append(steps, s.Step)
			}
		}
	}
	journal.Begin(steps...)
}

// noteShare records whether an item of an interrupted call has reached its host.
func (item *earlyItem) noteShare() {
	item.step.touched.Store(item.mayChange())
	if !item.mayHaveRun {
		item.step.settleAsUndone()
	}
}

// beginSending stores what a kill during the action must not lose. An action plugin may change things with no call to a host.
func (a *attempt) beginSending(ctx context.Context) (end func()) {
	if a.reachesOut() && !a.mayChange() {
		a.Journal.Settle()
	}
	if a.task.Action.ActionPlugin == nil || !a.mayChange() {
		return func() {}
	}
	journal.Begin(a.step.Step)
	return func() { a.step.touched.CompareAndSwap(false, ctx.Err() != nil) }
}

// keepReply puts a reply into the step's record. It must come before judge, which changes the values.
func (req *request) keepReply(rep reply, try int) {
	if req.step.Step == nil || !req.reachesOut() {
		return
	}
	var values, args, message, class value.Value
	if rep.Values != nil {
		values = foldLines(req.valuesToKeep(rep.Values))
	}
	if rep.args != nil && req.task.Register != "" {
		args = rep.args
	}
	if rep.err != nil {
		message = rep.err.Error()
	}
	if onHost, ok := errors.AsType[*remote.Error](rep.err); ok {
		class = string(onHost.Class)
	}
	req.step.Reply, _ = journal.Encode(value.Tuple{values, args, message, class, rep.NoLog})
	req.step.Tries = try
}

// valuesToKeep leaves out what nothing can read later, such as the output of a command that is not registered.
func (req *request) valuesToKeep(values *value.Dict) *value.Dict {
	if req.task.Register != "" || len(req.task.FailedWhen) > 0 || value.Truth(values.Value("failed")) || value.Truth(values.Value("rc")) {
		return values
	}
	kept := value.NewDict(2)
	for _, key := range [...]string{"changed", "skipped", "timedout", "ansible_facts", "add_host", "add_group", "parent_groups"} {
		if v, ok := values.Get(key); ok {
			kept.Set(key, v)
		}
	}
	return kept
}
