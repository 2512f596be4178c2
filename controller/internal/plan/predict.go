package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/plugins/spec"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// predictor oversees a run that changes nothing. Unlike --check, it goes on past what it can't try, and keeps track of what is a guess.
type predictor struct {
	pins   *pins
	review *review // Or nil.

	mu    sync.Mutex
	steps map[string]*controllerv1.PredictedStep
	// machineOf has the machine of each step that looked at files.
	machineOf map[string]string
	pending   machines
	// firstLooked and lastLooked are by machine, and by its own clock.
	firstLooked, lastLooked map[string]int64
	guesses                 guesses
	// blind has the hosts for which the real run may include tasks or variables that this one has not seen.
	blind map[string]bool
	// visitors has, for each machine, the hosts whose tasks run there.
	visitors    map[string]map[string]bool
	unreachable map[string]error // By machine.
	old         map[string]bool  // The hosts whose agents know nothing of plans.
}

func newPredictor(p *pins) *predictor {
	return &predictor{
		pins: p, machineOf: map[string]string{}, steps: map[string]*controllerv1.PredictedStep{}, pending: machines{}, guesses: guesses{},
		blind: map[string]bool{}, visitors: map[string]map[string]bool{}, unreachable: map[string]error{}, old: map[string]bool{},
		firstLooked: map[string]int64{}, lastLooked: map[string]int64{},
	}
}

func (p *predictor) run(ctx context.Context, spec *run.Spec, rt run.Runtime) int {
	settings := *rt.Config
	settings.Diff = true
	settings.RetryFilesEnabled = false
	rt.Config = &settings
	return p.pins.oversee(ctx, spec, rt, p)
}

func (p *predictor) tooOld() error {
	if len(p.old) == 0 {
		return nil
	}
	return diag.Errorf(diag.Pos{}, "the agent of %s is too old to check a plan, so nothing was changed", report.HostList(slices.Collect(maps.Keys(p.old)))).
		WithHint("upgrade it with `drover hosts upgrade`")
}

func (p *predictor) Begin(ctx context.Context, job task.Job) (context.Context, task.Oversight) {
	j := &predictedJob{predictor: p, job: job, name: p.pins.jobName(job)}
	p.mu.Lock()
	defer p.mu.Unlock()
	j.loopsGuessed = p.blind[job.Host.Name] && len(job.Loops) > 0
	ctx = jinja.WithPinner(ctx, pinner{pins: p.pins, job: j.name, readsFile: j.readsFile})
	return context.WithValue(ctx, callerKey{}, j), j
}

// predictedJob is one task on one host. The predictor's lock covers it too, since an action may call from several goroutines.
type predictedJob struct {
	*predictor
	job  task.Job
	name string

	count         int // Of its steps so far.
	readsHostvars bool
	// loopsGuessed says that the items of the includes around it may be others in the real run.
	loopsGuessed bool
	// open says why its conditions or arguments are a guess, if they are.
	open string
	// guessed says that its result is a guess.
	guessed bool
	current trial
}

// trial is what has come of a step's calls.
type trial struct {
	task.Step
	record   *controllerv1.PredictedStep
	machines []string
	digests  []any // Of each call's findings.
	// late says that a machine would have changed before the step, and edited names a file of the step that would have.
	late   bool
	edited string
}

func (j *predictedJob) Read(name string) {
	if j.count > 0 && name == j.job.Task.Register { // By now it is the task's own result.
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.readsHostvars = j.readsHostvars || name == "hostvars"
	ofLoop := j.loopsGuessed && slices.ContainsFunc(j.job.Loops, func(loop vars.Layer) bool { return loop.Vars.Has(name) })
	if j.open == "" && (ofLoop || j.guesses.has(name, j.job.Host.Name, j.readsHostvars)) {
		j.open = "it depends on " + name + ", which only the real run can know"
	}
}

func (j *predictedJob) readsFile() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.open == "" && j.pending.of(here).any() {
		j.open = "it reads a file that an earlier task on the controller may change"
	}
}

func (j *predictedJob) Before(step task.Step) task.Order {
	j.count++
	j.current = trial{Step: step, record: &controllerv1.PredictedStep{}}
	if !step.Due {
		return task.Order{}
	}
	j.current.record.Request = j.pins.requestDigest(step)
	action := step.Task.Action
	return task.Order{Check: true, PassOver: step.Background || action.Is("pause") || action.Traits().WaitsForHost}
}

