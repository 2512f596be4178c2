package plan

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/plugins/spec"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// maxDrifted is how many of a machine's changed files go with each call. The steps that planned for the rest are refused all the same.
const maxDrifted = 1000

// enforcer oversees the real run.
type enforcer struct {
	pins *pins
	plan map[string]*controllerv1.PredictedStep
	// now has planned again, just before the run. What it found otherwise was changed by somebody else.
	now *predictor
	// drifted has, by machine, the planned states of the files that were.
	drifted map[string][]*modulev1.FileState

	mu   sync.Mutex
	done machines
	// quiet is by machine. It lacks those that the comparison did not reach.
	quiet map[string]*quiet
	// strayed says that the run has rightly left the plan's path: by a failure, or by an include that the plan left open.
	strayed bool
}

func newEnforcer(p *pins, plan *controllerv1.Predictions, now *predictor) *enforcer {
	e := &enforcer{pins: p, plan: plan.GetSteps(), now: now, drifted: map[string][]*modulev1.FileState{}, done: machines{}}
	e.quiet = make(map[string]*quiet, len(now.lastLooked))
	for machine, compared := range now.lastLooked {
		e.quiet[machine] = newQuiet(plan.GetFirstLooked()[machine], compared)
	}
	for name, planned := range e.plan {
		machine := now.machineOf[name]
		if len(e.drifted[machine]) < maxDrifted {
			e.drifted[machine] = append(e.drifted[machine], changedFiles(planned, now.steps[name])...)
		}
	}
	return e
}

// changedFiles gives the planned states of the files that a step now finds otherwise.
func changedFiles(planned, now *controllerv1.PredictedStep) (changed []*modulev1.FileState) {
	if bytes.Equal(planned.GetFinding(), now.GetFinding()) {
		return nil
	}
	states := make(map[string][]byte, len(now.GetFiles()))
	for _, file := range now.GetFiles() {
		states[string(file.GetPath())] = file.GetState()
	}
	for _, file := range planned.GetFiles() {
		if state, seen := states[string(file.GetPath())]; seen && !bytes.Equal(state, file.GetState()) {
			changed = append(changed, file)
		}
	}
	return changed
}

func (e *enforcer) Begin(ctx context.Context, job task.Job) (context.Context, task.Oversight) {
	j := &enforcedJob{enforcer: e, job: job, name: e.pins.jobName(job)}
	ctx = jinja.WithPinner(ctx, pinner{pins: e.pins, job: j.name})
	return context.WithValue(ctx, callerKey{}, j), j
}

// enforcedJob is one task on one host.
type enforcedJob struct {
	*enforcer
	job   task.Job
	name  string
	count int // Of its steps so far.

	step task.Step
	// planned is nil for a step that the plan lacks. stale says that it could not be compared with its host.
	planned *controllerv1.PredictedStep
	stale   bool
}

func (j *enforcedJob) Read(string) {}