func (j *predictedJob) call(ctx context.Context, hosts remote.Fleet, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	digest, err := j.pins.callDigest(target, call)
	if err != nil {
		return nil, err
	}
	machine := j.noteCall(target, digest)
	var facts string
	if gathersFacts(call) {
		facts = j.pins.factsName(j.name, call)
		if planned := j.pins.plannedFacts(facts); planned != nil {
			return replyOf(planned)
		}
	}
	call.Check = true
	call.Watch = &modulev1.Watch{}
	reply, err := hosts.Run(ctx, target, call)
	result := resultOf(reply)
	succeeded := result != nil && !value.Truth(result.Value("failed"))
	if facts != "" && succeeded {
		j.pins.record(facts, jinja.Drawn{Value: result})
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil {
		if remote.AsError(err).Class != remote.Failed {
			j.unreachable[machine] = err
		}
		return nil, err
	}
	if module, native := spec.Lookup(call.Module); native && module.Plugin != spec.AgentPlugin && succeeded && reply.Findings == nil {
		j.old[target.Name] = true
	}
	j.noteFindings(machine, call, reply.Findings, value.Truth(result.Value("changed")))
	return reply, nil
}

func (j *predictedJob) noteCall(target remote.Target, digest []byte) (machine string) {
	machine = machineOf(target)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.visitors[machine] == nil {
		j.visitors[machine] = map[string]bool{}
	}
	j.visitors[machine][j.job.Host.Name] = true
	t := &j.current
	t.machines = append(t.machines, machine)
	t.late = t.late || j.pending.of(machine).any()
	t.record.Calls = append(t.record.Calls, digest)
	return machine
}

func (j *predictedJob) noteFindings(machine string, call *remote.Call, found *modulev1.Findings, changed bool) {
	t, pending := &j.current, j.pending.of(machine)
	j.firstLooked[machine] = cmp.Or(j.firstLooked[machine], found.GetRan().GetFrom())
	j.lastLooked[machine] = max(j.lastLooked[machine], found.GetRan().GetTo())
	for _, file := range found.GetFiles() {
		name := string(file.GetPath())
		if pending.paths[name] {
			t.edited = name
		}
		if j.pins.hide(name) == name { // The copy of the project is made afresh for each run.
			t.record.Files = append(t.record.Files, file)
		}
	}
	if len(t.record.GetFiles()) > 0 {
		t.digests = append(t.digests, found.GetDigest())
		j.machineOf[stepName(j.name, j.count)] = machine
	}
	if changed && acts(t.Step) {
		t.record.Changes = true
		pending.add(call, found)
	}
}

func (j *predictedJob) After(r task.StepResult) *value.Dict {
	j.mu.Lock()
	defer j.mu.Unlock()
	t, action := &j.current, j.current.Task.Action
	untried := j.whyUntried(r)
	record := t.record
	record.Open = j.open != ""
	record.Untried = untried != ""
	record.Changes = record.GetChanges() || r.Changed && acts(t.Step) && !r.Failed
	record.Finding = j.finding(r)
	if action.Kind != playbook.Engine || widens(action) && record.GetOpen() {
		j.steps[stepName(j.name, j.count)] = record
	}
	j.notePending(r)
	j.noteGuesses(r)

	var reason string
	switch {
	case untried != "" || widens(action) || acts(t.Step) && j.open != "":
		reason = cmp.Or(untried, j.open)
	case t.edited != "" && acts(t.Step) && r.NoLog:
		reason = "an earlier task changes its file first"
	case t.edited != "" && acts(t.Step):
		reason = "an earlier task changes " + t.edited + " first"
	}
	if reason != "" || record.GetChanges() {
		j.review.note(j.job, reason, widens(action))
	}
	if reason == "" || r.Unreachable || widens(action) && !r.Failed || untried == "" && r.Changed {
		return nil
	}
	return standIn(r, acts(t.Step))
}

// whyUntried is empty for a step whose outcome stands, be it a failure.
func (j *predictedJob) whyUntried(r task.StepResult) string {
	t := &j.current
	onController := t.Due && len(t.machines) == 0 && (t.Task.Action.Kind != playbook.Engine || t.Task.Action.Is("include_vars"))
	switch {
	case r.Unreachable:
		return ""
	case r.Failed && j.open != "":
		return j.open
	case r.Failed && (t.late || j.blind[j.job.Host.Name] || onController && j.pending.of(here).any()):
		j.open = "it fails until earlier tasks have made their changes"
		if r.NoLog {
			return j.open
		}
		return j.open + ": " + value.Str(r.Values.Value("msg"))
	case r.Skipped && t.Due && !t.Check:
		return "it can't be tried without running it"
	case r.Skipped && acts(t.Step):
		return j.open
	}
	return ""
}

// finding is the same as long as the step finds the same.
func (j *predictedJob) finding(r task.StepResult) []byte {
	t := &j.current
	if len(t.digests) > 0 { // A diff of files may hold times.
		return j.pins.digest(append(t.digests, t.record.GetChanges())...)
	}
	return j.pins.digest(t.record.GetChanges(), value.Repr(r.Values.Value("diff")))
}

// notePending adds the changes that no call has told of.
func (j *predictedJob) notePending(r task.StepResult) {
	t, action := &j.current, j.current.Task.Action
	switch {
	case (widens(action) || action.Is("include_vars")) && j.open != "":
		j.blind[j.job.Host.Name] = true
	case action.Traits().ReadOnly && action.Traits().Foreground && t.Due: // It brings a file back.
		j.pending.of(here).unknown = true
	case acts(t.Step) && (t.record.GetUntried() || r.Changed && (action.Kind != playbook.Native || len(t.machines) == 0)):
		for _, machine := range t.machines {
			j.pending.of(machine).unknown = true
		}
		if len(t.machines) == 0 {
			j.pending.of(j.ownMachine()).unknown = true
		}
	}
}

// ownMachine is where a step that sent nothing would most likely have run.
func (j *predictedJob) ownMachine() string {
	name := j.job.Host.Name
	if j.visitors[name] == nil && (name == "localhost" || j.visitors[here][name]) {
		return here
	}
	return name
}

// noteGuesses marks the variables that the step sets.
func (j *predictedJob) noteGuesses(r task.StepResult) {
	t, traits := &j.current, j.current.Task.Action.Traits()
	// A play's own gathering is taken at its word, or every task of a second play would be a guess.
	outdated := t.late && traits.Name != spec.GatherFacts.Name && (traits.ReadOnly || !traits.Quick || t.edited != "")
	guessed := j.open != "" || t.record.GetUntried() || t.record.GetChanges() || outdated
	j.guessed = j.guessed || guessed
	sets := []*value.Dict{r.Learned.Set, r.Learned.Included, r.Learned.Facts}
	if traits.SetsVariables && guessed {
		sets = append(sets, t.Task.Args) // It may have been skipped.
	}
	if r.Learned.Facts != nil {
		sets = append(sets, value.DictOf("ansible_facts", nil))
	}
	for _, variables := range sets {
		for name := range variables.All() {
			j.guesses.set(value.Str(name), j.job, guessed)
		}
	}
}

func (j *predictedJob) End(r task.StepResult) *value.Dict {
	j.mu.Lock()
	defer j.mu.Unlock()
	t := j.job.Task
	if t.Register != "" {
		j.guesses.set(t.Register, j.job, j.guessed || j.open != "")
	}
	if t.Action.Is(playbook.Meta) && j.open != "" { // All that it might cut off has to be planned.
		j.review.note(j.job, j.open, true)
		return value.NewDict(0)
	}
	if t.Loop == nil || j.open == "" {
		return nil
	}
	j.steps[j.name] = &controllerv1.PredictedStep{Open: true} // It stands for the items that the real run adds.
	if j.count > 0 {
		return nil
	}
	j.current = trial{Step: task.Step{Task: t}, record: &controllerv1.PredictedStep{Untried: true}}
	j.notePending(r)
	j.noteGuesses(r)
	if acts(j.current.Step) || widens(t.Action) {
		j.review.note(j.job, j.open, true)
	}
	if !r.Failed {
		return nil
	}
	return value.DictOf("changed", false, "skipped", true, "results", value.NewList())
}

// standIn is the result of a step that may change something, so that its handlers are planned too.
func standIn(r task.StepResult, changed bool) *value.Dict {
	values := r.Values.Clone()
	values.Delete("skipped")
	values.Update(value.DictOf("changed", changed, "failed", false))
	return values
}

// guesses has, for each variable, the hosts for which only the real run can know its value.
type guesses map[string]map[string]bool

const everyHost = ""

func (g guesses) set(name string, job task.Job, guessed bool) {
	host := job.Host.Name
	if t := job.Task; t.RunOnce.IsSet() || t.DelegateFacts.IsSet() || t.Action.Traits().OncePerBatch {
		host = everyHost
	}
	switch {
	case !guessed:
		delete(g[name], host)
	case g[name] == nil:
		g[name] = map[string]bool{host: true}
	default:
		g[name][host] = true
	}
}

func (g guesses) has(name, host string, ofAnyHost bool) bool {
	hosts := g[name]
	return hosts[host] || hosts[everyHost] || ofAnyHost && len(hosts) > 0
}