func (j *enforcedJob) Before(step task.Step) task.Order {
	j.count++
	name := stepName(j.name, j.count)
	j.step = step
	j.planned = j.plan[name]
	if j.planned == nil {
		j.planned = j.plan[j.name]
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.strayed = j.strayed || widens(step.Task.Action) && j.planned.GetOpen()
	if !step.Due || !acts(step) {
		return task.Order{}
	}
	now := j.now.steps[name]
	j.stale = now == nil && len(j.planned.GetCalls()) > 0 && !j.planned.GetOpen() && !step.Task.Handler
	if why := j.whyRefused(now); why != "" {
		return task.Order{Refusal: j.refusal(why)}
	}
	return task.Order{}
}

func (j *enforcedJob) refusal(why string) error {
	return diag.Errorf(j.job.Task.Pos, "%s", why).WithHint(planAgain)
}

func (j *enforcedJob) whyRefused(now *controllerv1.PredictedStep) string {
	planned := j.planned
	asPlanned := bytes.Equal(planned.GetRequest(), j.pins.requestDigest(j.step))
	switch {
	case planned == nil && (j.strayed || j.step.Task.Handler):
		return ""
	case planned == nil:
		return "this task is not in the plan, and was not run"
	case !planned.GetOpen() && planned.GetRequest() == nil:
		return "the plan skips this task, so it was not run, though its condition now holds"
	case !planned.GetOpen() && !asPlanned:
		return "this task's arguments are no longer those of the plan, so it was not run"
	case !asPlanned || !now.GetChanges() || bytes.Equal(planned.GetFinding(), now.GetFinding()):
		return ""
	}
	if changed := changedFiles(planned, now); len(changed) > 0 {
		return string(changed[0].GetPath()) + " has changed since the plan was made, and is left alone"
	}
	return "the host has changed since the plan was made, and this task would do something else now, so it was not run"
}

func (j *enforcedJob) call(ctx context.Context, hosts remote.Fleet, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	machine := machineOf(target)
	if err := j.now.unreachable[machine]; err != nil { // Nothing shows what has changed there.
		return nil, err
	}
	if gathersFacts(call) {
		return j.gather(ctx, hosts, target, call)
	}
	if !acts(j.step) {
		return hosts.Run(ctx, target, call)
	}
	if err := j.checkCall(target, call); err != nil {
		return nil, err
	}
	call.Watch = j.watch(machine)
	reply, err := hosts.Run(ctx, target, call)
	result := resultOf(reply)
	_, native := spec.Lookup(call.Module)
	j.mu.Lock()
	defer j.mu.Unlock()
	if q := j.quiet[machine]; q != nil {
		var ran *modulev1.Span
		if err == nil {
			ran = reply.Findings.GetRan()
		}
		q.add(stepName(j.name, j.count), ran, j.step.Background)
	}
	if err != nil || !native {
		j.done.of(machine).unknown = true
	} else if value.Truth(result.Value("changed")) {
		j.done.of(machine).add(call, reply.Findings)
	}
	return reply, err
}

func (j *enforcedJob) checkCall(target remote.Target, call *remote.Call) error {
	if j.stale {
		return j.refusal("the host has changed since the plan was made, and this task could not be compared with it, so it was not run")
	}
	if j.planned.GetOpen() || len(j.planned.GetCalls()) == 0 {
		return nil
	}
	digest, err := j.pins.callDigest(target, call)
	if err != nil || slices.ContainsFunc(j.planned.GetCalls(), func(planned []byte) bool { return bytes.Equal(planned, digest) }) {
		return err
	}
	return j.refusal("this task's content, user or host is no longer that of the plan, so it was not run")
}

// watch tells the module what it must find. Files that the plan did not see, or that the run may have changed, are judged by their times.
func (j *enforcedJob) watch(machine string) *modulev1.Watch {
	watch := &modulev1.Watch{Files: slices.Clone(j.drifted[machine]), CopyDir: []byte(j.pins.folder)}
	j.mu.Lock()
	defer j.mu.Unlock()
	done, planned, q := j.done.of(machine), j.planned, cmp.Or(j.quiet[machine], &quiet{})
	if q.beforeRun != nil {
		watch.Quiet = append(watch.Quiet, q.beforeRun)
	}
	if len(j.now.visitors[machine]) > 1 { // Another host's task may be at work there.
		watch.Reached = planned.GetFiles()
		return watch
	}
	for _, file := range planned.GetFiles() {
		if done.mayReach(string(file.GetPath())) {
			watch.Reached = append(watch.Reached, file)
		} else {
			watch.Files = append(watch.Files, file)
		}
	}
	// A step that was not predicted may be waiting for its file, as for one that a new service writes.
	predicted := planned != nil && !planned.GetOpen() && !planned.GetUntried()
	if predicted && len(watch.GetReached()) > 0 {
		watch.Quiet = append(watch.Quiet, q.duringRun(stepName(j.name, j.count))...)
	}
	watch.NoChange = predicted && !planned.GetChanges() && !done.any()
	return watch
}

// gather gives the plan's facts until the run has changed the machine. After that only their time is the plan's.
func (j *enforcedJob) gather(ctx context.Context, hosts remote.Fleet, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	const facts, clock = "ansible_facts", "ansible_date_time"
	planned := j.pins.plannedFacts(j.pins.factsName(j.name, call))
	j.mu.Lock()
	changed := j.done.of(machineOf(target)).any()
	j.mu.Unlock()
	if planned != nil && !changed {
		return replyOf(planned)
	}
	reply, err := hosts.Run(ctx, target, call)
	result := resultOf(reply)
	if !planned.Dict(facts).Has(clock) || !result.Dict(facts).Has(clock) {
		return reply, err
	}
	result.Dict(facts).Set(clock, planned.Dict(facts).Value(clock))
	return replyOf(result)
}

func (j *enforcedJob) After(task.StepResult) *value.Dict { return nil }

func (j *enforcedJob) End(r task.StepResult) *value.Dict {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.strayed = j.strayed || r.Failed
	return nil
}
